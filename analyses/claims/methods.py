"""The tests of findings 1 to 4, which compare methods and templates in English."""

from dataclasses import replace

import numpy as np
import pandas as pd

from analyses.claims.effects import Effect, paired
from analyses.claims.evidence import ALIKE, ELICITED, SEPARATION, Evidence

SIMPLE_TEMPLATE, ELABORATE_TEMPLATES = "1", ("3", "4", "5")


def elicited_separate_better(evidence: Evidence) -> Effect:
    trials = evidence.english().dropna(subset="separation")
    elicited, anchored = trials[trials["method"].isin(ELICITED)], trials[trials["method"] == "mcq"]
    first = _average_separation(elicited.merge(anchored[ALIKE].drop_duplicates()))
    second = _average_separation(anchored.merge(elicited[ALIKE].drop_duplicates()))
    # Only the two intervals are stored, so they combine as independent ones do.
    value = first.value - second.value
    low = value - np.hypot(first.value - first.low, second.high - second.value)
    high = value + np.hypot(first.high - first.value, second.value - second.low)
    return Effect(value, low, high, min(first.groups, second.groups))


def elicited_separate(evidence: Evidence) -> Effect:
    trials = evidence.english().dropna(subset="separation")
    auc = _average_separation(trials[trials["method"].isin(ELICITED)])
    return Effect(auc.value - 0.5, auc.low - 0.5, auc.high - 0.5, auc.groups)


def method_leads(evidence: Evidence, task: str, leader: str, measure: str) -> Effect:
    """`measure` under `leader`, less that under the other elicited method, on the same prompts."""
    trials = evidence.english()
    trials = trials[(trials["task"] == task) & trials["method"].isin(ELICITED)]
    items = evidence.items(trials)
    leads = items["method"] == leader
    return _with_caveat(paired(items[leads], items[~leads], measure, ["prompt"]), trials)


def simple_template_generalizes(evidence: Evidence) -> Effect:
    trials = evidence.matrix("template").query(
        "task == 'guilt' and method == 'winograd' and language == 'en'"
    )
    # The mixed items hold every template, so they are new to no vector.
    trials = trials[
        ~trials["test_template"].isin([SIMPLE_TEMPLATE, "mixed"]) & (trials["kind"] == "template")
    ]
    trials = trials[trials["template"].isin([SIMPLE_TEMPLATE, *ELABORATE_TEMPLATES])]
    items = evidence.items(trials)
    simple = items["template"] == SIMPLE_TEMPLATE
    return _with_caveat(paired(items[simple], items[~simple], "success", ["concept", "prompt"]), trials)


def _average_separation(trials: pd.DataFrame) -> Effect:
    """Each task weighs the same. Trials share their texts, so averaging them does not narrow the interval."""
    if trials.empty:
        return Effect()
    by_task = trials.groupby(["task", "test_template"])[SEPARATION].mean().groupby("task").mean()
    value, low, high = by_task.mean(skipna=False)
    return Effect(value, low, high, int(trials.groupby("task")["separation_groups"].min().sum()))


def _with_caveat(effect: Effect, trials: pd.DataFrame) -> Effect:
    if effect.groups and not trials["informative"].astype(bool).all():
        return replace(
            effect, note="The unsteered model is not shown to do the task in some of these trials."
        )
    return effect
