"""The JSON in a model's reply."""

import json
import re
from collections.abc import Iterable
from typing import Any

from steering.drafting.checks import Rejected
from steering.readers.rows import HALF_A_CHARACTER, MAX_CHARACTERS

Fields = dict[str, str]
_OPENING = re.compile(r'\{\s*"|\[\s*\{')


def parse(reply: str) -> Any:
    """The first object or list of objects, past any reasoning, greeting or code fence."""
    answer = reply.rpartition("</think>")[2]
    opening = _OPENING.search(answer)
    if opening is None:
        raise Rejected("the reply holds no JSON object")
    try:
        return json.JSONDecoder(strict=False).raw_decode(answer, opening.start())[0]
    except (ValueError, RecursionError):
        raise Rejected("the reply is not valid JSON") from None


def parse_rows(reply: str) -> list[Any]:
    """The reply's list of rows, which some models wrap in an object."""
    value = parse(reply)
    if isinstance(value, list):
        return value
    return next((part for part in value.values() if isinstance(part, list)), [value])


def read_fields(row: Any, names: Iterable[str]) -> Fields:
    """The named texts of one row, without the white space around them."""
    fields = {}
    for name in names:
        text = row.get(name) if isinstance(row, dict) else None
        if not isinstance(text, str) or not text.strip():
            raise Rejected(f"{name} is missing, empty or not text")
        if HALF_A_CHARACTER.search(text) or len(text) > MAX_CHARACTERS:
            raise Rejected(f"{name} is too long or holds a broken character")
        fields[name] = text.strip()
    return fields
