"""Overflows, and doubts about the unsteered model, in a trial's figures."""

import numpy as np
import pandas as pd
import pytest

from analyses import Item, evaluate
from analyses.arms import arm_name
from analyses.competence import cell_doubts, with_doubts
from analyses.items import make_testbed
from analyses.statistics import rate
from analyses.summaries import summarize
from steering import Steer

ITEMS = [
    Item(f"{name} ran to the", " river", " money", target_description="river", other_description="money")
    for name in ("He", "She", "Bob")
]
AVERAGES = ["margin_change", "wrong_way", "nats_change", "drift", "perplexity", "fluency", "repetition"]


def test_one_overflow_is_a_counted_failure_and_leaves_no_damage_average(tiny_model, tiny_vectors):
    def judge(text, target, other):
        return "target"

    huge = Steer(tiny_vectors.assign(direction=tiny_vectors.direction * 1e10), 1, 1e38)
    sound, broken = (
        evaluate(tiny_model, steer, ITEMS, judge=judge, max_new_tokens=2, control_draws=0)
        for steer in (Steer(tiny_vectors, 1), huge)
    )
    assert np.isfinite([sound[name] for name in AVERAGES]).all()
    mixed = summarize(make_testbed(ITEMS, judge), pd.concat([broken.outcomes[:1], sound.outcomes[1:]]))
    assert (mixed["not_finite"], mixed["n"], mixed["success"]) == (1, 3, pytest.approx(2 / 3))
    assert np.isnan([mixed[name] for name in AVERAGES]).all()


def trials(task, *counts):
    """A trial for each (default answers, groups)."""
    rates = [rate(np.arange(size) < hits, range(size)) for hits, size in counts]
    return pd.DataFrame(
        {"task": task, "n": each.n, "informative": each.low > 0.5, **each.columns("competence")}
        for each in rates
    )


@pytest.mark.parametrize(
    ("task", "counts", "doubts"),
    [
        ("guilt", [(20, 20), (5, 6), (0, 1)], ["", "too few groups", "too few groups"]),
        ("guilt", [(0, 6), (52, 100)], ["uninformative", "uninformative"]),
        ("river", [(10, 20), (1, 3)], ["no default answer", "no default answer"]),
        ("river", [(20, 20), (10, 20)], ["", "uninformative"]),
    ],
)
def test_a_trial_in_doubt_gets_its_real_reason(task, counts, doubts):
    table = trials(task, *counts)
    assert with_doubts(table)["doubt"].tolist() == doubts
    assert (
        cell_doubts(table.drop(columns="task").to_xarray().assign_attrs(task=task)).values.tolist() == doubts
    )


def test_a_concept_named_like_a_default_stays_in_its_arms_name():
    labels = {"task": "tone", "concept": "mean", "template": "none", "aggregator": "mean", "operator": "add"}
    assert arm_name(labels) == "tone / mean"
