"""The same arm on different models."""

from collections.abc import Mapping

import pandas as pd

from analyses.figures import plot_rates
from analyses.report.blocks import Blocks, Picture, Table
from analyses.report.wording import Row, interval, number, percent, points, setting
from analyses.results import Results

NOTE = (
    "Each model has its own vectors and its own chosen setting. "
    "Tokenizers differ, so compare perplexity as a ratio to the unsteered model's."
)


def model_blocks(runs: Mapping[str, Results]) -> Blocks:
    main = pd.concat(
        [run.trials.assign(run=label, model=run.facts["model"]) for label, run in runs.items()],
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
    return {
        "Arm": f"{trial['arm']}\n{trial['run']}",
        "Works": ("yes" if trial["works"] else "no") + "\nuninformative" * (not trial["informative"]),
        "Setting": setting(trial),
        "n": f"{trial['n']:.0f}",
        "Success (%)": f"{percent(trial['success'])}\n{interval(trial, 'success')}",
        "Gain (points)": f"{points(trial['gain_unsteered'])}\n{interval(trial, 'gain_unsteered', points)}",
        "Perplexity\ntimes unsteered": number(trial["perplexity"] / trial["unsteered_perplexity"]),
    }
