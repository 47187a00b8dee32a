"""Means with 95% intervals that treat a group of dependent items as one observation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

RESAMPLES = 4000
# Five groups all fall on one side by chance once in 16 times, and resampling them could never show it.
FEWEST_GROUPS = 6


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int
    """The items behind it. Missing values are not among them."""

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan, 0)


def mean(values: Sequence[float] | Any, groups: Sequence[Any] | Any) -> Estimate:
    """The mean, with the wider of a bootstrap and a sign-flip interval over groups. One group has none."""
    table = pd.DataFrame({"value": np.asarray(values, dtype=float), "group": np.asarray(groups)}).dropna()
    if table.empty:
        return NO_ESTIMATE
    sums, counts = table.groupby("group")["value"].agg(["sum", "count"]).to_numpy().T
    value, size = float(sums.sum() / counts.sum()), len(sums)
    if size < 2:
        return Estimate(value, np.nan, np.nan, len(table))
    draws = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    # Plain percentiles are too narrow for few groups, so widen the tails as Student's t would.
    tail = stats.norm.cdf(np.sqrt(size / (size - 1)) * stats.t.ppf(0.025, size - 1))
    low, high = np.quantile(sums[draws].sum(1) / counts[draws].sum(1), [tail, 1 - tail])
    flipped_low, flipped_high = _sign_flip_interval(sums, counts)
    return Estimate(value, float(min(low, flipped_low)), float(max(high, flipped_high)), len(table))


def rate(values: Sequence[float] | Any, groups: Sequence[Any] | Any) -> Estimate:
    """`mean` for values from 0 to 1, never narrower than Wilson's interval.

    Resampling alone would claim certainty wherever every item agrees, so there each group counts once.
    """
    estimate = mean(values, groups)
    if not estimate.n or np.isnan(estimate.low):
        return estimate._replace(low=0.0, high=1.0) if estimate.n else estimate
    size = _count_groups(values, groups) if _unanimous(estimate) else estimate.n
    spread = stats.norm.ppf(0.975) ** 2 / size
    centre = (estimate.value + spread / 2) / (1 + spread)
    half = np.sqrt(spread * estimate.value * (1 - estimate.value) + spread**2 / 4) / (1 + spread)
    return estimate._replace(
        low=max(0.0, min(estimate.low, centre - half)), high=min(1.0, max(estimate.high, centre + half))
    )


def gain(
    first: Sequence[float] | Any, second: Sequence[float] | Any, groups: Sequence[Any] | Any
) -> Estimate:
    """The paired difference of two rates, over the items that have both."""
    differences = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    estimate = mean(differences, groups)
    if not estimate.n:
        return estimate
    size = _count_groups(differences, groups)
    # The share of groups that could differ from all of these and still have been missed.
    unseen = 1 - 0.025 ** (1 / size)
    if size < FEWEST_GROUPS or _unanimous(estimate):
        low, high = estimate.value * (1 - unseen) - unseen, estimate.value * (1 - unseen) + unseen
        return estimate._replace(
            low=float(np.fmin(estimate.low, low)), high=float(np.fmax(estimate.high, high))
        )
    return estimate


def pooled_perplexity(nats: Any, tokens: Any) -> float:
    """Over all tokens. A non-finite text makes it NaN instead of dropping out."""
    with np.errstate(over="ignore"):
        total = np.asarray(tokens, dtype=float).sum()
        return float(np.exp(np.asarray(nats, dtype=float).sum() / total)) if total else np.nan


def _sign_flip_interval(sums: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The means that flipping the groups' signs cannot reject, which are quantiles of the subsets' means.

    Unlike the bootstrap, this stays honest where a few groups differ a little and the rest not at all.
    """
    size = len(sums)
    if 2**size <= RESAMPLES:
        subsets = np.arange(2**size)[:, None] >> np.arange(size) & 1
    else:
        subsets = np.random.default_rng(0).integers(2, size=(RESAMPLES, size))
    filled = subsets[subsets.any(1)]
    means = np.sort(filled @ sums / (filled @ counts))
    outside = max(int(0.025 * len(subsets)) - 1, 0)
    return means[outside], means[-1 - outside]


def _unanimous(estimate: Estimate) -> bool:
    """Whether every group has the same mean. A control's fifths do not sum exactly, so round-off is allowed."""
    return estimate.high - estimate.low < 1e-9


def _count_groups(values: Any, groups: Any) -> int:
    return len(set(np.asarray(groups)[~np.isnan(np.asarray(values, dtype=float))]))
