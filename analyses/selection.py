"""Choosing a setting on dev items: a race between the cells, then finalists against their controls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from analyses.evaluation import control_asks
from analyses.items import NEW_TOKENS, Testbed, make_testbed
from analyses.judges import JudgeLike
from analyses.measuring import Ask, Rounds, together
from analyses.race import Rule, race_order, run_race
from analyses.settings import Setting, Vectors, known_layers, steers_at, vectors_for
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.steer import Steer
from steering.vectors import Vector


@dataclass(frozen=True)
class Choice:
    """The chosen setting, and a row for every cell as docs/run-folder.md describes under Search."""

    setting: Setting
    by_positions: dict[str, Setting]
    cells: pd.DataFrame
    vectors: Vectors

    def __repr__(self) -> str:
        [row] = self.cells.query("chosen").itertuples()
        return (
            f"Layer {row.layer}, strength {row.strength:g}, positions {row.positions}, chosen among "
            f"{len(self.cells)} cells on {row.n} dev items. Test it on other items with evaluate()."
        )

    def within_budget(self, setting: Setting) -> bool:
        row = self.cells.set_index(["layer", "strength", "positions"]).loc[setting[:3]]
        return bool(row["within_budget"])

    @property
    def steer(self) -> Steer:
        if not isinstance(self.vectors, Vector):
            raise SteeringError("Each concept has its own vector here. Make each a Steer at `.setting`.")
        return Steer(self.vectors, **self.setting._asdict())


def search(
    model: Model,
    vectors: xr.Dataset,
    items: Iterable[Item],
    layers: Iterable[int] | None = None,
    strengths: Iterable[float] = (1, 2, 3, 4, 5),
    *,
    positions: str | Sequence[str] = "all",
    operator: str = "add",
    chat: bool = False,
    judge: JudgeLike | None = None,
    max_new_tokens: int = NEW_TOKENS,
    perplexity_budget: float = 1.5,
    race: bool = True,
    seed: int = 0,
) -> Choice:
    """Choose a setting on dev `items`. With `race=False` every cell sees every item."""
    bed = make_testbed(items, judge, max_new_tokens, chat)
    chosen = vectors_for(vectors, bed.items)
    cells = grid(known_layers(chosen) if layers is None else layers, strengths, positions, operator)
    choice = together(model, [selection(bed, chosen, cells, Rule(perplexity_budget, race=race, seed=seed))])[
        0
    ]
    if not choice.within_budget(choice.setting):
        raise SteeringError(
            f"No setting works: each costs over {perplexity_budget:g} times the unsteered perplexity. "
            "Try lower strengths."
        )
    return choice


def grid(
    layers: Iterable[int], strengths: Iterable[float], positions: str | Sequence[str], operator: str
) -> list[Setting]:
    """Strength 0 is the unsteered model, which is the reference and never a candidate."""
    modes, pushes = (
        [positions] if isinstance(positions, str) else positions,
        [float(s) for s in strengths if s],
    )
    cells = [
        Setting(int(layer), push, mode, operator) for layer in layers for push in pushes for mode in modes
    ]
    if not cells:
        raise SteeringError("The grid is empty. Give at least one layer, and one strength other than 0.")
    return list(dict.fromkeys(cells))


def selection(bed: Testbed, vectors: Vectors, cells: Sequence[Setting], rule: Rule) -> Rounds[Choice]:
    bed = bed.take(race_order(bed.items, rule.seed))
    rows, survivors = yield from run_race(bed, vectors, cells, rule)
    modes = list(dict.fromkeys(cell.positions for cell in cells))

    def best(candidates: Iterable[Setting], count: int, *keys: str) -> list[Setting]:
        """Within budget first, then by `keys`, then by the lowest perplexity."""

        def order(cell: Setting) -> list[float]:
            row = rows[cell]
            values = [
                row["within_budget"],
                *(row[key] * row["within_budget"] for key in keys),
                -row["perplexity_ratio"],
            ]
            return list(-np.nan_to_num(np.round(values, 9), nan=-np.inf))

        return sorted(candidates, key=order)[:count]

    def per_mode(candidates: Sequence[Setting], count: int, *keys: str) -> list[Setting]:
        return [
            c for mode in modes for c in best((c for c in candidates if c.positions == mode), count, *keys)
        ]

    if bed.judge is not None and bed.has_margins:
        # Margins only narrow the grid. The strongest cell goes along at any perplexity, as the paper's would.
        strongest = max(survivors, key=lambda cell: rows[cell]["score"])
        survivors = list(dict.fromkeys([*per_mode(survivors, rule.finalists + 1, "score"), strongest]))
        tables = yield [Ask(bed, steers_at(vectors, cell, bed.items), text=True) for cell in survivors]
        for cell, table in zip(survivors, tables, strict=True):
            rows[cell]["success"] = table["success"].mean()
    if all(np.isnan(rows[cell]["success"]) for cell in survivors):
        raise SteeringError("Every judgement on the dev items failed. Check the judge with `steer judge`.")

    finalists = per_mode(survivors, rule.finalists, "success")
    asks = {
        cell: [ask for *_, ask in control_asks(bed, steers_at(vectors, cell, bed.items), 1)]
        for cell in finalists
    }
    answers = iter((yield [ask for cell in finalists for ask in asks[cell]]))
    for cell in finalists:
        control = np.max([next(answers)["success"].mean() for _ in asks[cell]])
        rows[cell] |= {
            "finalist": True,
            "control_success": control,
            "excess": rows[cell]["success"] - control,
        }

    chosen = best(finalists, 1, "excess")[0]
    papers = max(
        survivors,
        key=lambda c: tuple(np.nan_to_num([rows[c]["success"], -rows[c]["perplexity_ratio"]], nan=-np.inf)),
    )
    table = pd.DataFrame(
        {**c._asdict(), **rows[c], "chosen": c == chosen, "paper_choice": c == papers} for c in cells
    )
    by_positions = {cell.positions: cell for cell in per_mode(finalists, 1, "excess")}
    return Choice(chosen, by_positions, table.drop(columns=["score", "excess"]), vectors)
