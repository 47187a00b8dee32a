"""What the automatic checks of drafts and translations share."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher

from steering.language import SCRIPTS, UNSPACED, in_other_language, script_of

MINIMAL = 0.5
"""The similarity that the two sides of a drafted pair need."""
NEAR_COPY = 0.85
"""The similarity from which two texts count as one."""

_LETTER = rf"[^\W{UNSPACED}]"
_WORD = re.compile(rf"[{UNSPACED}]|{_LETTER}+")


class Rejected(Exception):
    """A draft failed a check. The message is the reason, for the user and for the model."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Rejected(reason)


def words(text: str) -> list[str]:
    """The words without case or punctuation. In a script without spaces, each character is one."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def similarity(first: str, second: str) -> float:
    """The share of their words that two texts have in common, in order."""
    return SequenceMatcher(None, words(first), words(second), autojunk=False).ratio()


def mentions(phrase: str, text: str) -> list[str]:
    """Each whole-word mention as the text spells it: "Ann" is not in "Anna", but is in "Annは"."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
    # Korean joins its particles to the word.
    after = f"(?!(?![가-힣]){_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.findall(before + re.escape(phrase) + after, text, re.IGNORECASE)


def copies(text: str, others: Iterable[str]) -> bool:
    """Whether the text is nearly one of `others`, or is a whole part of one, or the reverse."""
    own = words(text)
    for other in others:
        short, long = sorted((own, words(other)), key=len)
        inside = len(short) >= 4 and f" {' '.join(short)} " in f" {' '.join(long)} "
        if inside or similarity(text, other) >= NEAR_COPY:
            return True
    return False


def check_language(text: str, language: str) -> None:
    """Text too short to identify must at least use the language's script."""
    scripts = set(map(script_of, text)) - {None}
    wrong_script = bool(scripts) and SCRIPTS[language] not in scripts
    require(not wrong_script and not in_other_language(text, language), f"it is not in {language}")
