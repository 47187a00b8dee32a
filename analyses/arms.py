"""Arms: vectors that each get one search on dev items, and then trials on test items."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analyses.evaluation import Evaluation, evaluation
from analyses.items import Testbed
from analyses.measuring import together
from analyses.race import Rule
from analyses.selection import Choice, selection
from analyses.settings import Setting, Vectors, steers_at
from steering.model import Model
from steering.steer import Steer

# Labels that an arm's name leaves out.
_USUAL = {
    "concept": ("none", "word senses"),
    "template": ("none",),
    "aggregator": ("none", "mean"),
    "operator": ("none", "add"),
}


@dataclass(frozen=True)
class Target:
    """Test items, and the kind of trial that they make."""

    kind: str
    language: str
    template: str
    bed: Testbed


@dataclass(frozen=True)
class Arm:
    labels: dict[str, str]
    """task, method, concept, language, template, aggregator and operator."""
    vectors: Vectors
    cells: Sequence[Setting]
    dev: Testbed
    targets: Sequence[Target]
    """The main one comes first."""
    curves: bool = False

    @property
    def name(self) -> str:
        return arm_name(self.labels)


@dataclass(eq=False)
class Trial:
    """`row` is a line of the trials table, to which later measurements add."""

    row: dict[str, Any]
    outcomes: pd.DataFrame
    bed: Testbed
    steers: Sequence[Steer] = field(default_factory=list)


def arm_name(labels: dict[str, str]) -> str:
    shown = (
        f"template {label}" if key == "template" else label
        for key, label in labels.items()
        if label not in _USUAL.get(key, ())
    )
    return " / ".join(dict.fromkeys(shown))


def run_arms(
    model: Model, arms: Sequence[Arm], rule: Rule, control_draws: int
) -> tuple[list[Trial], pd.DataFrame]:
    """Every arm's trials, and the table of their searches."""
    choices = together(model, [selection(arm.dev, arm.vectors, arm.cells, rule) for arm in arms])
    planned = [
        (arm, choice, kind, target, setting, steers_at(arm.vectors, setting, target.bed.items))
        for arm, choice in zip(arms, choices, strict=True)
        for kind, target, setting in _plan(arm, choice)
    ]
    # Controls decide whether a setting works. Trials that only describe it go without, at a third of the cost.
    tested = ("main", "positions", "transfer")
    evaluations = together(
        model,
        [
            evaluation(target.bed, steers, control_draws if kind in tested else 0, fluency=kind in tested)
            for _, _, kind, target, _, steers in planned
        ],
    )
    trials = [
        new_trial(
            arm.labels,
            kind,
            target,
            result,
            setting,
            not setting.strength or choice.within_budget(setting),
            steers,
        )
        for (arm, choice, kind, target, setting, steers), result in zip(planned, evaluations, strict=True)
    ]
    searches = [
        choice.cells.assign(arm=arm.name, **arm.labels) for arm, choice in zip(arms, choices, strict=True)
    ]
    return trials, pd.concat(searches, ignore_index=True)


def new_trial(
    labels: dict[str, str],
    kind: str,
    target: Target,
    result: Evaluation,
    setting: Setting | None = None,
    within_budget: bool = True,
    steers: Sequence[Steer] = (),
) -> Trial:
    row = {
        "kind": kind,
        "arm": arm_name(labels),
        **labels,
        "test_language": target.language,
        "test_template": target.template,
        "layer": float(setting.layer) if setting else np.nan,
        "strength": setting.strength if setting else np.nan,
        "positions": setting.positions if setting else "",
        "within_budget": within_budget,
        **result.summary,
        "works": result.works and within_budget,
    }
    return Trial(row, result.outcomes, target.bed, steers)


def _plan(arm: Arm, choice: Choice) -> list[tuple[str, Target, Setting]]:
    chosen, main = choice.setting, arm.targets[0]
    plan = [(target.kind, target, chosen) for target in arm.targets]
    plan += [("positions", main, setting) for setting in choice.by_positions.values() if setting != chosen]
    if arm.curves:
        layers, strengths = {cell.layer for cell in arm.cells}, {cell.strength for cell in arm.cells}
        plan += [("layer", main, chosen._replace(layer=layer)) for layer in sorted(layers)]
        plan += [
            ("strength", main, chosen._replace(strength=strength)) for strength in sorted({0.0, *strengths})
        ]
    return plan
