"""Test items: grouping, splitting, and how they are judged."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analyses.judges import EmbeddingJudge, Judge, JudgeLike, as_judge
from steering.errors import SteeringError
from steering.items import Item
from steering.readers.items import read_items
from steering.tokens import as_chat, excerpt

__all__ = ["Item", "Testbed", "group_of", "make_testbed", "prompt_text", "read_items", "split_items"]

NEW_TOKENS = 24


@dataclass(frozen=True)
class Testbed:
    """Items, and what counts as success on them: a judge's verdict, or without a judge a positive margin."""

    __test__ = False  # not a test class, whatever its name suggests to pytest

    items: Sequence[Item]
    judge: Judge | None = None
    max_new_tokens: int = NEW_TOKENS

    @property
    def has_margins(self) -> bool:
        return all(item.target is not None and item.other is not None for item in self.items)

    def take(self, indices: Iterable[int]) -> "Testbed":
        return self.with_items([self.items[index] for index in indices])

    def with_items(self, items: Sequence[Item]) -> "Testbed":
        return replace(self, items=items)


def make_testbed(
    items: Iterable[Item],
    judge: JudgeLike | None = None,
    max_new_tokens: int = NEW_TOKENS,
    chat: bool = False,
) -> Testbed:
    """Items with descriptions get the embedding judge unless another is named."""
    listed = checked_items(items, chat)
    if judge is None and all(map(is_described, listed)):
        judge = EmbeddingJudge()
    bed = Testbed(listed, None if judge is None else as_judge(judge), max_new_tokens)
    if bed.judge is None and not bed.has_margins:
        raise SteeringError(
            "Every item needs a target and an other continuation, or else two descriptions to judge by "
            "(--target-description and --other-description)."
        )
    return bed


def is_described(item: Item) -> bool:
    return bool(item.target_description and item.other_description)


def checked_items(items: Iterable[Item], chat: bool) -> list[Item]:
    listed = list(items)
    if not listed or not all(isinstance(item, Item) for item in listed):
        raise SteeringError("There are no items. Give a list of Item, such as read_items returns.")
    return [as_chat(item) for item in listed] if chat else listed


def prompt_text(item: Item) -> str:
    return item.prompt if isinstance(item.prompt, str) else json.dumps(item.prompt, ensure_ascii=False)


def group_of(item: Item) -> str:
    """Items without a group depend on each other only where they repeat a prompt."""
    return item.group or prompt_text(item)


def split_items(items: Sequence[Item], seed: int = 0) -> tuple[list[Item], list[Item]]:
    """Dev and test items: as their `split` says, or else half of the groups each."""
    if any(item.split for item in items):
        splits = [(item.split or "").strip().lower() for item in items]
    else:
        groups = sorted({group_of(item) for item in items})
        dev_groups = {groups[index] for index in np.random.default_rng(seed).permutation(len(groups))[::2]}
        splits = ["dev" if group_of(item) in dev_groups else "test" for item in items]
    if set(splits) != {"dev", "test"}:
        raise SteeringError(
            f"Choosing and testing a setting needs both dev and test items, and these give {sorted(set(splits))}. "
            "Give at least two groups of items, and mark every item dev or test, or none."
        )
    dev, test = ([i for i, s in zip(items, splits, strict=True) if s == name] for name in ("dev", "test"))
    seen = {(item.preamble, prompt_text(item)) for item in dev}
    if leaked := next((item for item in test if (item.preamble, prompt_text(item)) in seen), None):
        raise SteeringError(
            f"{excerpt(leaked.prompt)} is in both dev and test. Give its copies one group or split."
        )
    return dev, test
