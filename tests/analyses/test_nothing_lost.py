import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from analyses import load_results, run_study, write_report
from steering import SteeringError

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1" / "run"
STUDY = """
model = "{model}"
strengths = [1, 2]
control_draws = 1
unrelated_texts = 2
[[experiments]]
task = "guilt"
max_pairs = 4
max_dev = 12
max_test = 4
max_new_tokens = 2
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_study_killed_at_twenty_points_ends_as_an_unbroken_one(tmp_path, tiny_folder):
    study = tmp_path / "study.toml"
    study.write_text(STUDY.format(model=tiny_folder))
    script = Path(__file__).with_name("killed_study.py")
    tries = subprocess.run(
        [sys.executable, script, study, tmp_path / "killed", "20"], capture_output=True, text=True
    )
    assert len(tries.stdout.split()) == 20, tries.stderr
    assert set(tries.stdout.split()) == {"-9", "1"}

    resumed, unbroken = (
        load_results(run_study(study, tmp_path / name).folder) for name in ("killed", "unbroken")
    )
    for table in ("trials", "outcomes", "search"):
        pd.testing.assert_frame_equal(getattr(resumed, table), getattr(unbroken, table), check_exact=True)
    xr.testing.assert_identical(resumed.vectors, unbroken.vectors)
    assert not list((tmp_path / "killed").rglob("*partial*"))


def test_a_run_folder_of_format_1_opens_whole(tmp_path):
    results = load_results(FIXTURE)
    assert results.trials["kind"].value_counts().to_dict() == {"main": 2, "transfer": 2, "baseline": 2}
    assert (len(results.outcomes), len(results.search)) == (40, 6)
    assert results.transfer["guilt"]["success"].shape == (1, 2, 2)
    assert results.vectors["direction"].shape == (1, 1, 2, 3, 32)
    assert len(results.projections) and len(results.promoted)
    results.folder = tmp_path
    assert "guilt" in write_report(results).read_text()


@pytest.mark.parametrize("damage", ["cut short", "foreign", "newer", "no generations"])
def test_a_run_folder_that_cannot_be_read_gets_one_line(tmp_path, damage):
    for path in FIXTURE.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    path = tmp_path / "results.nc"
    if damage == "cut short":
        path.write_bytes(path.read_bytes()[:5000])
    elif damage == "no generations":
        (tmp_path / "generations.jsonl").unlink()
    else:
        xr.Dataset(attrs={"format_version": 2} if damage == "newer" else {}).to_netcdf(
            path, engine="h5netcdf"
        )
    with pytest.raises(SteeringError, match="Upgrade" if damage == "newer" else "damaged") as error:
        load_results(tmp_path)
    assert "\n" not in str(error.value)
