"""Rows that know where they came from, so that a problem can name its row."""

import logging
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from steering.errors import SteeringError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 500_000
MAX_CHARACTERS = 100_000

log = logging.getLogger("steering.readers")

HALF_A_CHARACTER = re.compile("[\ud800-\udfff\0]")


@dataclass(frozen=True)
class Unreadable:
    """A cell that no longer holds what was typed. It is an error only if its column is used."""

    reason: str


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    number: int
    """The spreadsheet's row, the line of a JSON Lines or text file, or else the position, from 1."""
    values: dict[str, Any]

    def error(self, problem: str) -> SteeringError:
        return SteeringError(f"{self.source}, row {self.number}: {problem}")

    def get(self, column: str | None) -> Any:
        """The value as stored, or None. Dots lead into nested values, as in `answers.0.text`."""
        value = None if column is None else _lookup(self.values, column)
        if isinstance(value, Unreadable):
            raise self.error(f"{column} {value.reason}")
        return value

    def text(self, column: str) -> str:
        """The cell as typed, which must not be empty."""
        text = self.optional_text(column)
        if text is None:
            raise self.error(f"{column} is empty. Fill it in, or delete the row.")
        return text

    def optional_text(self, column: str | None) -> str | None:
        """The cell as typed, or None where it is empty."""
        value = self.get(column)
        if is_empty(value):
            return None
        if isinstance(value, int | float):
            return str(value).removesuffix(".0")
        if not isinstance(value, str):
            hint = f" Name a part of it, such as {column}.{_first_key(value)}." if _is_nested(value) else ""
            raise self.error(f"{column} holds a {type(value).__name__}, not text.{hint}")
        return self.checked(value, str(column))

    def checked(self, text: str, column: str) -> str:
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"{column} is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
        if broken := HALF_A_CHARACTER.search(text):
            raise self.error(f"{column} holds {broken.group()!a}, which is not text. Remove it.")
        return text


@dataclass(frozen=True)
class Table:
    """The rows of one source. It iterates as its rows do."""

    name: str
    rows: list[Row]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.values))

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, ignoring case and spacing, or a path into one."""
        columns = {fold(column): column for column in self.columns}
        for name in names:
            if name in self.columns:
                return name
            if fold(name) in columns:
                return columns[fold(name)]
            if "." in name and any(_lookup(row.values, name) is not None for row in self.rows):
                return name
        return None

    def require(self, *names: str, hint: str = "") -> str:
        """As `find`, but a missing column is an error, which ends with `hint`."""
        column = self.find(*names)
        if column is None:
            raise self.lacks(f"column named {names[0]}", hint)
        return column

    def unused(self, read: Collection[str]) -> list[str]:
        """The columns that none of the names or paths in `read` leads to."""
        used = {*read, *(self.find(name.partition(".")[0]) for name in read)}
        return [column for column in self.columns if column not in used]

    def report_unused(self, read: Collection[str]) -> None:
        """Warn of the other columns, since one may be a misspelling of an optional one."""
        if unused := self.unused(read):
            log.warning(f"{self.name}: columns not read: {listed(unused)}.")

    def lacks(self, what: str, hint: str) -> SteeringError:
        return SteeringError(f"{self.name} has no {what}. It has: {listed(self.columns, 20)}. {hint}".strip())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """One spelling for `Not Matching`, `not-matching`, `notMatching` and `not_matching`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def listed(values: Sequence[Any], most: int = 8) -> str:
    """The first few values, on one line and without control characters."""
    shown = ", ".join(repr(str(value))[1:-1][:60] for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def rows_named(numbers: Sequence[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(numbers)}"


def check_size(name: str, *, rows: int = 0, size: int = 0) -> None:
    if rows > MAX_ROWS:
        raise SteeringError(f"{name} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")
    if size > MAX_BYTES:
        raise SteeringError(f"{name} is over the limit of {MAX_BYTES // 2**20} MiB. Use a sample of it.")


def _is_nested(value: Any) -> bool:
    return isinstance(value, Mapping | list) and bool(value)


def _first_key(value: Any) -> Any:
    return next(iter(value)) if isinstance(value, Mapping) else 0


def _lookup(value: Any, path: str) -> Any:
    if isinstance(value, list | tuple):
        index = re.fullmatch(r"-?\d+", path)
        if index and -len(value) <= int(path) < len(value):
            return value[int(path)]
    elif isinstance(value, dict):
        if path in value:
            return value[path]
        for key in value:
            if fold(str(key)) == fold(path):
                return value[key]
    head, dot, rest = path.partition(".")
    return _lookup(_lookup(value, head), rest) if dot else None
