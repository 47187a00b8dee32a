"""Whether a translation still makes the contrast that its source made."""

import re
from collections.abc import Iterable

from steering.drafting.checks import check_language, mentions, require, similarity, words
from steering.drafting.replies import Fields
from steering.drafting.review import Record
from steering.drafting.segments import ANSWERS, SETTINGS, SIDES, bodies, flat, option_letters
from steering.language import in_other_language, script_of

SIMILARITY_LOSS = 0.3
"""How much less alike two sides may become: agreement and word order spread a difference."""
_CALENDAR = re.compile(
    "(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|(Jan|Febr)uary|March|April|May|June|July|August|"
    "(Septem|Octo|Novem|Decem)ber"
)
_AFTER_A_WORD = re.compile(r"(?<=[^\W\d_][ ]|,[ ])[^\W\d_]{2,}")


def find_names(records: Iterable[Record]) -> set[str]:
    """Words that have a capital inside a sentence, and are nowhere in lower case."""
    texts = [
        body + record.get(answer, "") for record in records for body in bodies(record) for answer in ANSWERS
    ]
    inside = {word for text in texts for word in _AFTER_A_WORD.findall(text)}
    return {
        word
        for word in inside
        if word.istitle() and word.lower() not in inside and not _CALENDAR.fullmatch(word)
    }


def check_translation(source: Record, result: Record, names: Fields, language: str) -> None:
    """`names` holds each name of the source with the form that the model says it has now."""
    for before, after in zip(bodies(source), bodies(result), strict=True):
        require(words(before) != words(after), "it was left untranslated")
        check_language(after, language)
    for name in (name for name in (*SIDES, "prompt", *ANSWERS, *SETTINGS) if name in source):
        before, after = flat(source[name]), flat(result[name])
        own = after.removeprefix(result.get("lead", ""))
        require(not in_other_language(own, language), f"it is not in {language}")
        require(option_letters(before) == option_letters(after), "the option letters changed")
        _check_names(before, after, names)
    if "span" in source:
        _check_span(source, result)
    if "positive" in source:
        _check_sides(bodies(source), bodies(result))
    elif source.get("target") != source.get("other"):
        require(result["target"] != result["other"], "the two continuations became the same")


def _check_names(before: str, after: str, names: Fields) -> None:
    require(len(set(names.values())) == len(names), "two names became one")
    for name, now in names.items():
        respelt = now != name and now[0].isupper() and script_of(now[0]) == script_of(name[0])
        require(not respelt, f"the name {name} was replaced")
        kept = len(mentions(name, before)) == len(mentions(now, after))
        require(kept, f"the name {name} is not mentioned as often as in the source")


def _check_span(source: Record, result: Record) -> None:
    for before, after in zip(bodies(source), bodies(result), strict=True):
        require(result["span"] in after, "the span is not in the text")
        if "mention" in source:
            same = before.count(source["span"]) == after.count(result["span"])
            require(same, "the span has another number of mentions")
        if "positive" in source and before.endswith(source["span"]):
            require(after.endswith(result["span"]), "a side no longer ends with the span")


def _check_sides(before: list[str], after: list[str]) -> None:
    require(after[0] != after[1] or before[0] == before[1], "the two sides became the same")
    require(similarity(*after) >= similarity(*before) - SIMILARITY_LOSS, "the sides differ more than before")
    # The vector is read at the last token, so a difference there would take the place of the concept.
    if words(before[0])[-1:] == words(before[1])[-1:] and before[0][-1] == before[1][-1]:
        same_ending = words(after[0])[-1:] == words(after[1])[-1:] and after[0][-1] == after[1][-1]
        require(same_ending, "the sides no longer end with the same word")
    if before[0][-1].isalnum() and before[1][-1].isalnum():
        require(not {after[0][-1], after[1][-1]} & set(".!?。！？"), "a side gained a full stop")
