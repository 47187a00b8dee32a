import pytest

from analyses import write_report
from tests.made_up_runs import HOSTILE, Run, arm, full_run, probes, small_run


@pytest.fixture(scope="session")
def full_report(tmp_path_factory):
    return write_report(full_run(tmp_path_factory.mktemp("report") / "full").folder)


@pytest.fixture(scope="session")
def small_report(tmp_path_factory):
    return write_report(small_run(tmp_path_factory.mktemp("report") / "small").folder)


@pytest.fixture(scope="session")
def hostile_report(tmp_path_factory):
    """Every text that a user or a model can supply looks like markup."""
    run = Run(tmp_path_factory.mktemp("report") / "hostile", model=HOSTILE, name=HOSTILE)
    run.add(arm(HOSTILE, HOSTILE, HOSTILE, template="none"), text=HOSTILE, judge=HOSTILE)
    return write_report(run.save(notes=[HOSTILE], **probes(0, ["a", HOSTILE, r"$\x$"])).folder)
