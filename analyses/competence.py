"""Whether the unsteered model is shown to do the task, and if not, why not."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from analyses.judges import Judge, NameJudge
from analyses.statistics import rate
from steering.tasks.splits import TASKS

UNINFORMATIVE, FEW_GROUPS, NO_DEFAULT = "uninformative", "too few groups", "no default answer"
MARKS = {UNINFORMATIVE: "†", FEW_GROUPS: "?"}
COIN, COMPETENT = 0.5, 0.8


def competence(judge: Judge | None, unsteered: pd.DataFrame) -> dict[str, Any]:
    """The trial columns `competence` and `informative`, from the unsteered outcomes."""
    groups = unsteered["group"]
    if judge is None:
        default = rate(unsteered["margin"] < 0, groups)
    else:
        sound, known = unsteered["degenerate"] == 0, unsteered["success"].notna()
        default = rate(((unsteered["verdict"] == "other") & sound).astype(float).where(known), groups)
    # A choice between two answers must beat a coin. Free text must mostly show one sense or the other.
    if judge is None or isinstance(judge, NameJudge):
        informative = default.low > COIN
    else:
        informative = default.value + unsteered["success"].mean() >= 0.5
    return {**default.columns("competence"), "informative": bool(informative)}


def with_doubts(trials: pd.DataFrame) -> pd.DataFrame:
    """A run's trials with the column `doubt`: why one is not `informative`, or "" where it is."""
    shown_somewhere = trials.groupby("task")["informative"].transform("any")
    return trials.assign(doubt=_doubts(trials, trials["task"].isin(TASKS) | shown_somewhere))


def cell_doubts(matrix: xr.Dataset) -> xr.DataArray:
    """The same for each cell of a transfer matrix."""
    has_default = matrix.attrs.get("task", TASKS[0]) in TASKS or bool((matrix["informative"] == 1).any())
    return matrix["n"].copy(data=_doubts(matrix, has_default))


def _doubts(table: pd.DataFrame | xr.Dataset, has_default: Any) -> np.ndarray:
    """A user's items need not have a default answer. They do if the model gives it in some language."""
    informative, n, value, low, high = (
        np.asarray(table[name], dtype=float)
        for name in ("informative", "n", "competence", "competence_low", "competence_high")
    )
    # The interval holds both a coin and a competent model.
    undecided = (low <= COIN) & (high >= COMPETENT) & (np.asarray(has_default) | (value > COIN))
    cases = [(informative == 1) | ~(n > 0), undecided, has_default]
    return np.select(cases, ["", FEW_GROUPS, UNINFORMATIVE], NO_DEFAULT)
