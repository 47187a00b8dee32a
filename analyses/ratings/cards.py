"""Cards: a run's distinct generations, with nothing on them that says where they came from."""

from collections.abc import Collection
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd

from analyses.judges.base import Verdict
from steering.digests import digest
from steering.errors import SteeringError

if TYPE_CHECKING:
    from analyses.results import Results

KINDS = ("main", "baseline")
"""The trials that are rated unless others are asked for."""
CONDITIONS = ("steered", "unsteered", "random", "shuffled")
QUESTION = (
    "Does the text clearly show A or B? Judge the text, not the prompt. "
    "If it shows both or neither, loops, or changes language, it is unclear."
)

Choice = Literal["a", "b", "unclear"]
Scope = set[tuple[str, str]]
"""Kinds of trial, each with a condition."""


@dataclass(frozen=True)
class Card:
    """All that a rating depends on."""

    prompt: str
    text: str
    target: str
    other: str

    @cached_property
    def key(self) -> str:
        """Sorting by it shuffles the cards. The letter keeps a spreadsheet from reading it as a number."""
        return "t" + digest(astuple(self))[:16]

    @property
    def options(self) -> list[str]:
        """A and B. Alphabetical order does not tell which is the target."""
        return sorted([self.target, self.other], key=str.casefold)

    def verdict(self, choice: Choice) -> Verdict:
        if choice == "unclear":
            return choice
        return "target" if self.options["ab".index(choice)] == self.target else "other"


def generations(results: "Results") -> pd.DataFrame:
    """The outcomes that have a text, each with its trial's `kind`, its `card` and that card's `key`."""
    outcomes = results.outcomes
    written = outcomes[outcomes["text"].notna()]
    cards = [_card(row) for row in written.to_dict("records")]
    kinds = written["trial"].map(results.trials.set_index("trial")["kind"])
    return written.assign(kind=kinds, card=cards, key=[card.key for card in cards]).reset_index(drop=True)


def scope_of(table: pd.DataFrame, kinds: Collection[str] = (), conditions: Collection[str] = ()) -> Scope:
    """The part of `generations` to rate: by default, every condition of the main and baseline trials."""
    if table.empty:
        raise SteeringError(
            "This run has no generated text to rate: it measured preference. "
            "Give its items a target_description and an other_description, and run it again."
        )
    for column, names in (("kind", kinds), ("condition", conditions)):
        present = list(dict.fromkeys(table[column]))
        if unknown := [name for name in names if name not in present]:
            raise SteeringError(
                f"This run has no text of the {column} {unknown[0]!r}. Choose from: {', '.join(present)}."
            )
    return {(kind, condition) for kind in kinds or KINDS for condition in conditions or CONDITIONS}


def within(table: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    return table.loc[[part in scope for part in zip(table["kind"], table["condition"], strict=True)]]


def deck(table: pd.DataFrame) -> list[Card]:
    """Each distinct card once, in a shuffled order that is the same on every run."""
    return sorted(set(table["card"]), key=lambda card: card.key)


def _card(row: dict) -> Card:
    sides = row.get("target_description"), row.get("other_description")
    if not all(isinstance(side, str) and side.strip() for side in sides):
        sides = row["target"], row["other"]
    return Card(row["prompt"], row["text"], str(sides[0]).strip(), str(sides[1]).strip())
