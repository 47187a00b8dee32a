"""The race: every cell meets a few items, and the better ones meet more."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from analyses.items import Testbed, group_of
from analyses.measuring import Ask, Rounds
from analyses.settings import Setting, Vectors, steers_at
from analyses.statistics import pooled_perplexity
from steering.items import Item

# A few items give only a rough perplexity, so the race forgives a cell that is this far over budget.
EARLY_SLACK = 1.15
LARGE_GRID = 128


@dataclass(frozen=True)
class Rule:
    perplexity_budget: float = 1.5
    finalists: int = 3
    race: bool = True
    seed: int = 0


def round_sizes(items: int, cells: int, race: bool) -> list[int]:
    """The items seen by the end of each round. They double while the cells halve."""
    # A large grid needs one more halving to come down to its finalists, so it starts a round earlier.
    first = max(3, items // 32) if cells >= LARGE_GRID else max(4, items // 16)
    sizes = [first if race else items]
    while sizes[-1] * 3 <= items:
        sizes.append(sizes[-1] * 2)
    return sorted({min(size, items) for size in [*sizes, items]})


def run_race(
    bed: Testbed, vectors: Vectors, cells: Sequence[Setting], rule: Rule
) -> Rounds[tuple[dict[Setting, dict[str, Any]], list[Setting]]]:
    """Each cell's figures on the items that it saw, and the cells that saw them all."""
    seen: dict[Setting | None, list[pd.DataFrame]] = {}
    rows: dict[Setting, dict[str, Any]] = {}
    survivors, done = list(cells), 0
    for size in round_sizes(len(bed.items), len(cells), rule.race):
        if done:
            survivors = _survivors(survivors, rows, rule)
        part = bed.take(range(done, size))
        ask = Ask(part, [None] * len(part.items), margin=bed.has_margins, perplexity=True)
        steered = [
            replace(ask, steers=steers_at(vectors, cell, part.items), text=not bed.has_margins)
            for cell in survivors
        ]
        for cell, table in zip([None, *survivors], (yield [ask, *steered]), strict=True):
            seen.setdefault(cell, []).append(table)
        unsteered = pd.concat(seen[None])
        baseline = pooled_perplexity(unsteered["nats"], unsteered["tokens"])
        rows |= {
            cell: _figures(pd.concat(seen[cell]), baseline, rule, size == len(bed.items))
            for cell in survivors
        }
        done = size
    return rows, survivors


def _figures(table: pd.DataFrame, baseline: float, rule: Rule, complete: bool) -> dict[str, Any]:
    margins, finite = table["margin"].to_numpy(), table["finite"].all()
    # Prompts of one token have no perplexity to raise.
    ratio = pooled_perplexity(table["nats"], table["tokens"]) / baseline if table["tokens"].sum() else 1.0
    scored = not np.isnan(margins).all()
    preference, success = (margins > 0).mean() if scored else np.nan, table["success"].mean()
    # On a few items preference alone ties and jumps, so a smooth version of it counts as much.
    score = preference + expit(margins).mean() if scored else success
    return {
        "n": len(table),
        "margin": margins.mean(),
        "preference": preference,
        "perplexity_ratio": ratio,
        "within_budget": bool(finite and ratio <= rule.perplexity_budget),
        "success": success if complete else np.nan,
        "finalist": False,
        "control_success": np.nan,
        "score": score if finite and not np.isnan(score) else -1.0,
        "excess": np.nan,
    }


def _survivors(cells: Sequence[Setting], rows: dict[Setting, dict[str, Any]], rule: Rule) -> list[Setting]:
    """The better half of each positions mode, with the strongest cell and the gentlest in case none fits."""

    def order(cell: Setting) -> tuple[float, float]:
        ratio = np.nan_to_num(rows[cell]["perplexity_ratio"], nan=np.inf)
        return max(ratio, rule.perplexity_budget * EARLY_SLACK), -rows[cell]["score"]

    kept = {max(cells, key=lambda cell: rows[cell]["score"])}
    for mode in {cell.positions for cell in cells}:
        ranked = sorted((cell for cell in cells if cell.positions == mode), key=order)
        kept.update(ranked[: max(rule.finalists + 1, len(ranked) // 2)])
        if not any(rows[cell]["within_budget"] for cell in kept if cell.positions == mode):
            kept.add(min(ranked, key=lambda cell: np.nan_to_num(rows[cell]["perplexity_ratio"], nan=np.inf)))
    return [cell for cell in cells if cell in kept]


def race_order(items: Sequence[Item], seed: int) -> list[int]:
    """A seeded order that takes one item from each group in turn, so that early rounds see variety."""
    taken: Counter[str] = Counter()
    turns = {}
    for index in np.random.default_rng(seed).permutation(len(items)).tolist():
        taken[group_of(items[index])] += 1
        turns[index] = taken[group_of(items[index])]
    return sorted(turns, key=turns.__getitem__)
