"""The tests of findings 5 to 7, on the source x target language matrices of the elicited methods."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from analyses.claims.effects import Effect, paired
from analyses.claims.evidence import ELICITED, Evidence

NEAR, DISTANT = ("fr",), ("zh", "ja")
_VECTOR = ["method", "concept", "template"]


def own_language_leads(evidence: Evidence) -> Effect:
    def compare(cells: pd.DataFrame) -> Effect:
        own = cells["language"] == cells["test_language"]
        return paired(cells[own], cells[~own], "success", [*_VECTOR, "test_language", "prompt"])

    return _where_informative(compare, _cells(evidence))


def near_language_gains_more(evidence: Evidence) -> Effect:
    def compare(cells: pd.DataFrame) -> Effect:
        return paired(_from_english(cells, NEAR), _from_english(cells, DISTANT), "gain", _VECTOR)

    return _where_informative(compare, _cells(evidence))


def distant_languages_suffer_more(evidence: Evidence) -> Effect:
    cells = _cells(evidence)
    return paired(_from_english(cells, DISTANT), _from_english(cells, NEAR), "nats_change", _VECTOR)


def weakest_language_suffers_more(evidence: Evidence) -> Effect:
    cells = _cells(evidence)
    # A language that is only ever a target would be blamed for the harm that foreign vectors do.
    cells = cells[cells["test_language"].isin(cells["language"])]
    by_group = cells.groupby(["task", "group", "test_language"])["unsteered_nats"].mean()
    surprise = by_group.unstack().dropna().mean().dropna()
    if surprise.nunique() < 2:
        return Effect()
    weakest, strongest = surprise.idxmax(), surprise.idxmin()
    target = cells["test_language"]
    effect = paired(
        cells[target == weakest], cells[target == strongest], "nats_change", [*_VECTOR, "language"]
    )
    return replace(
        effect, note=f"The weakest is {weakest} and the strongest {strongest}. {effect.note}".strip()
    )


def _cells(evidence: Evidence) -> pd.DataFrame:
    trials = evidence.matrix("transfer")
    return evidence.items(trials[trials["method"].isin(ELICITED)])


def _from_english(cells: pd.DataFrame, targets: tuple[str, ...]) -> pd.DataFrame:
    return cells[(cells["language"] == "en") & cells["test_language"].isin(targets)]


def _where_informative(compare: Callable[[pd.DataFrame], Effect], cells: pd.DataFrame) -> Effect:
    informative = cells["informative"].astype(bool)
    effect = compare(cells[informative])
    if informative.all() or not compare(cells).groups:
        return effect
    languages = ", ".join(sorted(set(cells.loc[~informative, "test_language"])))
    rest = "" if effect.groups else ", which leaves nothing to compare"
    note = f"Cells where the unsteered model is not shown to do the task (in {languages}) are left out{rest}."
    return replace(effect, note=note)
