"""Tables as CSV and LaTeX, in which text stays text."""

import re

import pandas as pd

from analyses.figures.canvas import NOT_IN_XML
from analyses.report.blocks import Table

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, LaTeX would read these as that command's options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "−": "$-$",
        "→": r"$\rightarrow$",
        "†": r"\dag{}",
        "–": "--",
        "‡": r"\ddag{}",
    }
)


def as_csv(table: Table) -> str:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    data = table.data.rename(columns=_inert)
    texts = {name: column.map(_inert) for name, column in data.items() if column.dtype.kind == "O"}
    return data.assign(**texts).to_csv(index=False, lineterminator="\r\n")


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    count = len(table.shown.columns)
    layout = f"p{{{0.85 / count:.2f}\\linewidth}}" * count if table.prose else "l" + "r" * (count - 1)
    header, *rows = (
        " & ".join(_latex(cell, table.prose) for cell in row) + r" \\"
        for row in [table.shown.columns, *table.shown.itertuples(index=False)]
    )
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([f"% {_latex(f'{table.title}. {table.note}', True)}", *lines, r"\end{tabular}", ""])


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _latex(cell: object, prose: bool) -> str:
    text = "" if pd.isna(cell) else str(cell)
    main, _, small = (text, "", "") if prose else text.partition("\n")
    main, small = (NOT_IN_XML.sub("?", " ".join(part.split())).translate(LATEX) for part in (main, small))
    return rf"{main} {{\scriptsize {small}}}" if small else main
