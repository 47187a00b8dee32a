"""A small whole study, run on a server and locally."""

import pandas as pd

from analyses import run_study
from steering import Model

STUDY = """
model = "given by the test"
strengths = [1, 3]
control_draws = 2
unrelated_texts = 2

[[experiments]]
task = "guilt"
methods = ["winograd"]
concepts = ["guilt-patient"]
languages = ["en"]
positions = ["all", "span"]
max_pairs = 8
max_dev = 8
max_test = 8
max_new_tokens = 3
probes = true
"""


def assert_study_equals_local(remote, folder):
    (study := folder / "small.toml").write_text(STUDY)
    found = run_study(study, folder / "remote", model=remote)
    expected = run_study(study, folder / "local", model=Model(remote.name, dtype="float32", device="cpu"))
    for table in ("trials", "outcomes", "search"):
        assert len(getattr(expected, table))
        pd.testing.assert_frame_equal(getattr(found, table), getattr(expected, table), rtol=1e-3, atol=1e-3)
    assert found.facts["dtype"] == "float32"
    assert found.facts["usage"]["jobs"] > 0

    resumed = run_study(study, folder / "remote", model=Model(remote.name, remote=remote.remote))
    assert resumed.facts["usage"] == found.facts["usage"]
