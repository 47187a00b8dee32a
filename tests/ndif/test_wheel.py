"""The remote example, run away from the checkout by the product as a wheel installs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
RUN = """
import os, runpy, sys, steering, traces
assert all(m.__file__.startswith(os.environ["PYTHONPATH"]) for m in (steering, traces))
sys.argv.pop(0)
runpy.run_path(sys.argv[0])
"""


@pytest.mark.parametrize("mode", ["sandbox"], indirect=True)
def test_the_remote_example_from_a_wheel_prints_what_the_local_one_does(tiny_folder, tmp_path, mode):
    def last_line(example):
        return (
            subprocess.check_output(
                [sys.executable, "-c", RUN, EXAMPLES / example, tiny_folder],
                cwd=tmp_path,
                env={**os.environ, "PYTHONPATH": os.environ["WHEEL_SITE_PACKAGES"]},
                text=True,
            )
            .strip()
            .splitlines()[-1]
        )

    assert last_line("remote_trace.py").endswith(last_line("local_trace.py"))  # after nnsight's status line
