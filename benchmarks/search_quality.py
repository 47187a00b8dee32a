"""The race against the full grid on the built-in tasks: `python -m benchmarks.search_quality`."""

import numpy as np
import pandas as pd

from analyses.items import Item, make_testbed
from analyses.measuring import measure
from analyses.race import Rule
from analyses.selection import grid, selection
from analyses.settings import vectors_for
from steering import Model, extract_many
from steering.tasks import guilt, polysemy

DEV_ITEMS = 100
SEEDS = range(5)


def guilt_problem():
    labels = {"concept": "guilt-patient", "method": "winograd", "language": "en"}
    pairs = guilt.pairs("winograd", concept="guilt-patient", template="3")[:40]
    return [(labels, pairs)], guilt.items(concept="guilt-patient", template="3", split="dev", shots=5)


def word_senses():
    nouns = polysemy.nouns()[::6]
    sets = [
        ({"concept": n, "method": "winograd", "language": "en"}, polysemy.pairs("winograd", n)) for n in nouns
    ]
    items = [item for noun in nouns for item in polysemy.items(noun, split="dev")]
    # Without descriptions, success is preference, which keeps the full grid affordable.
    return sets, [Item(i.prompt, i.target, i.other, concept=i.concept, group=i.group) for i in items]


def choose(model, rounds, known):
    """The search's table, measuring only what is not `known` from an earlier search."""

    def keys(ask):
        return [(id(item), repr(steer)) for item, steer in zip(ask.bed.items, ask.steers, strict=True)]

    tables = None
    while True:
        try:
            asks = rounds.send(tables)
        except StopIteration as finished:
            return finished.value.cells
        unknown = [ask for ask in asks if not known.keys() >= set(keys(ask))]
        for ask, table in zip(unknown, measure(model, unknown), strict=True):
            known.update(zip(keys(ask), table.to_dict("records"), strict=True))
        tables = [pd.DataFrame([known[key] for key in keys(ask)]) for ask in asks]


def compare(name, model, sets, items, positions, known):
    """A seed orders the items, which decides what the early rounds see and which control meets which item."""
    bed = make_testbed(items[:DEV_ITEMS])
    vectors = vectors_for(extract_many(model, sets), bed.items)
    cells = grid(range(model.n_layers), (1, 2, 3, 4, 5), positions, "add")
    for seed in SEEDS:
        full, raced = (
            choose(model, selection(bed, vectors, cells, Rule(race=race, seed=seed)), known)
            for race in (False, True)
        )
        choices = " | ".join(
            f"layer {cell.layer}, strength {cell.strength:g}: {cell.success:.0%}"
            for table in (raced, full)
            for cell in table.query("chosen").itertuples()
        )
        print(
            f"| {name} | {seed} | {np.mean(raced['n']) / DEV_ITEMS:.0%} of {len(cells)} | {choices} |",
            flush=True,
        )


if __name__ == "__main__":
    print("| Task | Seed | Cell-items | Race's choice | Full grid's choice |\n|---|---|---|---|---|")
    compare("Word senses", Model("HuggingFaceTB/SmolLM2-135M-Instruct"), *word_senses(), "all", {})
    compare("Guilt", Model("HuggingFaceTB/SmolLM2-360M-Instruct"), *guilt_problem(), "span", {})
