"""What a steer does besides its job."""

from functools import partial

import pandas as pd

from analyses.report.blocks import Blocks, Table
from analyses.report.wording import (
    BLANK,
    Row,
    cells,
    change,
    columns_of,
    damage,
    estimate,
    number,
    percent,
    points,
    steered_figure,
    whole,
)
from analyses.results import Results

DAMAGE = (
    "Small figures are the unsteered model's, or 95% intervals. Unrelated text has the vector on at every "
    "token, whatever the setting's positions. Perplexities compare only within a language."
)
FLUENCY = " Fluency is the unsteered model's perplexity on the generated text. Loops lower it."
SPECIFICITY = (
    "The same settings on sentences whose verbs carry no guilt. A vector that is specific to guilt "
    "moves these less than it moves the guilty ones."
)


def damage_table(run: Results) -> Blocks:
    trials = run.trials[run.trials["kind"].isin(["main", "baseline"])]
    trials = trials[trials["template"] == trials["test_template"]]
    if trials.empty:
        return
    shown = cells(
        trials,
        {
            "Arm": lambda t: t["arm"],
            "Prompts\nperplexity": partial(_beside, "perplexity"),
            "Prompts\nchange in nats": lambda t: damage(t, "nats_change", change),
            "Unrelated text\nperplexity": partial(_beside, "unrelated_perplexity"),
            "Unrelated text\nchange in nats": lambda t: estimate(t, "unrelated_nats_change", change),
            "Fluency": partial(_beside, "fluency"),
            "Repetition": partial(_beside, "repetition"),
            "Drift (%)": lambda t: estimate(t, "drift"),
            "Degenerate (%)": lambda t: estimate(t, "degenerate"),
            "Not finite": lambda t: whole(t["not_finite"]) if t["not_finite"] else BLANK,
        },
    )
    paired = [
        f"{side}{name}"
        for name in ("perplexity", "unrelated_perplexity", "fluency", "repetition")
        for side in ("", "unsteered_")
    ]
    others = (
        "nats_change",
        "unrelated_nats_change",
        "drift",
        "degenerate",
        "not_finite",
        "unrelated_not_finite",
    )
    data = columns_of(trials, "trial", "arm", "test_template", "n", *paired, *others)
    yield Table("damage", "Damage", data, shown, DAMAGE + FLUENCY * ("Fluency" in shown))


def specificity_table(run: Results) -> Blocks:
    trials = run.trials[run.trials["kind"] == "specificity"]
    if trials.empty:
        return
    main = columns_of(run.trials[run.trials["kind"] == "main"], "arm", "gain_unsteered").set_index("arm")
    trials = trials.join(main.add_prefix("guilty_"), on="arm")
    shown = cells(
        trials,
        {
            "Arm": lambda t: t["arm"],
            "n": lambda t: whole(t["n"]),
            "Patient named (%)\nsteered": lambda t: estimate(t, "success", percent),
            "Patient named (%)\nunsteered": lambda t: estimate(t, "unsteered", percent),
            "Gain (points)\nnon-guilty verbs": lambda t: estimate(t, "gain_unsteered", points),
            "Gain (points)\nguilty verbs": lambda t: estimate(t, "guilty_gain_unsteered", points),
        },
    )
    data = columns_of(
        trials, "trial", "arm", "n", "success", "unsteered", "gain_unsteered", "guilty_gain_unsteered"
    )
    yield Table("specificity", "Specificity", data, shown, SPECIFICITY)


def _beside(column: str, trial: Row) -> str:
    unsteered = trial.get(f"unsteered_{column}")
    return BLANK if pd.isna(unsteered) else f"{steered_figure(trial, column)}\n{number(unsteered)}"
