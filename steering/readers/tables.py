"""The one place that turns any source into numbered rows."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from steering.errors import SteeringError
from steering.readers.arrow import choose_split, hub_records, parquet_records
from steering.readers.delimited import delimited_rows
from steering.readers.records import column_records, json_rows, record_rows
from steering.readers.rows import Row, Table, check_size, fold, is_empty, listed, log

Source = str | Path | Iterable[Any]
"""A file, a hub id, a `datasets` object, a data frame, a dict of columns, or a list of rows."""

FORMATS = ".csv, .tsv, .txt, .json, .jsonl, .parquet or .xlsx"


def read_rows(
    source: Source,
    *,
    expect: Collection[str] = (),
    sheet: str | None = None,
    subset: str | None = None,
    split: str | None = None,
) -> Table:
    """Every row of `source` that is not empty, with its number. A source without one is an error.

    `expect` holds column names that help to tell the header from what is above it, and the data's sheet
    from the others. `subset` is a hub data set's configuration. `split` chooses a data set's split, or
    else the rows that have this value in their `split` column.
    """
    name = str(source) if isinstance(source, str | Path) else "The data"
    if sheet is not None and Path(name).suffix.lower() not in (".xlsx", ".xlsm"):
        raise SteeringError(f"{name} is not an Excel workbook. Leave out --sheet.")
    if isinstance(source, str) and _is_hub_id(source):
        return collect(name, record_rows(name, hub_records(name, subset, split)))
    if subset is not None:
        raise SteeringError(f"{name} is not a data set on the hub. Leave out --subset.")
    if isinstance(source, Mapping) and any(hasattr(part, "features") for part in source.values()):
        return read_rows(choose_split(name, source, split))
    if isinstance(source, str | Path):
        table = collect(name, _file_rows(Path(source).expanduser(), sheet, expect))
    else:
        table = collect(name, record_rows(name, _records(name, source)))
    return table if split is None else _one_split(table, split)


def collect(name: str, rows: Iterable[Row]) -> Table:
    kept = []
    for row in rows:
        if not all(map(is_empty, row.values.values())):
            kept.append(row)
            check_size(name, rows=len(kept))
    if not kept:
        raise SteeringError(f"{name} has no rows of data. Add some, below the header if it has one.")
    return Table(name, kept)


def read_lines(path: Path) -> list[str]:
    # Not splitlines, which also breaks at characters that no editor shows as the end of a line.
    return _read_text(_existing(path)).removesuffix("\n").split("\n")


def _is_hub_id(source: str) -> bool:
    """Whether `source` reads as owner/name and cannot be a mistyped file: no extension, no such folder."""
    shaped = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII)
    return bool(shaped) and not re.search(r"\.[A-Za-z]\w*$", source) and not Path(source).parent.exists()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise SteeringError(f"{path} does not exist. Check the name and the folder.")
    if path.is_dir():
        raise SteeringError(f"{path} is a folder. Name a {FORMATS} file.")
    check_size(str(path), size=path.stat().st_size)
    return path


def _read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SteeringError(
            f'{path}, line {line}: the text is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error
    if text.startswith("```"):
        raise SteeringError(f"{path} is wrapped in a Markdown code fence. Delete the lines that hold ```.")
    return text


def _file_rows(path: Path, sheet: str | None, expect: Collection[str]) -> Iterator[Row]:
    name = str(path)
    match _existing(path).suffix.lower():
        case ".csv":
            return delimited_rows(name, _read_text(path), ",", expect)
        case ".tsv" | ".tab":
            return delimited_rows(name, _read_text(path), "\t", expect)
        case ".txt":
            lines = read_lines(path)
            if "\t" in lines[0].strip():  # Excel's "Text (tab delimited)"
                return delimited_rows(name, "\n".join(lines), "\t", expect)
            return record_rows(name, lines)
        case ".json" | ".jsonl" | ".ndjson":
            return json_rows(name, _read_text(path))
        case ".parquet":
            return record_rows(name, parquet_records(path))
        case ".xlsx" | ".xlsm":
            from steering.readers.excel import excel_rows

            return excel_rows(path, sheet, expect)
    raise SteeringError(f"{path} is not in a format that can be read. Save it as {FORMATS}.")


def _records(name: str, source: Any) -> Iterable[Any]:
    if not isinstance(source, Iterable):
        raise SteeringError(
            f"Cannot read a {type(source).__name__}. Pass a file, a data set or a list of rows."
        )
    if isinstance(source, Mapping):
        return column_records(name, source)
    if isinstance(source, Sized):
        check_size(name, rows=len(source))
    if hasattr(source, "iterrows") and hasattr(source, "to_json"):
        # A data frame: JSON makes its arrays lists and its missing values None.
        return json.loads(source.to_json(orient="records", double_precision=15, force_ascii=False))
    return source.with_format(None) if hasattr(source, "with_format") else source


def _one_split(table: Table, split: str) -> Table:
    column = table.require("split", hint="Leave out --split.")
    rows = [row for row in table if fold(row.text(column)) == fold(split)]
    if not rows:
        found = listed(sorted({row.text(column) for row in table}))
        raise SteeringError(
            f"{table.name} has no split named {split}. It has: {found}. Choose one with --split."
        )
    if len(rows) < len(table):
        log.warning(f"{table.name}: kept the {len(rows):,} of {len(table):,} rows whose split is {split}.")
    return Table(table.name, rows)
