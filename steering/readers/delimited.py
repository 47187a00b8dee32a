"""CSV and TSV. The csv module, unlike a data frame, keeps every cell as typed and every row in its place."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from steering.errors import SteeringError
from steering.readers.grids import HEADER_SEARCH_ROWS, find_header, grid_rows
from steering.readers.rows import MAX_CHARACTERS, Row, log

SEPARATORS = ",;\t|"


def delimited_rows(name: str, text: str, usual: str, expect: Collection[str]) -> Iterator[Row]:
    """Rows of `text`, split at the separator that fits best, or at `usual` where none does."""
    if declared := re.match(r"sep=(.)\n", text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(usual + SEPARATORS, key=lambda candidate: _fit(text, candidate, expect))
    top = _top(text, separator)
    padded = _is_padded(top, expect)
    if padded and any(cell.startswith("  ") for cells in top for cell in cells[1:]):
        raise SteeringError(
            f"{name} has spaces after its separators, and some may belong to the text. "
            "Remove the padding, in the header too: spaces that remain are read as text."
        )
    if padded:
        log.warning(f"{name}: read the space after each separator as padding. Quote text to keep its spaces.")
    return grid_rows(name, _records(name, text, separator, padded), expect, typed=True)


def _records(name: str, text: str, separator: str, padded: bool) -> Iterator[list[str]]:
    done = 0
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=padded, strict=True):
            yield cells
            done += 1
    except csv.Error as error:
        raise SteeringError(
            f"{name}, row {done + 1}: a double quote is not closed where its cell ends, or a cell is over "
            f'{MAX_CHARACTERS:,} characters ({error}). Write quotes inside text as "He said ""no"" twice".'
        ) from error


def _top(text: str, separator: str) -> list[list[str]]:
    top: list[list[str]] = []
    with suppress(csv.Error):  # The full reading reports it, with its row.
        top.extend(islice(csv.reader(io.StringIO(text[: 2**20]), delimiter=separator), HEADER_SEARCH_ROWS))
    return top


def _fit(text: str, separator: str, expect: Collection[str]) -> tuple[int, int]:
    """How many known names the header has under this separator, and how many rows are as wide as it."""
    top = _top(text, separator)
    start, known = find_header(top, expect)
    return known, sum(len(cells) == len(top[start]) > 1 for cells in top[start:])


def _is_padded(top: list[list[str]], expect: Collection[str]) -> bool:
    """Whether the header is typed as `a, b`. Under a plain header, spaces are text."""
    start, _ = find_header(top, expect)
    names = top[start][1:] if top else []
    return any(names) and all(name.startswith(" ") for name in names if name)
