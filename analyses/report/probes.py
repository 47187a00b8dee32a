"""Where vectors fire, what they promote, and how their concept enters a text."""

from collections.abc import Callable
from functools import partial

import numpy as np

from analyses.figures import plot_projections
from analyses.report.blocks import Blocks, Picture, Table
from analyses.report.wording import Row, cells, columns_of, estimate, number, whole
from analyses.results import Results

MEASURES = {
    "separation": "Separation is the chance that a held-out concept text projects higher than an unrelated "
    "one: 0.5 is none.",
    "onset": "Onset is the share of a successful text that comes before the concept: 0 is at once.",
    "abruptness": "Abruptness is the largest step's share of the move toward the concept: 1 is one jump.",
}
TOKENS = "A dot is a space or part of a character. Position 0, an attention sink, has no value."


def probe_blocks(run: Results) -> Blocks:
    arms = run.trials.set_index("trial")["arm"]
    measured = [name for name in MEASURES if name in run.trials and run.trials[name].notna().any()]
    if measured:
        trials = run.trials[run.trials["kind"] == "main"].dropna(subset=measured, how="all")
        columns: dict[str, Callable[[Row], str]] = {
            name.title(): partial(estimate, column=name, form=number) for name in measured
        }
        if "onset" in run.outcomes:
            trials = trials.assign(
                timed_texts=trials["trial"].map(run.outcomes.groupby("trial")["onset"].count())
            )
        columns["Groups\nfor separation"] = lambda trial: whole(trial.get("separation_groups"))
        columns["Texts\nfor timing"] = lambda trial: whole(trial.get("timed_texts") or np.nan)
        shown = cells(trials, {"Arm": lambda trial: trial["arm"], **columns})
        data = columns_of(trials, "trial", "arm", *measured, "separation_groups", "timed_texts")
        yield Table(
            "probes", "Separation and timing", data, shown, " ".join(MEASURES[name] for name in measured)
        )
    for index, (trial, tokens) in enumerate(run.projections.groupby("trial") if len(run.projections) else ()):
        title = f"Projection by token: {arms[trial]}"
        yield Picture(f"projections {arms[trial]}", title, plot_projections(tokens), TOKENS, index > 0)
    if len(run.promoted):
        data = run.promoted.assign(arm=run.promoted["trial"].map(arms)).sort_values("rank", kind="stable")
        listed = data.groupby(["arm", "concept"], sort=False)["token"].agg(
            lambda own: "  ".join(f"“{token}”" for token in own)
        )
        shown = listed.reset_index().set_axis(["Arm", "Concept", "Tokens, strongest first"], axis=1)
        data = data.sort_index()
        yield Table(
            "promoted", "Tokens that each vector promotes", data, shown, prose=True, folded=len(shown) > 12
        )
