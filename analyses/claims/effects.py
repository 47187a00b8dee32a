"""Effects, signed so that the paper predicts a positive one, and the verdicts that follow from them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analyses.claims.evidence import ALIKE
from analyses.statistics import FEWEST_GROUPS, gain, mean

# The largest difference that each bounded measure allows.
_BOUNDS = {"success": 1, "gain": 2, "onset": 1, "abruptness": 1}


@dataclass(frozen=True)
class Effect:
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    groups: int = 0
    note: str = ""

    @property
    def verdict(self) -> str:
        if not self.groups:
            return "not tested"
        if self.groups >= FEWEST_GROUPS and self.low > 0:
            return "supported"
        if self.groups >= FEWEST_GROUPS and self.high < 0:
            return "contradicted"
        return "inconclusive"


def overall(verdicts: Collection[str]) -> str:
    """The verdict on a finding, which needs every one of its parts."""
    if "contradicted" in verdicts:
        return "contradicted"
    return next(iter(verdicts)) if len(set(verdicts)) == 1 else "inconclusive"


def paired(first: pd.DataFrame, second: pd.DataFrame, measure: str, on: Sequence[str]) -> Effect:
    """`measure` in `first` less that in `second`, over outcomes of one group that also agree in `on`."""
    keys = [*ALIKE, "group", *on]
    sides = [
        side.assign(lost=side[measure].isna())
        .groupby(keys, dropna=False)
        .agg(value=(measure, "mean"), lost=("lost", "sum"))
        .reset_index()
        for side in (first, second)
    ]
    if first.empty or second.empty:
        return Effect()
    pairs = sides[0].merge(sides[1], on=keys)
    differences = pairs["value_x"] - pairs["value_y"]
    groups = pairs.groupby(["task", "group"], dropna=False).ngroup()
    count = groups[differences.notna()].nunique()
    if measure in _BOUNDS:
        bound = _BOUNDS[measure]
        value, low, high, _ = gain(pairs["value_x"] / bound, pairs["value_y"] / bound, groups)
        return Effect(value * bound, low * bound, high * bound, count)
    if count and (lost := pairs["lost_x"].sum() + pairs["lost_y"].sum()):
        # An overflow is the worst damage, so an average without it would flatter its side.
        return Effect(groups=count, note=f"{lost} of the scores overflowed, so there is no average.")
    value, low, high, _ = mean(differences, groups)
    return Effect(value, low, high, count)
