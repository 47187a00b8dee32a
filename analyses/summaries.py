"""From a trial's outcomes to its figures."""

from typing import Any

import numpy as np
import pandas as pd

from analyses.competence import competence
from analyses.items import Testbed
from analyses.statistics import NO_ESTIMATE, gain, mean, pooled_perplexity, rate
from steering.steer import CONTROLS


def summarize(bed: Testbed, outcomes: pd.DataFrame) -> dict[str, Any]:
    steered, unsteered = (
        outcomes[outcomes["condition"] == name].set_index("item") for name in ("steered", "unsteered")
    )
    groups = steered["group"]
    success = rate(steered["success"], groups)
    summary: dict[str, Any] = {
        "measure": "SSR" if bed.judge else "preference",
        "judge": bed.judge.name if bed.judge else "margin",
        "n": success.n,
        "groups": groups[steered["success"].notna()].nunique(),
        "missing": int(outcomes["success"].isna().sum()),
        "not_finite": int((~outcomes["finite"]).sum()),
        **success.columns("success"),
    }
    beaten = {}
    for name in ("unsteered", *CONTROLS):
        rows = outcomes[outcomes["condition"] == name]
        by_item = rows.groupby("item")["success"].mean().reindex(steered.index)
        difference = gain(steered["success"], by_item, groups)
        summary |= rate(by_item, groups).columns(name) | difference.columns(f"gain_{name}")
        if len(rows):
            beaten[name] = difference.low > 0
    summary["works"] = "random" in beaten and all(beaten.values())
    return summary | competence(bed.judge, unsteered) | _damage(steered, unsteered)


def _damage(steered: pd.DataFrame, unsteered: pd.DataFrame) -> dict[str, Any]:
    """An overflow leaves no average, since one over only the finite results would flatter the steer."""
    groups, change = steered["group"], steered["margin"] - unsteered["margin"]
    paired = {
        "margin_change": mean(change, groups),
        "wrong_way": rate((change < 0).astype(float).where(change.notna()), groups),
        "nats_change": mean(steered["nats"] - unsteered["nats"], groups),
        "drift": rate(steered["drifted"], groups),
    }
    # An overflowed text is degenerate, so this rate counts it.
    damage = rate(steered["degenerate"], groups).columns("degenerate")
    sound = steered["finite"].all() and unsteered["finite"].all()
    for name, estimate in paired.items():
        damage |= (estimate if sound else NO_ESTIMATE).columns(name)
    for prefix, rows in (("", steered), ("unsteered_", unsteered)):
        written, finite = rows[rows["fluency_tokens"] > 0], rows["finite"].all()
        fluency = pooled_perplexity(written["fluency_nats"], written["fluency_tokens"])
        damage[f"{prefix}perplexity"] = pooled_perplexity(rows["nats"], rows["tokens"])
        damage[f"{prefix}fluency"] = fluency if finite else np.nan
        damage[f"{prefix}repetition"] = float(rows["repetition"].mean()) if finite else np.nan
    return damage
