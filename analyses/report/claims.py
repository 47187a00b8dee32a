"""The paper's findings, as they came out here."""

from collections.abc import Mapping

import pandas as pd

from analyses.claims import claims_table
from analyses.report.blocks import Blocks, Table
from analyses.report.wording import BLANK, Row, cells, change, counted
from analyses.results import Results

NOTE = (
    "An effect is positive where the paper is right, and has its 95% interval. Rates run from 0 to 1. "
    "The last column holds the paper's evidence, not ours."
)


def claim_tables(runs: Mapping[str, Results]) -> Blocks:
    claims = claims_table(list(runs.values()))
    for model, rows in claims.groupby("model", sort=False):
        # A user's own study tests none of the findings.
        if rows["effect"].isna().all():
            continue
        shown = cells(
            rows.assign(first=~rows["claim"].duplicated()),
            {
                "Finding": lambda row: f"{row['claim']}. {row['finding']}" * row["first"],
                "Overall": lambda row: row["overall"] * row["first"],
                "Test": lambda row: row["test"],
                "Effect": _effect,
                "Verdict": lambda row: row["verdict"],
                "In the paper": lambda row: row["paper"],
            },
        )
        yield Table(f"claims {model}", f"The paper's findings on {model}", rows, shown, NOTE, prose=True)


def _effect(row: Row) -> str:
    if pd.isna(row["effect"]):
        return BLANK
    spread = "" if pd.isna(row["low"]) else f" [{change(row['low'])}, {change(row['high'])}]"
    return f"{change(row['effect'])}{spread}\n{row['unit']}, {counted(row['n'], 'group')}"
