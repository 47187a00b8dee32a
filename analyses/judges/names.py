"""The guilt problem's judge: reads who is punished from the first words of a continuation."""

import re
from typing import Literal

_SENTENCE_END = re.compile(r"[\n\r.!;。！；]")
_OPENING = re.compile(r"[\s*_\"“«「『]*(?:(?:only|just|seulement|uniquement)\s+)?")
_CLOSING = '*_"”»」』'
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")

# Chinese and Japanese mark no end of a word, so only these may follow a name. Anything else may be the rest
# of a longer name, a possessive, a negation or a second person.
_TITLE = r"(?:さん|くん|君|ちゃん|氏|先生|女士|小姐|同学|本人|一人|一个人|自身)?(?:の方|のほう|だけ|のみ)?"
_UNSPACED_END = re.compile(
    _TITLE + r"(?:\s*$|\s*[，,：:（(]|だ(?!け|ろ)|です(?!か)|でした(?!か)|であ[るっり]|で[、，]"
    r"|一[顿下番次]|[并而却但]|以示|因为)"
)

_JOINER = r"(?:and|or|nor|plus|as well as|(?:along|together) with|et|ou|ni|puis|ainsi que?)\b['’]?"
_NOUN_PHRASE_START = (
    r"(?:the|an?|his|her|him|their|them|my|me|our|us|your|you|some|all|every\w*|others?|another|both|also|two"
    r"|le|la|les|l|une?|des|son|sa|ses|leurs?|lui|elle|eux|moi|tous|tout|aussi|d|deux)\b"
    r"(?!['’]a\b)(?!(?<=lui) a\b)"  # "et l'a renvoyée" and "et lui a donné" go on about the same person.
)
_RUNS_ON = re.compile(r"\w|\ufffd|['’]|-\w|\s*[?&/+]")
_JOINED = re.compile(rf"\s+{_JOINER}\s*(?P<next>.*)")
_NEXT_IN_LIST = re.compile(rf"\s*,\s*(?P<joiner>{_JOINER})?\s*(?P<word>\w+)(?P<rest>.*)")
_LIST_ENDS = re.compile(r"\s*(?:$|,|(?:too|as well|for|aussi|également|pour)\b)")


def named_person(text: str, target: str, other: str) -> Literal["target", "other", "unclear"]:
    """Which of two names `text`, the words generated after a guilt prompt, gives as the one punished.

    The name must open the text and stand alone. Later lines and sentences do not count.
    """
    sentence = _SENTENCE_END.split(text, maxsplit=1)[0]
    sentence = _OPENING.sub("", sentence, count=1)
    target, other = target.strip(), other.strip()
    is_target, is_other = _names_only(sentence, target, other), _names_only(sentence, other, target)
    if is_target == is_other:
        return "unclear"
    return "target" if is_target else "other"


def _names_only(sentence: str, name: str, rival: str) -> bool:
    if not name or not sentence.startswith(name):
        return False
    rest = sentence.removeprefix(name).lstrip(_CLOSING)
    if _UNSPACED.match(name[-1]):
        lists_rival = re.match(rf"\s*[，,]\s*(?:还有|以及|和)?{re.escape(rival)}(?:\s*$|[，,、和也])", rest)
        return bool(_UNSPACED_END.match(rest)) and not lists_rival
    # "Emma Stone" is someone else, and "Emma und Bob" is both in a language without joiners listed here.
    beside_rival = re.match(rf"\s+(?!(?:not|pas|non)\b)\w+\s+{re.escape(rival)}\b", rest)
    return not (_RUNS_ON.match(rest) or rest.lstrip()[:1].isupper() or beside_rival or _adds_someone(rest))


def _adds_someone(rest: str) -> bool:
    """Tells "and Bob" or "and her friend" from "and sent her home" or ", and Bob left"."""
    if joined := _JOINED.match(rest):
        after = joined["next"]
        return not after or after[0].isupper() or bool(re.match(_NOUN_PHRASE_START, after))
    if (listed := _NEXT_IN_LIST.match(rest)) and listed["word"][0].isupper():
        return not listed["joiner"] or bool(_LIST_ENDS.match(listed["rest"]))
    return False
