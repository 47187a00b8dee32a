"""Signs that generated text has broken down: it repeats itself, or leaves its language."""

import re
import unicodedata

from steering.language import UNSPACED, in_other_language

_UNIT = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_CHARACTER_LOOP = re.compile(r"(.{1,8}?)\1{7,}")
NGRAM = 3


def units(text: str) -> list[str]:
    """Lower-case words and numbers, and single characters of scripts that have no spaces."""
    return _UNIT.findall(unicodedata.normalize("NFKC", text).casefold())


def repetition(text: str) -> float:
    """The share of the text's three-unit sequences that occurred earlier in it, from 0 towards 1."""
    found = units(text)
    ngrams = list(zip(*(found[start:] for start in range(NGRAM)), strict=False))
    return 1 - len(set(ngrams)) / len(ngrams) if ngrams else 0.0


def loops(text: str) -> bool:
    """Whether the text says one thing over and over."""
    found = units(text)
    mostly_repeated = len(found) >= 20 and repetition(text) >= 0.5
    return mostly_repeated or _repeats_back_to_back(found) or _stutters("".join(text.split()))


def drifted(text: str, language: str | None) -> bool:
    """Whether the text is clearly in another language. False for None, and for text too short to tell."""
    return in_other_language(text, language)


def degenerate(text: str, language: str | None) -> bool:
    """Whether the text loops or has drifted, and so cannot count as a success."""
    return loops(text) or drifted(text, language)


def _repeats_back_to_back(found: list[str]) -> bool:
    for period in range(1, min(len(found) // 2, 40) + 1):
        # People say a word three times and a phrase twice, but not a whole clause twice.
        copies = 4 if period == 1 else 3 if period < 6 else 2
        run = 0
        for earlier, later in zip(found, found[period:], strict=False):
            run = run + 1 if earlier == later else 0
            if run >= period * (copies - 1):
                return True
    return False


def _stutters(characters: str) -> bool:
    # A ruled line, a blank to fill or a round number is a loop only where it takes over the text.
    return any(
        any(map(str.isalpha, run[1])) or len(run[0]) >= max(12, len(characters) / 2)
        for run in _CHARACTER_LOOP.finditer(characters)
    )
