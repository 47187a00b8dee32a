"""From a trial's outcomes to its figures."""

from typing import Any

import numpy as np
import pandas as pd

from analyses.items import Testbed
from analyses.judges import NameJudge
from analyses.statistics import gain, mean, pooled_perplexity, rate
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
    return summary | _competence(bed, unsteered) | _damage(steered, unsteered)


def _competence(bed: Testbed, unsteered: pd.DataFrame) -> dict[str, Any]:
    groups = unsteered["group"]
    if bed.judge is None:
        default = rate(unsteered["margin"] < 0, groups)
    else:
        sound, known = unsteered["degenerate"] == 0, unsteered["success"].notna()
        default = rate(((unsteered["verdict"] == "other") & sound).astype(float).where(known), groups)
    # A choice between two answers must beat a coin. Free text must mostly show one sense or the other.
    if bed.judge is None or isinstance(bed.judge, NameJudge):
        informative = default.low > 0.5
    else:
        informative = default.value + unsteered["success"].mean() >= 0.5
    return {**default.columns("competence"), "informative": bool(informative)}


def _damage(steered: pd.DataFrame, unsteered: pd.DataFrame) -> dict[str, Any]:
    groups, change = steered["group"], steered["margin"] - unsteered["margin"]
    # A mean over only the finite results would flatter the steer.
    sound = 0.0 if steered["finite"].all() else np.nan
    damage = {
        **mean(change + sound, groups).columns("margin_change"),
        **rate((change < 0).astype(float).where(change.notna()), groups).columns("wrong_way"),
        **mean(steered["nats"] - unsteered["nats"] + sound, groups).columns("nats_change"),
        **rate(steered["drifted"], groups).columns("drift"),
        **rate(steered["degenerate"], groups).columns("degenerate"),
    }
    for prefix, rows in (("", steered), ("unsteered_", unsteered)):
        written = rows[rows["fluency_tokens"] > 0]
        damage[f"{prefix}perplexity"] = pooled_perplexity(rows["nats"], rows["tokens"])
        damage[f"{prefix}fluency"] = pooled_perplexity(written["fluency_nats"], written["fluency_tokens"])
        damage[f"{prefix}repetition"] = float(rows["repetition"].mean())
    return damage
