"""The parts that a report is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass
class Table:
    name: str
    """Its files' name."""
    title: str
    data: pd.DataFrame
    """Unrounded, for CSV."""
    shown: pd.DataFrame
    """As text, for HTML and LaTeX. A cell's second line, such as an interval, is set small."""
    note: str = ""
    prose: bool = False
    """The cells hold running text, so they wrap and have no small line."""
    folded: bool = False


@dataclass
class Picture:
    name: str
    title: str
    figure: Figure
    note: str = ""
    folded: bool = False


Block = Table | Picture
Blocks = Iterator[Block]


def in_batches(table: pd.DataFrame, column: str, size: int = 7) -> Iterator[pd.DataFrame]:
    """The rows of a few values of `column` at a time, since a figure has only so many distinct colours."""
    names = list(table[column].unique())
    for start in range(0, len(names), size):
        yield table[table[column].isin(names[start : start + size])]
