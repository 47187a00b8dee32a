"""MATH and MT-Bench as table cells."""

import pandas as pd

from analyses import statistics
from analyses.report.wording import BLANK, Row, estimate, number, percent

TITLES = {"math": ("MATH", "accuracy (%)", percent), "mt-bench": ("MT-Bench", "score", number)}
COLUMNS = [
    "setting",
    "benchmark",
    "score",
    "score_low",
    "score_high",
    "n",
    "overflowed",
    "failed",
    "perplexity",
]


def benchmark_scores(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting and benchmark. An overflow has the lowest score, and a failed grading none."""
    rows = []
    for (setting, benchmark), own in answers.groupby(["setting", "benchmark"]) if len(answers) else ():
        average = statistics.rate if benchmark == "math" else statistics.mean
        score = average(own["score"], own["question"])
        lost = ((own["status"] == status).sum() for status in ("not finite", "judge failed"))
        perplexity = statistics.pooled_perplexity(own["nats"], own["tokens"])
        rows.append((str(setting), benchmark, *score, *lost, perplexity))
    return pd.DataFrame(rows, columns=COLUMNS)


def benchmark_cells(scores: pd.DataFrame) -> dict[str, str]:
    """One setting's rows of `benchmark_scores`."""
    found: dict[str, str] = {}
    for benchmark, (title, measure, _) in TITLES.items():
        own = scores[scores["benchmark"] == benchmark]
        score, perplexity = _pair(own.iloc[0]) if len(own) else ("not run", BLANK)
        found |= {f"{title}\n{measure}": score, f"{title}\nPPL": perplexity}
    return found


def _pair(row: Row) -> tuple[str, str]:
    value, _, spread = estimate(row, "score", TITLES[row["benchmark"]][2]).partition("\n")
    lost = "".join(f", {row[name]} {name}" for name in ("overflowed", "failed") if row[name])
    score = f"{value}\n{spread} n={row['n']}{lost}" if row["n"] else f"not judged\n{lost[2:]}".strip()
    return score, "not finite" if pd.isna(row["perplexity"]) else number(row["perplexity"])
