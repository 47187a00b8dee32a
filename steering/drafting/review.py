"""The user's keep-or-drop review, and the mark that says who wrote a row and whether it was read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from steering.drafting.replies import Fields
from steering.drafting.store import Store

Record = dict[str, Any]
Answer = Literal["keep", "drop", "back", "stop"]


@dataclass(frozen=True)
class Draft:
    """One thing to keep or drop, as the user sees it."""

    kind: str
    fields: Fields


Reviewer = Callable[[Draft, int, int], Answer]
"""Answers for a draft, given its position (from 1) and the number of drafts."""


class ReviewStopped(Exception):
    """The user left before the last draft. Every decision so far is saved."""


def review(
    drafts: Sequence[Draft], store: Store, reviewer: Reviewer | None, subject: object
) -> list[bool | None]:
    """Whether each draft is kept. Without a reviewer earlier decisions stand, and the rest are None.

    `subject` is what the drafts are for: a pair kept for one concept says nothing about another.
    """
    keys = [{"subject": subject, "kind": draft.kind, "draft": draft.fields} for draft in drafts]
    decisions = [store.decision(key) for key in keys]
    while reviewer is not None and None in decisions:
        position = decisions.index(None)
        answer = reviewer(drafts[position], position + 1, len(drafts))
        if answer == "stop":
            raise ReviewStopped(f"{decisions.count(None)} of {len(drafts)} drafts are still to review.")
        if answer == "back":
            position = max(position - 1, 0)
        decisions[position] = None if answer == "back" else answer == "keep"
        store.decide(keys[position], decisions[position])
    return decisions


def provenance(model: str, reviewed: bool) -> Record:
    return {"provenance": f"model-written by {model}; {'kept in review' if reviewed else 'not reviewed'}"}
