"""Items: the prompts that a steer is tested on."""

from dataclasses import dataclass
from typing import Any

from steering.pairs import Pair, Text


@dataclass(frozen=True)
class Item:
    """A prompt, with two fixed continuations to compare, two descriptions to judge by, or both."""

    prompt: Text
    target: str | None = None
    """The continuation that steering should favour, with its leading space."""
    other: str | None = None
    """The continuation that steering should disfavour."""
    preamble: str = ""
    """Examples or instructions placed directly before the prompt. Never steered."""
    span: str | None = None
    """The words of the prompt that `positions="span"` steers."""
    mention: int | None = None
    """Which mention of `span` to steer, from 0 (negative counts from the end). None steers them all."""
    language: str | None = None
    group: str | None = None
    """Items of one group depend on each other: splits keep them together and intervals resample them."""
    split: str | None = None
    """Either "dev" or "test", where the split is fixed in advance."""
    concept: str | None = None
    """Which vector steers this item, where one sweep covers several concepts."""
    target_description: str | None = None
    """What generated text shows when steering succeeds."""
    other_description: str | None = None
    """What generated text shows when it does not."""


def as_record(value: Pair | Item) -> dict[str, Any]:
    """A pair or an item as a row of a file, without its empty fields."""
    return {name: field for name, field in vars(value).items() if field not in (None, "")}
