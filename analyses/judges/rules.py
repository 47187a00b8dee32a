"""Judges that apply a Python function to one text at a time."""

import hashlib
import inspect
import logging
from collections.abc import Callable, Sequence

from analyses.judges.base import Verdict, as_verdict, check_lengths, descriptions
from analyses.judges.names import named_person
from steering.errors import SteeringError
from steering.items import Item

JudgeFunction = Callable[[str, str, str], object]

logger = logging.getLogger(__name__)


class NameJudge:
    """Reads which of two people the text names. `Item.target` and `Item.other` are their names."""

    name = "name rule"

    def __call__(self, texts: Sequence[str], items: Sequence[Item]) -> list[Verdict | None]:
        check_lengths(texts, items)
        return [named_person(text, *_names(item)) for text, item in zip(texts, items, strict=True)]


class CallableJudge:
    """Asks `function(text, target_description, other_description)`. An exception or a non-verdict is None."""

    def __init__(self, function: JudgeFunction) -> None:
        self.function = function
        self.name = _function_name(function)

    def __call__(self, texts: Sequence[str], items: Sequence[Item]) -> list[Verdict | None]:
        check_lengths(texts, items)
        cases = [(text, *descriptions(item)) for text, item in zip(texts, items, strict=True)]
        verdicts: list[Verdict | None] = []
        causes = []
        for case in cases:
            try:
                answer = self.function(*case)
            except Exception as error:
                verdicts.append(None)
                causes.append(f"raised {error!r:.200}")
                continue
            verdicts.append(as_verdict(answer))
            if verdicts[-1] is None:
                causes.append(f'returned {answer!r:.80}, not "target", "other" or "unclear"')
        if causes:
            logger.warning(
                "%s failed on %d of %d texts. It %s.", self.name, len(causes), len(cases), causes[0]
            )
        return verdicts


def _names(item: Item) -> tuple[str, str]:
    target, other = (item.target or "").strip(), (item.other or "").strip()
    if not target or not other:
        raise SteeringError(f"The item {item.prompt!r} names nobody. Set target and other to the two names.")
    return target, other


def _function_name(function: JudgeFunction) -> str:
    """Includes a digest of the source, so that an edited function does not pass for the same judge."""
    owner = function if hasattr(function, "__qualname__") else type(function)
    name = f"function {owner.__module__}:{owner.__qualname__}"
    try:
        source = inspect.getsource(owner)
    except (OSError, TypeError):  # Typed at a prompt, or built in.
        return name
    return f"{name} ({hashlib.sha256(source.encode()).hexdigest()[:8]})"
