import numpy as np

from benchmarks.speed.__main__ import main
from benchmarks.speed.inputs import spread
from benchmarks.speed.plain import Plain
from benchmarks.speed.runner import close, share_in_common

QUICK = ["--quick", "--repeats", "1", "--only"]


def test_the_engine_and_the_baselines_agree_on_a_tiny_model(tiny_folder, capsys):
    assert main(["--model", str(tiny_folder), *QUICK, "scored", "generated", "single"]) == 0
    assert capsys.readouterr().out.count("x): m") == 3


def test_results_that_disagree_fail_the_run(tiny_folder, capsys, monkeypatch):
    margins = Plain.margins
    monkeypatch.setattr(Plain, "margins", lambda *arguments: margins(*arguments) * 1.001)
    assert main(["--model", str(tiny_folder), *QUICK, "scored"]) == 1
    assert "DISAGREES" in capsys.readouterr().out


def test_an_overflow_never_agrees():
    ones = np.ones((1, 2))
    assert not close((ones, ones), (ones * np.nan, ones))[0]


def test_only_a_common_start_is_in_common():
    assert share_in_common([(1, 2, 3), (1, 2, 4), (5, 2)]) == 2 / 8


def test_layers_lie_evenly_over_the_model():
    assert spread(range(30), 5) == [3, 9, 15, 21, 27]
    assert spread(range(3), 5) == [0, 1, 2]
