"""Excel workbooks."""

import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from steering.errors import SteeringError
from steering.readers.grids import HEADER_SEARCH_ROWS, find_header, grid_rows
from steering.readers.rows import Row, Unreadable, check_size, fold, listed, log

RETYPE = "Format the column as Text, and type it again."


def excel_rows(path: Path, sheet: str | None, expect: Collection[str]) -> Iterator[Row]:
    try:
        with ZipFile(path) as archive:
            check_size(f"{path}, unpacked,", size=sum(part.file_size for part in archive.infolist()))
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
                book = openpyxl.load_workbook(file, read_only=True)
                results = openpyxl.load_workbook(file, read_only=True, data_only=True)
            title = _choose(path, results, sheet, expect).title
            yield from grid_rows(str(path), _computed(book[title], results[title]), expect, typed=False)
    except (BadZipFile, KeyError, ParseError) as error:
        raise SteeringError(
            f"{path} is damaged, has a password or is not a workbook ({error}). Save it again as .xlsx."
        ) from error


def _choose(path: Path, book: Any, sheet: str | None, expect: Collection[str]) -> Any:
    """The sheet that was named, or the only one with data, or the only one with known columns."""
    if sheet is not None:
        for candidate in book.worksheets:
            if fold(candidate.title) == fold(sheet):
                return candidate
        raise SteeringError(f"{path} has no sheet named {sheet}. It has: {listed(book.sheetnames)}.")
    tops = {each.title: list(islice(_grid(each), HEADER_SEARCH_ROWS)) for each in book.worksheets}
    filled = [title for title, top in tops.items() if any(any(cells) for cells in top)]
    if len(filled) <= 1:
        return book[filled[0]] if filled else book.worksheets[0]
    known = [title for title in filled if find_header(tops[title], expect)[1]]
    if len(known) != 1:
        raise SteeringError(f"{path} has several sheets: {listed(filled)}. Choose one with --sheet.")
    others = [title for title in filled if title not in known]
    log.warning(f"{path}: read the sheet {listed(known)}, and not {listed(others)}.")
    return book[known[0]]


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs record too small a range, which would cut rows off.
    return sheet.iter_rows()


def _grid(sheet: Any) -> Iterator[list[Any]]:
    return ([_value(cell) for cell in cells] for cells in _cells(sheet))


def _computed(sheet: Any, results: Any) -> Iterator[list[Any]]:
    """The grid with each formula's stored result. Results alone would show a missing one as an empty cell."""
    stored = enumerate(_cells(results))  # Parsed only as far as the last formula.
    for index, cells in enumerate(_cells(sheet)):
        if any(cell.data_type == "f" for cell in cells):
            found = next(row for place, row in stored if place == index)
            yield [_result(cell, result) for cell, result in zip(cells, found, strict=True)]
        else:
            yield [_value(cell) for cell in cells]


def _result(cell: Any, result: Any) -> Any:
    if cell.data_type == "f" and result.value is None and result.data_type == "n":
        return Unreadable("is a formula without a stored result. Save the file from Excel, or use CSV.")
    return _value(result)


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the spreadsheet error {value}. {RETYPE}")
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if cell.data_type == "d":
        return Unreadable(f"was turned into the date or time {value}. {RETYPE}")
    if value is not None and cell.data_type == "n" and cell.number_format not in ("General", "0", "@"):
        return Unreadable(f"holds the number {value}, shown in the format {cell.number_format}. {RETYPE}")
    return value
