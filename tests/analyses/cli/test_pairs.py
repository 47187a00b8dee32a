import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from analyses.cli import app
from analyses.cli.sources import SourceOptions, resolve_pairs
from steering import Item, Pair, read_items, read_pairs
from steering.tasks.splits import task_rows


def steer_pairs(*arguments):
    return CliRunner().invoke(app, ["pairs", *map(str, arguments)])


@pytest.fixture
def source(tmp_path):
    records = [
        {"question": "[bold]河\x1b[2J?", "chosen": "NA", "rejected": "a\u2028b", "concept": "one", "id": 1},
        {
            "question": [{"role": "user", "content": "Hi"}],
            "chosen": "same",
            "rejected": "same",
            "concept": "two",
        },
    ]
    (tmp_path / "in.json").write_text(json.dumps(records))
    return tmp_path / "in.json"


def test_what_is_written_reads_back_the_same(source, tmp_path):
    output = tmp_path / "out.jsonl"
    assert steer_pairs(source, "-o", output).exit_code == 0
    first, second = read_pairs(source)
    assert resolve_pairs(str(output), SourceOptions()).grouped("concept") == {
        ("one",): [first],
        ("two",): [second],
    }
    assert len(output.read_text(encoding="utf-8").splitlines()) == 2
    assert steer_pairs(source, "--items", "-o", output, "--overwrite").exit_code == 0
    assert read_items(output) == read_items(source)


def test_the_summary_shows_columns_problems_and_text_as_text(source):
    shown = steer_pairs(source).stdout
    assert "chosen as positive, rejected as negative, question as prompt" in shown
    assert "Columns not read: id." in shown
    assert "Identical sides, which only shorten the vector: row 2." in shown
    assert r"[bold]河\x1b[2J? NA" in shown


def test_the_preview_of_long_texts_shows_where_they_part(tmp_path):
    (tmp_path / "long.csv").write_text(f"positive,negative\n{'on ' * 200}north,{'on ' * 200}south\n")
    assert "on north" in steer_pairs(tmp_path / "long.csv").stdout


def test_an_existing_file_is_kept(source, tmp_path):
    (tmp_path / "out.jsonl").write_text("mine")
    assert "--overwrite" in str(steer_pairs(source, "-o", tmp_path / "out.jsonl").exception)
    assert (tmp_path / "out.jsonl").read_text() == "mine"


def test_an_option_without_effect_is_refused(source):
    assert "Leave out --noun" in str(steer_pairs(source, "--noun", "bank").exception)
    assert "Leave out --method" in str(steer_pairs(source, "--method", "hangman").exception)
    assert "Leave out --positive" in str(steer_pairs("guilt", "--positive", "a").exception)


@pytest.mark.parametrize(("task", "part"), [("guilt", {"template": "3"}), ("polysemy", {"noun": "bank"})])
@pytest.mark.parametrize(("kind", "split"), [("pairs", "train"), ("items", "test")])
def test_a_built_in_task_is_written_unchanged(tmp_path, task, part, kind, split):
    options = {"method": "winograd", "language": "en", "split": split, "seed": 1} | part
    flags = [f"--{name}={value}" for name, value in options.items()] + ["--items"] * (kind == "items")
    assert steer_pairs(task, *flags, "-o", tmp_path / "out.jsonl").exit_code == 0
    read, made = (read_pairs, Pair) if kind == "pairs" else (read_items, Item)
    rows = task_rows(task, **{"template": None, "noun": None} | options, kind=kind)
    expected = [made(**{key: row[key] for key in made.__annotations__ if key in row}) for row in rows]
    assert read(tmp_path / "out.jsonl") == expected


def test_the_command_needs_no_heavy_library_or_unicode_terminal(source):
    script = (
        "import sys; from analyses.cli import app; app(sys.argv[1:], standalone_mode=False); "
        "print({'torch', 'nnsight', 'datasets', 'pandas'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    shown = subprocess.check_output([sys.executable, "-c", script, "pairs", source], env=environment)
    assert rb"\u6cb3" in shown
    assert shown.splitlines()[-1] == b"set()"


@pytest.mark.parametrize(("flags", "split"), [([], "train"), (["--items"], "test")])
def test_a_task_gives_every_template_unless_one_is_named(tmp_path, flags, split):
    assert steer_pairs("guilt", *flags, "-o", tmp_path / "out.jsonl").exit_code == 0
    written = map(json.loads, (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines())
    assert [row["template"] for row in written] == [
        row["template"] for row in task_rows("guilt", split=split)
    ]


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        ([], {"positive": "up", "negative": "down"}),
        (["--items"], {"prompt": "Go", "target": " up", "other": " on"}),
    ],
)
def test_provenance_is_kept_without_a_warning(tmp_path, caplog, flags, row):
    row = row | {"provenance": "model-written by scribe; not reviewed"}
    (tmp_path / "in.jsonl").write_text(json.dumps(row))
    shown = steer_pairs(tmp_path / "in.jsonl", *flags, "-o", tmp_path / "out.jsonl").stdout
    assert json.loads((tmp_path / "out.jsonl").read_text()) == row
    (read_items if flags else read_pairs)(tmp_path / "out.jsonl")
    assert "not read" not in shown + caplog.text
