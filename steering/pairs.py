"""Contrast pairs: what a vector is extracted from."""

from dataclasses import dataclass

Messages = list[dict[str, str]]
Text = str | Messages


@dataclass(frozen=True)
class Pair:
    """Two whole texts that differ in one concept. The vector points from `negative` to `positive`."""

    positive: Text
    negative: Text
    span: str | None = None
    """The words to read, in both texts, when extracting with `read="span"`."""
    lead: str | None = None
    """A question that both texts open with. Under `chat=True` it is the user's turn, and the rest the reply."""
