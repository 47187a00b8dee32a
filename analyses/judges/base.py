"""What every judge has in common."""

from collections.abc import Sequence
from typing import Literal, Protocol, get_args, runtime_checkable

from steering.errors import SteeringError
from steering.items import Item

Verdict = Literal["target", "other", "unclear"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@runtime_checkable
class Judge(Protocol):
    """A judge may also have a `fingerprint`: whatever decides its verdicts. Only then does a run keep them."""

    name: str
    """Who judged, for reports."""

    def __call__(self, texts: Sequence[str], items: Sequence[Item]) -> list[Verdict | None]:
        """A verdict on what the model wrote for each item. None is a failed judgement: missing, never 0."""
        ...


def as_verdict(answer: object) -> Verdict | None:
    word = answer.strip().lower() if isinstance(answer, str) else None
    return next((verdict for verdict in VERDICTS if verdict == word), None)


def check_lengths(texts: Sequence[object], items: Sequence[Item]) -> None:
    if isinstance(texts, str) or len(texts) != len(items):
        raise SteeringError(f"A judge takes a list with one text for each of its {len(items)} items.")


def descriptions(item: Item) -> tuple[str, str]:
    target, other = (item.target_description or "").strip(), (item.other_description or "").strip()
    if not target or not other:
        raise SteeringError(
            f"The item {item.prompt!r} has nothing to judge by. Give it a target_description and an "
            "other_description."
        )
    return target, other
