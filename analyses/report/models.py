"""The same arm on different models."""

from collections.abc import Mapping

import pandas as pd

from analyses.competence import with_doubts
from analyses.figures import plot_rates
from analyses.report.blocks import Blocks, Picture, Table
from analyses.report.wording import Row, estimate, number, points, setting, whole, works
from analyses.results import Results, model_names

NOTE = (
    "Each model has its own vectors and its own chosen setting. "
    "Tokenizers differ, so compare perplexity as a ratio to the unsteered model's."
)


def model_blocks(runs: Mapping[str, Results]) -> Blocks:
    named = zip(runs.items(), model_names(list(runs.values())), strict=True)
    main = pd.concat(
        [with_doubts(run.trials).assign(run=label, model=model) for (label, run), model in named],
        ignore_index=True,
    )
    main = main[main["kind"] == "main"]
    main = main[main.groupby(["task", "arm"])["model"].transform("nunique") > 1]
    if main.empty:
        return
    rows = pd.concat([own for _, own in main.groupby(["task", "arm"], sort=False)])
    shown = pd.DataFrame([_cells(trial) for _, trial in rows.iterrows()])
    for task, own in rows.groupby("task", sort=False):
        figure = plot_rates(own.assign(name=own["arm"] + " · " + own["run"]), "name")
        yield Picture(f"models {task}", f"Success by model: {task}", figure, folded=len(own) > 16)
    yield Table("models", "Each arm on each model", rows, shown, NOTE, folded=len(rows) > 16)


def _cells(trial: Row) -> dict[str, str]:
    ratio = trial["perplexity"] / trial["unsteered_perplexity"]
    return {
        "Arm": f"{trial['arm']}\n{trial['run']}",
        "Works": works(trial),
        "Setting": setting(trial),
        "n": whole(trial["n"]),
        "Success (%)": estimate(trial, "success"),
        "Gain (points)": estimate(trial, "gain_unsteered", points),
        "Perplexity\ntimes unsteered": "not finite"
        if pd.isna(ratio) and trial["not_finite"]
        else number(ratio),
    }
