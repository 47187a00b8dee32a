"""Whole studies and the commands, on a tiny checkpoint."""

import json
import subprocess
import sys

import filelock
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from analyses import load_results, load_study, read_items, run_study
from analyses.cli import app
from analyses.items import split_items
from analyses.studies.spec import BUILT_IN
from steering import Model, Steer, SteeringError, load_vectors
from steering.local import LocalBackend

STUDY = """
name = "small"
model = "{model}"
strengths = [1, 2]
control_draws = 1
finalists = 1
unrelated_texts = 2
[[experiments]]
task = "guilt"
methods = ["winograd"]
concepts = ["guilt-patient"]
languages = ["en", "zh"]
positions = ["all", "span"]
transfer = true
specificity = true
shots = 1
max_pairs = 4
max_dev = 4
max_test = 4
max_new_tokens = 3
[[experiments]]
task = "river"
pairs = "pairs.csv"
items = "items.csv"
aggregators = ["mean", "pca"]
curves = true
probes = true
baselines = ["prompting", "fine-tuning"]
instruction = "Think of rivers. "
"""
NAMES = ("He", "She", "Bob", "Emma", "Al", "Jo", "Di", "Ed")


def write_inputs(folder, model):
    (folder / "pairs.csv").write_text(
        "positive,negative\n" + "".join(f"{n} at the river,{n} paid money\n" for n in NAMES)
    )
    (folder / "items.csv").write_text(
        "prompt,target,other\n" + "".join(f"{n} walked to the, river, money\n" for n in NAMES)
    )
    (folder / "mine.toml").write_text(STUDY.format(model=model))
    return folder / "mine.toml"


def steer(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("study")
    return run_study(write_inputs(folder, tiny_folder), folder / "run")


@pytest.fixture
def quickly(monkeypatch):
    """For tests of what is computed, to which drawing a report adds only time."""
    monkeypatch.setattr("analyses.studies.running.write_report", lambda folder: None)


@pytest.fixture
def calls(monkeypatch):
    """The model calls made. Its first entry, if set, is the number of calls after which to press Ctrl-C."""
    made, run = [None], LocalBackend._run

    def counted(backend, call):
        if made[0] is not None and len(made) > made[0]:
            raise KeyboardInterrupt
        made.append(call)
        return run(backend, call)

    monkeypatch.setattr(LocalBackend, "_run", counted)
    return made


def test_a_study_writes_a_run_folder_that_reads_back(finished):
    expected = {
        "study.toml",
        "vectors.nc",
        "results.nc",
        "generations.jsonl",
        "tables",
        "figures",
        "report.html",
    }
    assert expected <= {path.name for path in finished.folder.iterdir()}
    stored = load_results(finished.folder)
    pd.testing.assert_frame_equal(stored.trials[finished.trials.columns], finished.trials, check_dtype=False)
    kinds = {"main", "positions", "transfer", "specificity", "layer", "strength", "baseline"}
    assert set(stored.trials["kind"]) == kinds
    assert stored.transfer["guilt"]["success"].shape == (1, 2, 2)
    with xr.open_dataset(finished.folder / "results.nc") as plain:
        assert plain["success"].sizes == {"trial": len(stored.trials)}


def test_reported_success_is_that_of_the_stored_vector_on_the_test_items(finished, tiny_folder):
    trial = finished.trials.query("task == 'river' and kind == 'main' and aggregator == 'pca'").iloc[0]
    vectors = load_vectors(finished.folder / "vectors.nc").sel(concept="river", aggregator="pca")
    _, test = split_items(read_items(finished.folder.parent / "items.csv"))
    model, chosen = Model(tiny_folder), Steer(vectors, int(trial["layer"]), trial["strength"])
    margins = model.score(test, [" river"] * 4, chosen) - model.score(test, [" money"] * 4, chosen)
    outcomes = finished.outcomes.query(f"trial == {trial['trial']} and condition == 'steered'")
    np.testing.assert_allclose(outcomes["margin"], margins, atol=1e-4)
    assert trial["success"] == np.mean(margins > 0)


def test_an_interrupted_study_resumes_to_the_same_results(finished, tmp_path, calls, quickly):
    study = finished.folder / "study.toml"
    for stop in (3, 9, 14):
        calls[0] = stop
        with pytest.raises(KeyboardInterrupt):
            run_study(study, tmp_path)
    calls[0] = None
    resumed = run_study(study, tmp_path)
    pd.testing.assert_frame_equal(resumed.trials, finished.trials, check_exact=True)
    done = len(calls)
    assert done - 1 == len(list((tmp_path / "work").glob("*.safetensors")))
    run_study(study, tmp_path)
    assert len(calls) == done


def test_a_changed_input_recomputes_only_what_depends_on_it(tmp_path, tiny_folder, calls, quickly):
    study = load_study(write_inputs(tmp_path, tiny_folder))
    study.experiments = [study.experiments[1].model_copy(update={"baselines": [], "probes": False})]
    before = run_study(study, tmp_path / "run")
    del calls[1:]
    items = tmp_path / "items.csv"
    items.write_text(items.read_text().replace("walked", "ran"))
    after = run_study(study, tmp_path / "run")
    assert {call.function.__name__ for call in calls[1:]} == {"score"}
    assert after.trials["perplexity"][0] != before.trials["perplexity"][0]


def test_a_folder_that_is_not_this_runs_is_left_alone(finished, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(SteeringError, match="no run folder"):
        run_study(finished.folder / "study.toml", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with pytest.raises(SteeringError, match="holds the study small"):
        run_study(load_study(finished.folder / "study.toml", name="other"), finished.folder)
    with (
        filelock.FileLock(finished.folder / "work" / "lock"),
        pytest.raises(SteeringError, match="Another process"),
    ):
        run_study(finished.folder / "study.toml", finished.folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("strengths =", "strenghts =", "unknown key, strenghts. Did you mean strengths"),
        ("curves =", "curve =", "experiments.2.curve"),
        ("strengths =", "layers = [7]\nstrengths =", "no layer 7"),
        ("curves = true", 'positions = ["span"]', "needs the words to steer"),
        ("curves = true", "shots = 2", "shots does not apply"),
        ('"items.csv"', '"nothing.csv"', "nothing.csv"),
    ],
)
def test_a_faulty_study_is_refused_before_any_work(tmp_path, tiny_folder, calls, old, new, message):
    study = write_inputs(tmp_path, tiny_folder)
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(SteeringError, match=message):
        run_study(study, tmp_path / "run")
    assert calls == [None]
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_dry_run_counts_a_built_in_studys_work_without_doing_it(name, tiny_folder, calls):
    assert "texts generated" in steer("run", name, "--reduced", "--model", tiny_folder, "--dry-run")
    assert load_study(name).experiments
    assert calls == [None]


def test_the_starter_study_is_valid_beside_its_files(tmp_path, tiny_folder):
    write_inputs(tmp_path, tiny_folder)
    steer("init", tmp_path / "study.toml")
    assert "8 pairs" in steer("run", tmp_path / "study.toml", "--model", tiny_folder, "--dry-run")


def test_the_commands_lead_from_pairs_to_a_report(tmp_path, tiny_folder, monkeypatch):
    write_inputs(tmp_path, tiny_folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    steer("extract", "pairs.csv", "--model", tiny_folder, "-o", "v.nc", "--concept", "river")
    vectors = load_vectors("v.nc")
    assert vectors["n_pairs"].item() == 8
    with pytest.raises(SteeringError, match="already exists"):
        steer("extract", "pairs.csv", "--model", tiny_folder, "-o", "v.nc")

    shown = steer("generate", "v.nc", "[bold]He", "--layer", 1, "--strength", 3, "--max-new-tokens", 1)
    assert "[bold]He" in shown
    assert "Steered" in shown

    assert "preference" in steer(
        "sweep", "v.nc", "items.csv", "-o", "run", "--layers", "0,2", "--strengths", "0.1,1"
    )
    assert set(load_results("run").search["layer"]) == {0, 2}
    assert (tmp_path / "run" / "report.html").exists()


def test_sweep_judges_open_ended_prompts_by_descriptions(tmp_path, tiny_folder, monkeypatch, quickly):
    write_inputs(tmp_path, tiny_folder)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "open.csv").write_text("prompt\n" + "".join(f"{name} walked\n" for name in NAMES))
    (tmp_path / "by_length.py").write_text(
        "def judge(text, a, b):\n    return 'target' if len(text) % 2 else 'other'\n"
    )
    steer("extract", "pairs.csv", "--model", tiny_folder, "-o", "v.nc")
    described = ["--target-description", "odd", "--other-description", "even", "--judge", "by_length:judge"]
    assert "SSR" in steer(
        "sweep", "v.nc", "open.csv", "-o", "run", "--max-new-tokens", 3, "--layers", 1, *described
    )
    lines = [json.loads(line) for line in (tmp_path / "run" / "generations.jsonl").open(newline="\n")]
    assert not load_results("run").facts["notes"]
    assert all(line["success"] == (len(line["text"]) % 2 and not line["degenerate"]) for line in lines)


def test_help_loads_no_heavy_library_and_a_failure_is_one_line():
    heavy = (
        "import sys, analyses.cli; print(sorted({'torch', 'pandas', 'xarray', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", heavy], capture_output=True, text=True).stdout == "[]\n"
    command = [
        sys.executable,
        "-c",
        "from analyses.cli import main; main()",
        "run",
        "nothing.toml",
        "-o",
        "x",
    ]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)


def test_items_that_no_vector_fits_are_counted_in_the_notes(tmp_path, tiny_folder, quickly):
    study = load_study(write_inputs(tmp_path, tiny_folder))
    study.experiments = [study.experiments[1].model_copy(update={"baselines": [], "probes": False})]
    rows = [f"{name} ran, river, money,{'fr' if name == 'Al' else 'en'}\n" for name in NAMES]
    (tmp_path / "items.csv").write_text("prompt,target,other,language\n" + "".join(rows))
    results = run_study(study, tmp_path / "run")
    assert any(note.startswith("1 of 8 items were not used") for note in results.facts["notes"])
    assert load_study(tmp_path / "run" / "study.toml").layers == [0, 1, 2]


def test_the_report_names_the_users_files_without_their_folders(finished, tiny_folder):
    assert str(finished.folder.parent) in (finished.folder / "study.toml").read_text("utf-8")
    for path in [finished.folder / "report.html", *finished.folder.glob("tables/*")]:
        assert tiny_folder.parent.name not in path.read_text("utf-8")
    assert "items.csv" in (finished.folder / "report.html").read_text("utf-8")


def test_a_changed_experiment_leaves_the_others_work_standing(tmp_path, tiny_folder, calls, quickly):
    study = load_study(write_inputs(tmp_path, tiny_folder), unrelated_texts=0)
    plain = {"baselines": [], "probes": False, "curves": False, "aggregators": ["mean"]}
    river = study.experiments[1].model_copy(update=plain)
    (tmp_path / "more.csv").write_text((tmp_path / "items.csv").read_text().replace("walked", "ran"))
    study.experiments = [
        river,
        river.model_copy(update={"task": "walk", "items": str(tmp_path / "more.csv")}),
    ]
    run_study(study, tmp_path / "run")
    del calls[1:]
    study.experiments = [river]
    run_study(study, tmp_path / "run")
    assert calls == [None]


def test_overflows_reach_the_results_the_notebook_and_the_report(tmp_path, tiny_folder, caplog):
    study = load_study(write_inputs(tmp_path, tiny_folder), strengths=[1e300], layers=[1])
    plain = {"task": "a/b", "baselines": [], "probes": False, "curves": False, "aggregators": ["mean"]}
    study.experiments = [study.experiments[1].model_copy(update={**plain, "transfer": True})]
    results = load_results(run_study(study, tmp_path / "run").folder)
    # Four test items under the vector and two controls, and two unrelated texts.
    assert results.losses() == (0, 4 * 3 + 2)
    assert results.transfer["a/b"]["not_finite"].item() == 12
    assert "Non-finite results: 14" in caplog.text
    for shown in (
        repr(results),
        results._repr_html_(),
        (tmp_path / "run" / "report.html").read_text("utf-8"),
    ):
        assert "14 non-finite results" in shown and "→ not finite" in shown


def test_items_in_one_language_never_stand_for_another_in_a_matrix(tmp_path, tiny_folder):
    study = load_study(write_inputs(tmp_path, tiny_folder))
    french = {"transfer": True, "items": {"fr": str(tmp_path / "items.csv")}}
    study.experiments = [study.experiments[1].model_copy(update=french)]
    with pytest.raises(SteeringError, match="no test items for river in en"):
        run_study(study, tmp_path / "run")
