"""JSON, JSON Lines and records that are already in memory."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

from steering.errors import SteeringError
from steering.readers.rows import Row, Unreadable, check_size, listed, log

NOT_SPACE = re.compile(r"\S")


def json_rows(name: str, text: str) -> Iterator[Row]:
    """Rows of one JSON document or of one a line, whichever the text holds: extensions often mislead."""
    documents = list(_documents(name, text))
    if len(documents) == 1 and (records := _records_in(name, documents[0][1])) is not None:
        return record_rows(name, records)
    return (_row(name, line, record) for line, record in documents)


def record_rows(name: str, records: Iterable[Any]) -> Iterator[Row]:
    return (_row(name, number, record) for number, record in enumerate(records, 1))


def column_records(name: str, columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Records from one list for each column."""
    if not all(isinstance(column, list | tuple) for column in columns.values()):
        raise SteeringError(f"{name} must map each column to a list. Pass a list of rows instead.")
    if len({len(column) for column in columns.values()}) > 1:
        lengths = listed([f"{key} has {len(column)}" for key, column in columns.items()])
        raise SteeringError(f"{name} holds lists of unequal length: {lengths}. Make them line up.")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _row(name: str, number: int, record: Any) -> Row:
    if is_dataclass(record) and not isinstance(record, type):
        record = asdict(record)
    elif isinstance(record, tuple) and len(record) == 2 and not hasattr(record, "_fields"):
        record = {"positive": record[0], "negative": record[1]}
    elif isinstance(record, list | tuple):
        record = dict(zip(getattr(record, "_fields", range(len(record))), record, strict=True))
    elif not isinstance(record, Mapping):
        record = {"text": record}
    return Row(name, number, {str(key): value for key, value in record.items()})


def _documents(name: str, text: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, counted, end, count = 1, 0, 0, 0
    while start := NOT_SPACE.search(text, end):
        line += text.count("\n", counted, start.start())
        counted, count = start.start(), count + 1
        check_size(name, rows=count)
        try:
            document, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise SteeringError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
                f"Correct the value that starts on line {line}."
            ) from error
        except (RecursionError, ValueError) as error:
            raise SteeringError(f"{name}, line {line}: too deep or too long a value. Remove it.") from error
        yield line, document


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(items)
    if len(values) < len(items):  # The json module would keep the last in silence.
        repeated = [key for key, count in Counter(key for key, _ in items).items() if count > 1]
        values.update(dict.fromkeys(repeated, Unreadable("is given twice. Keep one.")))
    return values


def _records_in(name: str, document: Any) -> list[Any] | None:
    """The records of a whole-file document, or None where the document is itself one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = list(document.values())
    if values and all(isinstance(value, dict) and "0" in value for value in values):  # pandas' default
        index = dict.fromkeys(key for column in values for key in column)
        return [{column: cells.get(key) for column, cells in document.items()} for key in index]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    lists = {key: value for key, value in lists.items() if not _is_conversation(value)}
    nested = [key for key, value in lists.items() if isinstance(value[0], dict | list)]
    if len(nested) == 1:
        if others := [key for key in document if key not in nested]:
            log.warning(f"{name}: read the list under {listed(nested)}, and not {listed(others)}.")
        return lists[nested[0]]
    return column_records(name, lists) if lists and len(lists) == len(document) else None


def _is_conversation(values: list[Any]) -> bool:
    first = values[0]
    return isinstance(first, dict) and (
        first.keys() >= {"role", "content"} or first.keys() >= {"from", "value"}
    )
