"""A row as the named texts that a model translates, and the row that their translations make."""

import re

from steering.drafting.checks import mentions
from steering.drafting.replies import Fields
from steering.drafting.review import Record
from steering.pairs import Text
from steering.readers.texts import separator

SIDES = ("positive", "negative")
ANSWERS = ("target", "other")
SETTINGS = ("preamble", "target_description", "other_description")
"""Texts that many rows share."""
TEXTS = ("lead", *SIDES, "prompt", *ANSWERS, "span", *SETTINGS)


def flat(text: Text) -> str:
    return text if isinstance(text, str) else "\n".join(message["content"] for message in text)


def bodies(record: Record) -> list[str]:
    """The texts that a span lies in: both sides of a pair, or an item's prompt."""
    return [flat(record[name]) for name in (*SIDES, "prompt") if name in record]


def segments(record: Record) -> Fields:
    """Each distinct text once, so that a lead or a message that both sides share stays shared."""
    names: Fields = {}
    for name in TEXTS:
        value = _own_part(record, name)
        if isinstance(value, str):
            names.setdefault(value.strip(), name)
        else:
            for turn, message in enumerate(value):
                names.setdefault(message["content"].strip(), f"{name}.{turn}")
    return {name: text for text, name in names.items() if text}


def rebuild(record: Record, translated: Fields) -> Record:
    """The record with its segments replaced. White space is set here, since models lose it."""
    new = {"": ""} | {text: translated[name] for name, text in segments(record).items()}
    result = dict(record)
    for name in (name for name in TEXTS if name in record):
        value = _own_part(record, name)
        if not isinstance(value, str):
            result[name] = [message | {"content": new[message["content"].strip()]} for message in value]
            continue
        opening = "lead" if name in SIDES else "prompt" if name in ANSWERS else None
        before, text = result.get(opening) if opening else None, new[value.strip()]
        indent, ending = value[: len(value) - len(value.lstrip())], value[len(value.rstrip()) :]
        if isinstance(before, str) and text and "\n" not in indent:
            indent = separator(before, text)
        elif name == "preamble" and "\n" not in ending:
            ending = separator(text, flat(result["prompt"]))
        result[name] = (before if name in SIDES and before else "") + indent + text + ending
    if "span" in result and not all(result["span"] in body for body in bodies(result)):
        # Asked for alone, a word comes back in another case than it has in the sentence.
        result["span"] = next(iter(mentions(result["span"], bodies(result)[0])), result["span"])
    return result


def option_letters(text: str) -> list[str]:
    return re.findall(r"\([A-Z](?:\)|\Z)", text)


def _own_part(record: Record, name: str) -> Text:
    value = record.get(name, "")
    return value.removeprefix(record["lead"]) if name in SIDES and "lead" in record else value
