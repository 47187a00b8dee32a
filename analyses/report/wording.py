"""Numbers and labels as the report writes them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

BLANK = "–"
TEST_SET = ["task", "test_language", "test_template"]
Row = Any
"""A row of a table: a Series or a dict."""


def percent(value: float) -> str:
    return BLANK if pd.isna(value) else _short(100 * value, "")


def points(value: float) -> str:
    return BLANK if pd.isna(value) else _short(100 * value, "+")


def number(value: float, sign: str = "") -> str:
    if pd.isna(value):
        return BLANK
    if np.isinf(value):
        return "not finite"
    digits = ".2f" if abs(value) < 1000 and not 0 < abs(value) < 0.005 else ".3g" if abs(value) > 1 else ".1g"
    return _minus(f"{value:{sign}{digits}}")


def change(value: float) -> str:
    return number(value, "+")


def whole(value: float) -> str:
    return BLANK if pd.isna(value) else f"{value:.0f}"


def interval(row: Row, column: str, form: Callable[[float], str] = percent) -> str:
    low, high = row.get(f"{column}_low", np.nan), row.get(f"{column}_high", np.nan)
    return "" if pd.isna(low) else f"[{form(low)}, {form(high)}]"


def estimate(row: Row, column: str, form: Callable[[float], str] = percent) -> str:
    """A cell: the value, and its interval on a second line."""
    return f"{form(row.get(column, np.nan))}\n{interval(row, column, form)}".strip()


def damage(row: Row, column: str, form: Callable[[float], str] = percent) -> str:
    """`estimate` for a measure that every trial has, unless an overflow left it without an average."""
    return "not finite" if pd.isna(row[column]) and row.get("not_finite", 0) else estimate(row, column, form)


def steered_figure(trial: Row, column: str) -> str:
    """A perplexity that only the unsteered model has was lost to an overflow. Fluency also needs a text."""
    lost = pd.isna(trial[column]) and pd.notna(trial[f"unsteered_{column}"])
    overflowed = lost and (column.endswith("perplexity") or trial["not_finite"] > 0)
    return "not finite" if overflowed else number(trial[column])


def setting(trial: Row) -> str:
    if pd.isna(trial["layer"]):
        return BLANK
    return (
        f"layer {trial['layer']:g}, strength {_minus(format(trial['strength'], 'g'))}, {trial['positions']}"
    )


def works(row: Row) -> str:
    return f"{'yes' if row['works'] else 'no'}\n{row['doubt']}".strip()


def counted(count: float, noun: str) -> str:
    return f"{count:.0f} {noun}{'' if count == 1 else 's'}"


def test_sets(trials: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The trials that share test items, and those items' name."""
    for (task, language, template), rows in trials.groupby(TEST_SET, sort=False):
        yield f"{task}, {language}" + f", template {template}" * (template != "none"), rows


def columns_of(trials: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The named columns that exist, each with its interval."""
    wanted = (f"{name}{end}" for name in names for end in ("", "_low", "_high"))
    return trials[[name for name in wanted if name in trials]]


def cells(table: pd.DataFrame, columns: dict[str, Callable[[Row], str]]) -> pd.DataFrame:
    """A table as text. Columns that hold nothing are left out."""
    rows = [{title: cell(row) for title, cell in columns.items()} for _, row in table.iterrows()]
    shown = pd.DataFrame(rows, columns=list(columns))
    return shown.loc[:, ~shown.isin([BLANK, ""]).all()]


def _short(value: float, sign: str) -> str:
    """Whole numbers, except where rounding would claim exactly none or all."""
    gap = min(abs(abs(value) - end) for end in (0, 100))
    decimals = int(-np.floor(np.log10(round(gap, 9)))) if 1e-6 < gap <= 0.5 else 0
    return "0" if abs(value) <= 1e-6 else _minus(f"{value:{sign}.{decimals}f}")


def _minus(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
