"""Which language a text is in. Short text is unknown, never a guess."""

import re
import unicodedata
from functools import cache
from itertools import groupby
from typing import Any

# Dialects and creoles (Wu, Nigerian Pidgin, Walloon) take probability from their big neighbours on short
# text, so the identifier chooses among these languages only.
_LANGUAGES_BY_SCRIPT = {
    "LATIN": "ca cs da de en es fi fr hr hu id it nl no pl pt ro sv sw tl tr vi",
    "CJK": "ja zh",
    "CYRILLIC": "bg ru uk",
    "ARABIC": "ar fa ur",
    "BENGALI": "bn",
    "DEVANAGARI": "hi",
    "GREEK": "el",
    "HANGUL": "ko",
    "HEBREW": "he",
    "THAI": "th",
}
SCRIPTS = {code: script for script, codes in _LANGUAGES_BY_SCRIPT.items() for code in codes.split()}
_CJK_NAMES = {"HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC", "HALFWIDTH"}
_LETTERS_IN_A_WORD = {"CJK": 2, "THAI": 4}  # Scripts without spaces.

UNSPACED = "\u0e00-\u0e7f\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff"
"""Thai, kana and Han, for a character class."""

MIN_WORDS = 4
MIN_HAN_ONLY = 12  # Japanese names and headlines run for some characters without kana.
SURE = 0.9
RULED_OUT = 0.01
_WEB_ADDRESS = re.compile(r"(?:https?://|www\.|[@#])[!-~]+")
_HIRAGANA = re.compile("[ぁ-ゖ]")


def identify(text: str) -> str | None:
    """The ISO 639-1 code of the text's language, or None where it is too short or mixed to tell."""
    words = _telling_words(text)
    if not words:
        return None
    script = max(words, key=lambda script: _count(script, words[script]))
    odds = _probabilities(script, words[script])
    return next((code for code, probability in odds.items() if probability >= SURE), None)


def in_other_language(text: str, language: str | None) -> bool:
    """Whether the text is clearly not in `language`. False where that is None or not in `SCRIPTS`."""
    code = re.split("[-_]", (language or "").lower())[0]
    if code not in SCRIPTS:
        return False
    words = _telling_words(text)
    own_words = words.pop(SCRIPTS[code], [])
    foreign = sum(_count(script, found) for script, found in words.items())
    # A quoted term is not a switch: the foreign script must make up a third of the text.
    if foreign >= MIN_WORDS - 1 and 2 * foreign >= _count(SCRIPTS[code], own_words):
        return True
    odds = _probabilities(SCRIPTS[code], own_words)
    return bool(odds) and odds[code] < RULED_OUT and max(odds.values()) >= 0.5


@cache
def script_of(character: str) -> str | None:
    """The script of a letter or mark, such as "LATIN". Han and kana are "CJK", and anything else is None."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    name = unicodedata.name(character, "").partition(" ")[0]
    if name in _CJK_NAMES:
        return "CJK"
    return None if name in ("", "COMBINING", "MODIFIER", "VARIATION") else name


def _telling_words(text: str) -> dict[str, list[str]]:
    """Runs of letters by script. Capitalised words are left out, since names travel between languages."""
    text = _WEB_ADDRESS.sub(" ", unicodedata.normalize("NFKC", text))
    words: dict[str, list[str]] = {}
    for script, letters in groupby(text, script_of):
        word = "".join(letters)
        if script and word == word.lower():
            words.setdefault(script, []).append(word)
    return words


def _count(script: str, words: list[str]) -> float:
    if script in _LETTERS_IN_A_WORD:
        return sum(map(len, words)) / _LETTERS_IN_A_WORD[script]
    return sum(len(word) > 1 for word in words)  # A lone letter is a variable, a unit or an elision.


def _probabilities(script: str, words: list[str]) -> dict[str, float]:
    """The probability of each language, or nothing where the words are too few."""
    text = " ".join(words)
    if script not in _LANGUAGES_BY_SCRIPT or _count(script, words) < MIN_WORDS:
        return {}
    if script == "CJK" and not _HIRAGANA.search(text) and sum(map(len, words)) < MIN_HAN_ONLY:
        return {}
    return dict(_identifier().rank(text))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(list(SCRIPTS))
    return identifier
