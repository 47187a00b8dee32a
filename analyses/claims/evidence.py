"""One model's runs as two tables, in which each arm counts once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analyses.results import Results
from steering.tasks.splits import TASKS

ELICITED = ("winograd", "hangman")
CELL = ["task", "method", "concept", "language", "template", "test_language", "test_template"]
ALIKE = ["task", "test_template", "aggregator", "operator", "measure", "judge"]
"""Two trials are compared only where they agree on these."""
SEPARATION = ["separation", "separation_low", "separation_high"]
_LABELS = list(dict.fromkeys(["run", "trial", "kind", *CELL, *ALIKE, "informative"]))
_MEASURES = ["success", "nats", "onset", "abruptness"]


@dataclass(frozen=True)
class Evidence:
    trials: pd.DataFrame
    """The built-in tasks' trials, the preferred copy of an arm first."""
    outcomes: pd.DataFrame
    """Their steered outcomes, with `unsteered_nats`, `gain` and `nats_change` against the unsteered model."""

    def english(self) -> pd.DataFrame:
        """The English `main` trials, which are what the paper's tables report."""
        return self.trials.query("kind == 'main' and language == 'en'").drop_duplicates(CELL)

    def matrix(self, kind: str) -> pd.DataFrame:
        """The trials of `kind`, with a diagonal of `main` trials from the runs that have them."""
        wanted = self.trials["kind"] == kind
        beside = wanted.groupby([self.trials["run"], self.trials["task"]]).transform("any")
        return self.trials[wanted | (beside & (self.trials["kind"] == "main"))].drop_duplicates(CELL)

    def items(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The outcomes of `trials`, each with its trial's labels."""
        return trials[_LABELS].merge(self.outcomes, on=["run", "trial"])


def gather(runs: Sequence[Results]) -> Evidence:
    columns = [*_LABELS, "n", *SEPARATION, "separation_groups"]
    trials = pd.concat(
        [run.trials.assign(run=number).reindex(columns=columns) for number, run in enumerate(runs)],
        ignore_index=True,
    )
    trials = trials[trials["task"].isin(TASKS) & trials["kind"].isin(["main", "template", "transfer"])]
    # Runs are ranked whole, so that the two sides of a comparison come from one run wherever they can.
    by_run = trials.groupby(["run", "task"])
    ranked = trials.assign(
        unusual=(trials["aggregator"] != "mean").astype(int) + (trials["operator"] != "add"),
        methods=-by_run["method"].transform("nunique"),
        items=-by_run["n"].transform("max"),
    ).sort_values(["unusual", "methods", "items", "run", "trial"])
    outcomes = pd.concat([_steered(run).assign(run=number) for number, run in enumerate(runs)])
    return Evidence(ranked[columns], outcomes)


def _steered(run: Results) -> pd.DataFrame:
    table = run.outcomes.reindex(columns=["trial", "condition", "item", "group", "prompt", *_MEASURES])
    table[_MEASURES] = table[_MEASURES].astype(float).replace([np.inf, -np.inf], np.nan)
    unsteered = table.loc[table["condition"] == "unsteered", ["trial", "item", "success", "nats"]]
    both = table[table["condition"] == "steered"].merge(
        unsteered.rename(columns={"success": "unsteered", "nats": "unsteered_nats"}),
        on=["trial", "item"],
        how="left",
    )
    return both.assign(
        gain=both["success"] - both["unsteered"], nats_change=both["nats"] - both["unsteered_nats"]
    )
