"""Tables as CSV and LaTeX, in which text stays text."""

import re

import pandas as pd

from analyses.report.blocks import Table

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# TeX would join two of these into a dash or a quotation mark.
LIGATURE = re.compile(r"([-',])(?=\1)")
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
        "–": r"\textendash{}",
        # xeCJK would set these as Chinese punctuation, and break no line at them.
        "“": r"\textquotedblleft{}",
        "”": r"\textquotedblright{}",
        "`": r"\textasciigrave{}",
        "\ufffd": "?",  # part of a character, which TeX's fonts would drop in silence
        "‡": r"\ddag{}",
    }
)


def as_csv(table: Table) -> str:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    data = table.data.rename(columns=_inert)
    texts = {name: column.map(_inert) for name, column in data.items() if column.dtype.kind == "O"}
    return data.assign(**texts).to_csv(index=False, lineterminator="\r\n")


def as_latex(table: Table) -> str:
    """A tabular for the booktabs and adjustbox packages, which shrinks where it would leave the page."""
    count = len(table.shown.columns)
    # In a narrower column, long words would run into the next.
    wrapped = rf"p{{{max(0.9 / count, 0.3):.2f}\linewidth}}"
    layout = wrapped * count if table.prose else "l" + "r" * (count - 1)
    header, *rows = (
        " & ".join(_latex(cell, table.prose) for cell in row) + r" \\"
        for row in [table.shown.columns, *table.shown.itertuples(index=False)]
    )
    lines = [
        f"% {_latex(f'{table.title}. {table.note}', True)}",
        r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.95\textheight}",
        rf"\begin{{tabular}}{{{layout}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{adjustbox}",
    ]
    return "\n".join(lines) + "\n"


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _latex(cell: object, prose: bool) -> str:
    text = "" if pd.isna(cell) else str(cell)
    main, _, small = (text, "", "") if prose else text.partition("\n")
    return rf"{_escaped(main)} {{\scriptsize {_escaped(small)}}}" if small else _escaped(main)


def _escaped(text: str) -> str:
    printable = "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))
    return LIGATURE.sub(r"\1{}", printable.translate(LATEX))
