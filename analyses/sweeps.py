"""The full grid of layers and strengths."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from analyses.items import NEW_TOKENS, Testbed, checked_items, group_of, make_testbed, prompt_text
from analyses.judges import JudgeLike
from analyses.measuring import Ask, measure
from analyses.settings import Setting, known_layers, steers_at, vectors_for
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model

SCORED = ("margin", "preference", "perplexity")
GENERATED = ("text", "repetition", "drift", "fluency")
MEASURES = (*SCORED, "success", *GENERATED)


def sweep(
    model: Model,
    vectors: xr.Dataset,
    items: Iterable[Item],
    layers: Iterable[int] | None = None,
    strengths: Iterable[float] = (1, 2, 3, 4, 5),
    measures: Sequence[str] = ("margin",),
    *,
    positions: str = "all",
    operator: str = "add",
    chat: bool = False,
    judge: JudgeLike | None = None,
    max_new_tokens: int = NEW_TOKENS,
) -> xr.Dataset:
    """Every item at every layer and strength, with dims (layer, strength, item).

    "perplexity" and "fluency" are pooled over the items, so they lack the item dim; `nats`, `tokens`,
    `fluency_nats` and `fluency_tokens` come with them. `finite` is false where a result overflowed.
    """
    asked = {measures} if isinstance(measures, str) else set(measures)
    if not asked or not asked <= set(MEASURES):
        raise SteeringError(
            f"Unknown measures {sorted(asked - set(MEASURES))}. Choose from: {', '.join(MEASURES)}."
        )
    if "success" in asked:
        bed = make_testbed(items, judge, max_new_tokens, chat)
    else:
        bed = Testbed(checked_items(items, chat), None, max_new_tokens)
    margin = bool(asked & {"margin", "preference"}) or ("success" in asked and bed.judge is None)
    if margin and not bed.has_margins:
        raise SteeringError("A margin needs a target and an other continuation on every item.")
    text = bool(asked & set(GENERATED)) or bed.judge is not None

    chosen = vectors_for(vectors, bed.items)
    layers = known_layers(chosen) if layers is None else list(dict.fromkeys(layers))
    strengths = list(dict.fromkeys(map(float, strengths)))
    if not layers or not strengths:
        raise SteeringError("The grid is empty. Give at least one layer and one strength.")
    cells = [Setting(layer, strength, positions, operator) for layer in layers for strength in strengths]
    flags = {
        "margin": margin,
        "perplexity": "perplexity" in asked,
        "text": text,
        "fluency": "fluency" in asked,
    }
    table = pd.concat(
        measure(model, [Ask(bed, steers_at(chosen, cell, bed.items), **flags) for cell in cells])
    )

    table = table.assign(preference=(table["margin"] > 0).astype(float), drift=table["drifted"])
    kept = [name for name in MEASURES if name in asked - {"perplexity", "fluency"}]
    shape, dims = (len(layers), len(strengths), len(bed.items)), ("layer", "strength", "item")

    def cube(column: str) -> xr.DataArray:
        return xr.DataArray(table[column].to_numpy().reshape(shape), dims=dims)

    grid = xr.Dataset({name: cube(name) for name in [*kept, "finite"]})
    for name, prefix in (("perplexity", ""), ("fluency", "fluency_")):
        if name in asked:
            nats, tokens = cube(f"{prefix}nats"), cube(f"{prefix}tokens")
            grid[f"{prefix}nats"], grid[f"{prefix}tokens"] = nats, tokens
            # An empty text has no tokens, whereas an overflowed one must not drop out of the sum.
            grid[name] = np.exp(nats.where(tokens > 0, 0).sum("item", skipna=False) / tokens.sum("item"))
    return grid.assign_coords(
        layer=layers,
        strength=strengths,
        item=range(len(bed.items)),
        prompt=("item", [prompt_text(item) for item in bed.items]),
        group=("item", [group_of(item) for item in bed.items]),
    ).assign_attrs(
        model=model.name, dtype=", ".join(sorted(model.dtypes_used)), positions=positions, operator=operator
    )
