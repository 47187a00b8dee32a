"""Grids of cells, from CSV or Excel: finding the header, and naming the cells below it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from steering.errors import SteeringError
from steering.readers.rows import Row, fold, is_empty, listed, log, rows_named

Cells = Sequence[Any]

HEADER_SEARCH_ROWS = 30


def find_header(top: Sequence[Cells], expect: Collection[str]) -> tuple[int, int]:
    """The index of the header among a grid's first rows, and how many expected names it holds."""
    wanted = {fold(part) for name in expect for part in (name, name.partition(".")[0])}
    matches = [_matches(cells, wanted) for cells in top]
    if any(matches):
        return matches.index(max(matches)), max(matches)
    # Without a known name, a title is a lone cell above rows that are mostly wider.
    filled = [index for index, cells in enumerate(top) if _width(cells)]
    wide = [index for index in filled if _width(top[index]) > 1]
    return next(iter(wide if 2 * len(wide) >= len(filled) else filled), 0), 0


def grid_rows(name: str, grid: Iterable[Cells], expect: Collection[str], *, typed: bool) -> Iterator[Row]:
    """Rows below the header. In a `typed` file, a cell beyond the header means a stray separator."""
    grid = iter(grid)
    top = list(islice(grid, HEADER_SEARCH_ROWS))
    if not top:
        return
    start, _ = find_header(top, expect)
    if titles := [index + 1 for index in range(start) if _width(top[index])]:
        log.warning(f"{name}: skipped {rows_named(titles)}, above the header in row {start + 1}.")
    header = top[start][: _width(top[start])]
    columns = _column_names(name, header)
    for number, cells in enumerate(chain(top[start + 1 :], grid), start + 2):
        row = Row(name, number, dict(zip(columns, chain(cells, [None] * len(columns)), strict=False)))
        if typed and len(cells) > len(columns) and _width(cells) > len(columns):
            raise row.error(
                f"it has {_width(cells)} cells, but the header has {len(columns)}. "
                "Put double quotes around text that holds the separator, or name every column."
            )
        if len(columns) > 1 and cells[: len(header)] == header:
            log.warning(f"{name}: skipped row {number}, which repeats the header.")
            continue
        if len(cells) > len(columns):
            beyond = enumerate(cells[len(columns) :], len(columns) + 1)
            row.values.update({f"column {place}": cell for place, cell in beyond if not is_empty(cell)})
        yield row


def _matches(cells: Cells, wanted: set[str]) -> int:
    names = {fold(cell) for cell in cells if isinstance(cell, str) and cell.strip()}
    # One known word among others may be data, such as the label "positive".
    return len(names & wanted) if len(names & wanted) > 1 or names <= wanted else 0


def _width(cells: Cells) -> int:
    return max((place for place, cell in enumerate(cells, 1) if not is_empty(cell)), default=0)


def _column_names(name: str, header: Cells) -> list[str]:
    names = [f"column {n}" if is_empty(cell) else str(cell).strip() for n, cell in enumerate(header, 1)]
    counts = Counter(map(fold, names))
    if repeated := [column for column in names if counts[fold(column)] > 1]:
        raise SteeringError(f"{name} has columns of the same name: {listed(repeated)}. Rename one.")
    return names
