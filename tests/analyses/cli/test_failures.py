"""Expected failures, through the function that the `steer` command runs."""

import errno
import logging
import os
import shutil
import sys
from pathlib import Path

import h5netcdf
import pytest
import safetensors.torch
import torch

from analyses import load_results
from analyses.cli import main
from steering import SteeringError, load_vectors, save_vectors

RIVER = Path(__file__).parents[3] / "examples" / "river"
SWEEP = ("sweep", "v.nc", RIVER / "items.csv", "-o", "run", "--layers", 1, "--strengths", 1)


@pytest.fixture
def steer(tmp_path, monkeypatch):
    """Gives the exit status, or the message, which Python prints before it exits with 1."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["steer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert "\n" not in str(stop.value.code)
        return stop.value.code

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("analyses"), "handlers", [])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("analyses.studies.running.write_report", lambda folder: None)
    return run


@pytest.fixture
def extract(steer, tiny_folder):
    return lambda model=tiny_folder: steer("extract", RIVER / "pairs.csv", "--model", model, "-o", "v.nc")


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("file", "message"), [("model.safetensors", "cut short"), ("config.json", "has no config.json")]
)
def test_a_damaged_checkpoint_is_named(extract, tiny_folder, tmp_path, file, message):
    path = shutil.copytree(tiny_folder, tmp_path / "model") / file
    if file == "config.json":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:-100])
    assert message in extract("model")


def test_a_checkpoint_that_lacks_a_weight_is_not_filled_with_noise(extract, tiny_folder, tmp_path):
    path = shutil.copytree(tiny_folder, tmp_path / "model") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    del weights["model.layers.1.mlp.up_proj.weight"]
    safetensors.torch.save_file(weights, path, {"format": "pt"})
    assert "lacks 1 of its weights, such as model.layers.1.mlp.up_proj" in extract("model")


def test_a_model_past_the_memory_limit_is_refused_before_it_loads(extract, monkeypatch):
    monkeypatch.setattr("steering.checkpoints._memory_limits", lambda: [1])
    assert "0.0 GB is free" in extract()


def test_memory_that_runs_out_while_loading_is_one_line_and_a_bug_is_not(extract, monkeypatch):
    loader = "transformers.AutoModelForCausalLM.from_pretrained"
    monkeypatch.setattr(loader, lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    assert extract().startswith("Error: Out of memory.")
    monkeypatch.setattr(loader, fail_with(RuntimeError("a bug")))
    with pytest.raises(RuntimeError, match="a bug"):
        extract()


def test_an_extraction_says_how_to_resume_after_a_full_disk_or_ctrl_c(extract, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail_with(OSError(errno.ENOSPC, "No space left on device")))
        assert extract().startswith("Error: .v.nc.work") and extract().endswith("command to resume.")
        patch.setattr(Path, "write_bytes", fail_with(KeyboardInterrupt()))
        assert extract() == 130
    assert "run the same command to resume" in capsys.readouterr().out
    assert extract() == 0
    assert [path.name for path in Path().iterdir()] == ["v.nc"]


def test_the_traceback_is_behind_its_flag(steer):
    assert "no finished run" in steer("report", ".")
    with pytest.raises(SteeringError):
        steer("--traceback", "report", ".")


@pytest.mark.parametrize("command", [SWEEP, ("run", "quickstart", "-o", "run")], ids=["sweep", "run"])
def test_a_dtype_for_a_server_is_refused(steer, command):
    assert "chooses its own dtype" in steer(*command, "--remote", "--dtype", "float32")


def test_one_description_alone_is_refused(steer):
    assert "needs both" in steer(*SWEEP, "--target-description", "a river")


def test_a_sweep_says_when_it_judges_no_text(steer, extract):
    rows = "".join(
        f"{name} went to the, river, bank,{'' if name == 'Al' else 'wet,dry'}\n"
        for name in ("Al", "Bo", "Cy")
    )
    Path("some.csv").write_text("prompt,target,other,target_description,other_description\n" + rows)
    assert (extract(), steer(*SWEEP[:2], "some.csv", *SWEEP[3:], "--judge", "names")) == (0, 0)
    notes = " ".join(load_results("run").facts["notes"])
    assert "Only 2 of 3 items" in notes and "is not used" in notes
    assert not Path("run/work/judged").exists()  # not even on dev, whose items are all described


def test_a_sweep_replaces_neither_another_vectors_results_nor_a_newer_releases(steer, extract):
    assert (extract(), steer(*SWEEP)) == (0, 0)
    save_vectors(-load_vectors("v.nc"), "other.nc")
    assert "holds the study sweep of v.nc" in steer("sweep", "other.nc", *SWEEP[2:])
    assert "is a file" in steer(*SWEEP, "-o", "other.nc")

    with h5netcdf.File("run/results.nc", "a") as results:
        results.attrs["format_version"] = 99
    assert "newer release" in steer(*SWEEP)
    Path("run/.notes.partial").write_text("mine")
    assert steer(*SWEEP, "--overwrite") == 0
    assert load_results("run").study["layers"] == [1]
    assert Path("run/.notes.partial").exists()
