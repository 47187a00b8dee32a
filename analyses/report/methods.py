"""Methods against baselines, laid out as the paper's Tables 1 to 4."""

from typing import Any

import numpy as np
import pandas as pd

from analyses.competence import MARKS, with_doubts
from analyses.report.benchmarks import benchmark_cells, benchmark_scores
from analyses.report.blocks import Blocks, Table
from analyses.report.wording import BLANK, columns_of, estimate, steered_figure
from analyses.results import Results
from steering.tasks.splits import TASKS

BASELINES = ("fine-tuning", "prompting")
NOTE = (
    "Rows are where a vector came from, and columns what it was tested on. PPL is perplexity on the prompts. "
    "† The unsteered model cannot do these items, so the cell is uninformative. "
    "? Too few groups to show that it can. "
    "‡ Over the perplexity budget on dev. MATH and MT-Bench have the vector on at every token; "
    "where each noun has its own vector, the first noun's. Prompting's PPL is after its instruction."
)


def method_tables(run: Results) -> Blocks:
    trials = with_doubts(run.trials)[run.trials["kind"].isin(["main", "template", "baseline"])]
    scores = benchmark_scores(run.benchmarks)
    trials = trials[(trials["kind"] == "baseline") | (trials["language"] == trials["test_language"])]
    for (task, language), rows in trials.groupby(["task", "test_language"], sort=False):
        measured = scores["setting"].isin(rows["trial"].astype(str)).any()
        built_in = task in TASKS
        # Otherwise this would only repeat the table of results.
        if measured or (rows["kind"] != "main").any() or (built_in and len(rows) > 1):
            yield _table(f"{task}, {language}", rows, scores, built_in)


def _table(name: str, trials: pd.DataFrame, scores: pd.DataFrame, built_in: bool) -> Table:
    templates = sorted(trials["test_template"].unique())
    # Unsteered figures are stored with each trial. The fullest one speaks for its test set.
    fullest = trials.sort_values("n", ascending=False, kind="stable").drop_duplicates("test_template")
    unsteered = fullest.assign(
        **{f"success{end}": fullest[f"unsteered{end}"] for end in ("", "_low", "_high")},
        perplexity=fullest["unsteered_perplexity"],
        **{"kind": "unsteered", "arm": "No steering", "method": "unsteered", "trial": "unsteered"},
        **{"template": "none", "layer": np.nan, "strength": np.nan, "positions": ""},
    )
    groups = [("No steering", unsteered)]
    for method in dict.fromkeys([*BASELINES, *trials["method"]]):
        own = trials[trials["method"] == method].sort_values(["concept", "template"], kind="stable")
        groups += list(own.groupby("arm", sort=False)) or [(method, own)] * built_in
    shown, data = [], []
    for arm, rows in groups:
        own = scores[scores["setting"].isin(rows["trial"].astype(str))]
        benchmarks = benchmark_cells(own) if built_in or len(scores) else {}
        shown.append({"Steering": arm, **_cells(rows, templates, trials["measure"].iloc[0]), **benchmarks})
        figures = {
            f"{row['benchmark']}_{column}": row[column]
            for _, row in own.iterrows()
            for column in own.columns.drop(["setting", "benchmark"])
        }
        labels = ("trial", "arm", "method", "template", "test_template", "layer", "strength", "positions")
        data.append(
            columns_of(rows, *labels, "n", "success", "perplexity", "informative", "doubt").assign(**figures)
        )
    table = pd.concat([part for part in data if len(part)], ignore_index=True)
    return Table(f"methods {name}", f"Methods and baselines: {name}", table, pd.DataFrame(shown), NOTE)


def _cells(rows: pd.DataFrame, templates: list[str], measure: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for template in templates:
        prefix = "" if template == "none" else f"Template {template}\n"
        matching = rows[rows["test_template"] == template]
        success, perplexity = _pair(matching.iloc[0]) if len(matching) else ("not run", BLANK)
        found |= {f"{prefix}{measure} (%)": success, f"{prefix}PPL": perplexity}
    return found


def _pair(trial: Any) -> tuple[str, str]:
    value, _, spread = estimate(trial, "success").partition("\n")
    over_budget = trial["kind"] in ("main", "template") and not trial["within_budget"]
    marked = " ".join(filter(None, [value, MARKS.get(trial["doubt"]), "‡" * over_budget]))
    success = f"{marked}\n{spread} n={trial['n']:.0f}" if trial["n"] else "not judged"
    return success, steered_figure(trial, "perplexity")
