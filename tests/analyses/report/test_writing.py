import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from analyses import load_results, write_report
from analyses.report.runs import gather, labelled
from steering.errors import SteeringError
from tests.made_up_runs import HOSTILE, small_run


@pytest.fixture
def bare(tmp_path):
    """A run with nothing to draw, which is quick to report on."""
    run = small_run(tmp_path / "run")
    run.search, run.vectors = pd.DataFrame(), run.vectors * float("nan")
    return run


def test_every_table_has_both_forms_and_every_figure_is_svg(full_report):
    tables = [{path.stem for path in full_report.parent.glob(f"tables/*.{end}")} for end in ("csv", "tex")]
    assert tables[0] == tables[1] >= {"verdicts", "damage", "specificity", "probes", "promoted", "choices"}
    figures = list(full_report.parent.glob("figures/*"))
    assert len([path for path in figures if path.name.startswith("transfer")]) == 9
    assert {ElementTree.parse(path).getroot().tag for path in figures} == {"{http://www.w3.org/2000/svg}svg"}


def test_the_command_compares_a_folder_of_runs_without_torch_or_pyplot(tmp_path):
    small_run(tmp_path / "a", "maker/first", hits=18)
    small_run(tmp_path / "deeper" / "b", "maker/second", hits=6)
    (tmp_path / "c").mkdir()
    (tmp_path / "c" / "study.toml").touch()
    script = (
        "import sys; from analyses.cli import app; app(standalone_mode=False); "
        "print(sorted({'torch', 'matplotlib.pyplot'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, "report", tmp_path], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"] and not done.stderr
    models = pd.read_csv(tmp_path / "tables" / "models.csv")
    assert dict(zip(models["model"], models["success"], strict=True)) == {
        "maker/first": 0.75,
        "maker/second": 0.25,
    }
    assert "c is unfinished" in (tmp_path / "report.html").read_text("utf-8")


def test_a_rebuild_is_identical_and_removes_only_its_own_stale_files(tmp_path, bare):
    (bare.folder / "figures").mkdir()
    (bare.folder / "figures" / "mine.svg").write_text("mine")
    stored = load_results(bare.folder)
    first = write_report(stored).read_bytes()
    assert write_report(stored).read_bytes() == first
    write_report(bare)
    assert [path.name for path in bare.folder.glob("figures/*")] == ["mine.svg"]


@pytest.mark.parametrize("name", ["out.html", "tables/verdicts.csv"])
def test_a_users_file_is_replaced_only_on_request(tmp_path, bare, name):
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(SteeringError, match="--overwrite"):
        write_report(bare, tmp_path / "out.html")
    assert (tmp_path / name).read_text() == "mine"
    write_report(bare, tmp_path / "out.html", overwrite=True)
    write_report(bare, tmp_path / "out.html")
    assert (tmp_path / name).read_text("utf-8") != "mine"


def test_notes_and_settings_lose_their_folders_and_other_text_stays(bare):
    bare.study["experiments"] = [
        {"pairs": {"en": "/home/ana/p.csv", "fr": r"C:\ana\q.csv"}, "instruction": "/a/b"}
    ]
    bare.facts["notes"] = ["/home/ana/p.csv: row 3 is repeated."]
    page = write_report(bare).read_text("utf-8")
    assert "ana/" not in page and "ana\\" not in page
    assert all(text in page for text in ("<li>p.csv: row 3", "q.csv", "/a/b", "maker/tiny"))


def test_a_copy_that_lost_its_last_lines_is_refused(bare):
    path = bare.folder / "generations.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    with pytest.raises(SteeringError, match="has 70 of its 72 lines"):
        write_report(bare.folder)


def test_bad_arguments_name_their_cause(tmp_path, bare):
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        ([tmp_path / "absent"], "not a folder"),
        ([tmp_path / "empty"], "no finished run"),
        ([[]], "no run"),
        ([bare, tmp_path / "report.pdf"], "HTML"),
        ([[bare, small_run(tmp_path / "deep" / "run")]], "different folders"),
    ]:
        with pytest.raises(SteeringError, match=cause):
            write_report(*arguments)


def test_a_run_named_twice_counts_once_and_namesakes_stay_apart(tmp_path, bare):
    small_run(tmp_path / "again")
    runs, _ = gather([tmp_path, bare.folder])
    assert list(labelled(runs)) == ["river on tiny (run 1)", "river on tiny (run 2)"]


def test_text_stays_text_in_csv_latex_and_figures(hostile_report):
    folder = hostile_report.parent
    verdicts = pd.read_csv(folder / "tables" / "verdicts.csv")
    assert verdicts.loc[0, "method"] == f"'{HOSTILE}"
    latex = (folder / "tables" / "verdicts.tex").read_text("utf-8")
    assert r"=1 \$\textbackslash{}bad\{\$ 100\%\_\& \textless{}/script" in latex
    drawn = "".join(ElementTree.parse(folder / "figures" / "vectors.svg").getroot().itertext())
    assert HOSTILE in drawn
    assert {path.parent.name for path in folder.rglob("*.svg")} == {"figures"}
