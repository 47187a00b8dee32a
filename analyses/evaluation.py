"""Testing one setting against the unsteered model and its controls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from analyses.items import NEW_TOKENS, Testbed, group_of, make_testbed, prompt_text
from analyses.judges import JudgeLike
from analyses.measuring import Ask, Rounds, together
from analyses.summaries import summarize
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.steer import CONTROLS, Steer
from steering.vectors import DRAWS


@dataclass(frozen=True)
class Evaluation:
    """`summary` has the trial columns of docs/run-folder.md, and `outcomes` a row for each condition and item."""

    summary: dict[str, Any]
    outcomes: pd.DataFrame

    def __getitem__(self, name: str) -> Any:
        return self.summary[name]

    @property
    def works(self) -> bool:
        return bool(self.summary["works"])

    def __repr__(self) -> str:
        rates = [
            f"{name} {self[name]:.0%} ({self[f'{name}_low']:.0%} to {self[f'{name}_high']:.0%})"
            for name in ("success", "unsteered", *CONTROLS)
            if not np.isnan(self[name])
        ]
        losses = {"Failed judgements": self["missing"], "Non-finite results": self["not_finite"]}
        return (
            f"{'Works' if self.works else 'Does not work'}. {self['measure']}, n = {self['n']}: {', '.join(rates)}."
            + "".join(f" {name}: {count}." for name, count in losses.items() if count)
        )


def evaluate(
    model: Model,
    steer: Steer,
    items: Iterable[Item],
    *,
    judge: JudgeLike | None = None,
    chat: bool = False,
    max_new_tokens: int = NEW_TOKENS,
    control_draws: int = DRAWS,
) -> Evaluation:
    """Success with 95% intervals, beside the unsteered model and both controls. Use items that chose nothing."""
    if not isinstance(steer, Steer) or not 0 <= control_draws <= DRAWS:
        raise SteeringError(f"evaluate takes a Steer, and control_draws from 0 to {DRAWS}.")
    bed = make_testbed(items, judge, max_new_tokens, chat)
    return together(model, [evaluation(bed, [steer] * len(bed.items), control_draws)])[0]


def evaluation(
    bed: Testbed, steers: Sequence[Steer], control_draws: int, fluency: bool = True
) -> Rounds[Evaluation]:
    controls = control_asks(bed, steers, control_draws)
    steered = full_ask(bed, steers, fluency)
    tables = yield [steered, replace(steered, steers=[None] * len(steers)), *(ask for _, _, ask in controls)]
    conditions = [("steered", -1), ("unsteered", -1), *((kind, draws) for kind, draws, _ in controls)]
    return assemble(bed, conditions, tables)


def full_ask(bed: Testbed, steers: Sequence[Steer | None], fluency: bool) -> Ask:
    judged = bed.judge is not None
    return Ask(bed, steers, margin=bed.has_margins, perplexity=True, text=judged, fluency=judged and fluency)


def control_asks(bed: Testbed, steers: Sequence[Steer], passes: int) -> list[tuple[str, list[int], Ask]]:
    """Each control's kind, its draw for each item, and its ask.

    The draws rotate over the items. Five passes give every item every draw; fewer still use all five.
    """
    distinct = set(steers)
    asks = []
    for kind in (kind for kind in CONTROLS if all(kind in steer.controls for steer in distinct)):
        controls = {(steer, draw): steer.control(kind, draw) for steer in distinct for draw in range(DRAWS)}
        for turn in range(passes):
            draws = [(index + turn) % DRAWS for index in range(len(steers))]
            chosen = [controls[pair] for pair in zip(steers, draws, strict=True)]
            asks.append((kind, draws, Ask(bed, chosen, margin=bed.judge is None, text=bed.judge is not None)))
    return asks


def assemble(
    bed: Testbed, conditions: Sequence[tuple[str, Any]], tables: Sequence[pd.DataFrame]
) -> Evaluation:
    """An evaluation from one measured table for each (condition, draws)."""
    fields = ("concept", "language", "target", "other", "target_description", "other_description")
    described = pd.DataFrame(
        {
            "item": index,
            "group": group_of(item),
            "prompt": prompt_text(item),
            **{f: getattr(item, f) for f in fields},
        }
        for index, item in enumerate(bed.items)
    )
    outcomes = pd.concat(
        [
            pd.concat([described, table], axis=1).assign(condition=condition, draw=draws)
            for (condition, draws), table in zip(conditions, tables, strict=True)
        ],
        ignore_index=True,
    )
    return Evaluation(summarize(bed, outcomes), outcomes)
