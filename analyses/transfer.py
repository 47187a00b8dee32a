"""Source language by target language: what a vector from one does to items in another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from analyses.arms import Arm, Target, run_arms
from analyses.items import NEW_TOKENS, make_testbed, split_items
from analyses.judges import JudgeLike
from analyses.race import Rule
from analyses.selection import grid
from analyses.settings import known_layers, vectors_for
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.steer import unit
from steering.vectors import DRAWS, Vector, select

INTERVALS = ("success", "unsteered", "gain_unsteered", "competence", "nats_change", "drift")
COLUMNS = (
    *(f"{name}{end}" for name in INTERVALS for end in ("", "_low", "_high")),
    *("informative", "works", "n", "missing", "not_finite"),
    *("layer", "strength", "perplexity", "unsteered_perplexity"),
)


def transfer_matrix(
    model: Model,
    vectors: xr.Dataset,
    items: Iterable[Item] | Mapping[str, Iterable[Item]],
    layers: Iterable[int] | None = None,
    strengths: Iterable[float] = (1, 2, 3, 4, 5),
    *,
    positions: str | Sequence[str] = "all",
    operator: str = "add",
    chat: bool = False,
    judge: JudgeLike | None = None,
    max_new_tokens: int = NEW_TOKENS,
    perplexity_budget: float = 1.5,
    control_draws: int = DRAWS,
    seed: int = 0,
) -> xr.Dataset:
    """Each vector on every language's test items, at the setting chosen on its own language's dev items.

    `items` carry their `language`, or come as a mapping from it. Dims are (method, source, target).
    """
    if isinstance(items, Mapping):
        items = [replace(item, language=name) for name, listed in items.items() for item in listed]
    bed = make_testbed(items, judge, max_new_tokens, chat)
    if not all(item.language for item in bed.items):
        raise SteeringError("A transfer matrix needs each item's language. Set Item.language.")
    languages = list(dict.fromkeys(str(item.language) for item in bed.items))
    dev, test = (
        {name: bed.with_items([item for item in split if item.language == name]) for name in languages}
        for split in split_items(bed.items, seed)
    )
    if lacking := [name for name in languages if not dev[name].items or not test[name].items]:
        raise SteeringError(
            f"The {lacking[0]} items are all dev or all test. Give more, or mark their splits."
        )

    layers, strengths, arms = None if layers is None else list(layers), list(strengths), []
    for method in map(str, np.atleast_1d(vectors["method"])):
        for source in map(str, np.atleast_1d(vectors["language"])):
            own = select(vectors, method=method, language=source)
            if own["direction"].isnull().all():
                continue
            if source not in languages:
                raise SteeringError(
                    f"There are no {source} items to choose that vector's setting on. Add some."
                )
            chosen = vectors_for(own, bed.items)
            labels = {
                "task": "transfer",
                "method": method,
                "concept": "none",
                "language": source,
                "template": "none",
            }
            targets = [
                Target("main" if name == source else "transfer", name, "none", test[name])
                for name in dict.fromkeys([source, *languages])
            ]
            cells = grid(known_layers(chosen) if layers is None else layers, strengths, positions, operator)
            arms.append(Arm(labels, chosen, cells, dev[source], targets))
    trials, _ = run_arms(model, arms, Rule(perplexity_budget, seed=seed), control_draws)
    return matrix_of(arms, pd.DataFrame(trial.row for trial in trials))


def matrix_of(arms: Sequence[Arm], trials: pd.DataFrame) -> xr.Dataset:
    """The matrix of some arms of one task, from their main and transfer trials."""
    names = {arm.name: _method_name(arm, arms) for arm in arms}
    rows = trials[trials["arm"].isin(names) & trials["kind"].isin(["main", "transfer"])]
    rows = rows.assign(method=rows["arm"].map(names), source=rows["language"], target=rows["test_language"])
    languages = list(dict.fromkeys([*rows["source"], *rows["target"]]))
    sources = [language for language in languages if language in set(rows["source"])]
    matrix = rows.set_index(["method", "source", "target"])[list(COLUMNS)].astype(float).to_xarray()
    matrix = matrix.reindex(
        {"method": list(dict.fromkeys(names.values())), "source": sources, "target": languages}
    )

    gains = matrix["gain_unsteered"]
    own = xr.DataArray(
        np.diagonal(gains.reindex(source=languages).values, axis1=1, axis2=2), dims=("method", "target")
    )
    by_label = {(names[arm.name], arm.labels["language"]): arm for arm in arms}
    layers = known_layers(arms[0].vectors)
    cosines = [
        [[_cosines(by_label.get((m, s)), by_label.get((m, t)), layers) for t in languages] for s in sources]
        for m in matrix["method"].values
    ]
    matrix = matrix.assign(
        informative=matrix["informative"] == 1,
        works=matrix["works"] == 1,
        perplexity_change=matrix["perplexity"] - matrix["unsteered_perplexity"],
        relative=gains / own.where(own > 0),
        cosine=(("method", "source", "target", "vector_layer"), cosines),
    )
    return matrix.assign_coords(vector_layer=layers).assign_attrs(task=arms[0].labels["task"])


def _method_name(arm: Arm, arms: Sequence[Arm]) -> str:
    """The method, with whatever else tells this arm from the method's others in its language."""
    kin = [other.labels for other in arms if other.labels["method"] == arm.labels["method"]]
    varied = [
        v for key, v in arm.labels.items() if key != "language" and any(labels[key] != v for labels in kin)
    ]
    return arm.labels["method"] + (f" ({', '.join(varied)})" if varied else "")


def _cosines(first: Arm | None, second: Arm | None, layers: list[int]) -> list[float]:
    """By layer, averaged over the concepts that both arms have."""
    if first is None or second is None:
        return [np.nan] * len(layers)
    a, b = ({"": arm.vectors} if isinstance(arm.vectors, Vector) else arm.vectors for arm in (first, second))
    return [
        float(np.mean([unit(a[c].directions[layer]) @ unit(b[c].directions[layer]) for c in a if c in b]))
        for layer in layers
    ]
