"""The spreadsheet round trip. Only `id` and `rating` are read back."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from analyses.judges.base import Verdict
from analyses.ratings.cards import QUESTION, Card, Choice
from steering.atomic import replacing
from steering.errors import SteeringError
from steering.readers.rows import fold, listed
from steering.readers.tables import read_rows

WIDTHS = {"id": 20, "prompt": 45, "text": 55, "option A": 30, "option B": 30, "rating": 10}
CHOICES: dict[str, Choice] = {"a": "a", "b": "b", "u": "unclear", "unclear": "unclear"}
# What a workbook cannot hold, or would not show.
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")
WORKBOOK_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


class Filled(NamedTuple):
    verdicts: dict[Card, Verdict]
    blank: int
    unknown: list[int]
    """The numbers of rated rows whose text is not in the run."""


def write_sheet(path: Path, cards: Sequence[Card]) -> None:
    rows = [list(WIDTHS)]
    rows += [[card.key, *map(_quoted, (card.prompt, card.text, *card.options)), ""] for card in cards]
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise SteeringError(f"{path} would hold a spreadsheet. End its name with .xlsx or .csv.")
    with replacing(path) as scratch:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(scratch, rows)
        else:
            # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
            with scratch.open("w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows(rows)


def read_sheet(path: Path, cards: Sequence[Card], sheet: str | None = None) -> Filled:
    table = read_rows(path, expect=WIDTHS, sheet=sheet)
    hint = "Keep the header that --export wrote."
    id_column, rating_column = table.require("id", hint=hint), table.require("rating", hint=hint)
    known = {card.key: card for card in cards}
    verdicts: dict[Card, Verdict] = {}
    blank, unknown = 0, []
    for row in table:
        typed = row.optional_text(rating_column)
        if typed is None:
            blank += 1
        elif fold(typed) not in CHOICES:
            raise row.error(f"the rating is {listed([typed])}. Write A, B or unclear, or leave it empty.")
        elif (card := known.get(fold(row.text(id_column)))) is None:
            unknown.append(row.number)
        else:
            verdict = card.verdict(CHOICES[fold(typed)])
            if verdicts.setdefault(card, verdict) != verdict:
                raise row.error(f"an earlier row rates {card.key} differently. Keep one of them.")
    if unknown and not verdicts:
        raise SteeringError(
            f"No rated text of {path} is in this run. Name the run that it was exported from."
        )
    if not verdicts:
        raise SteeringError(f"{path} has no ratings. Write A, B or unclear under rating, and save it.")
    return Filled(verdicts, blank, unknown)


def _quoted(text: str) -> str:
    """In quotation marks, no text becomes a formula, a number or a date, however the file is saved."""
    return "“" + UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text) + "”"


def _write_workbook(path: Path, rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "ratings", "A2"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            sheet.cell(number, column, WORKBOOK_ESCAPE.sub("_x005F_", text) or None).alignment = wrapped
    for letter, width in zip("ABCDEF", WIDTHS.values(), strict=True):
        sheet.column_dimensions[letter].width = width
    menu = DataValidation(
        type="list", formula1='"A,B,unclear"', allow_blank=True, showInputMessage=True, prompt=QUESTION
    )
    menu.add(f"F2:F{len(rows)}")
    sheet.add_data_validation(menu)
    book.save(path)
