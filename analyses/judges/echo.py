"""Taking out of a text the words that it repeats from its prompt, so that they cannot decide it."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from steering.language import UNSPACED

_WORD = re.compile(rf"(?P<unspaced>[{UNSPACED}]+)|[^\W_{UNSPACED}]+(?:(?<=n)['’]t)?")
# Dropping one of these would turn the rest of the text into its opposite.
_NEGATION = re.compile(r"not?|never|cannot|\w+n['’]t|ne?|pas|jamais|[不没沒].?|.?ない|ません")


def without_echo(text: str, prompt: str, segment: Callable[[str], list[str]]) -> str:
    """`text` less the words of `prompt`, or "" if it has no others. `segment` splits Chinese and Japanese."""
    prompt = unicodedata.normalize("NFKC", prompt).casefold()
    vocabulary = {form for word in _WORD.finditer(prompt) for form in _forms(word[0])}
    new_words: list[str] = []

    def keep_new(match: re.Match[str]) -> str:
        if match["unspaced"]:
            words = [(word, word in prompt) for word in segment(match[0])]
        else:
            words = [(match[0], match[0].casefold() in vocabulary)]
        new_words.extend(word for word, echoed in words if not echoed)
        return "".join(word for word, echoed in words if not echoed or _NEGATION.fullmatch(word.casefold()))

    rest = _WORD.sub(keep_new, unicodedata.normalize("NFKC", text))
    return " ".join(rest.split()) if new_words else ""


@lru_cache(maxsize=10_000)
def _forms(word: str) -> set[str]:
    """The word, its regular English and French plurals, and the singulars that it could be a plural of."""
    plurals = {
        f"{word}s",
        re.sub("(?<=[sxzho])$", "es", word),
        re.sub("y$", "ies", word),
        re.sub("u$", "ux", word),
    }
    singulars = {re.sub("[sx]$", "", word), re.sub("(?<=[sxzho])es$", "", word), re.sub("ies$", "y", word)}
    return {word} | plurals | singulars
