"""The race against the full grid on the built-in tasks: `python -m benchmarks.search_quality`."""

import time

from analyses import search
from analyses.items import Item
from steering import Model, extract_many
from steering.tasks import guilt, polysemy

DEV_ITEMS = 100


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


def compare(name, model, sets, items, positions):
    vectors, layers = extract_many(model, sets), range(2, model.n_layers, 4)
    for race in (True, False):
        start = time.perf_counter()
        cells = search(model, vectors, items[:DEV_ITEMS], layers, positions=positions, race=race).cells
        chosen = cells[cells["chosen"]].iloc[0]
        print(
            f"| {name} | {'race' if race else 'full grid'} | {cells['n'].sum() / len(cells) / DEV_ITEMS:.0%} "
            f"| {time.perf_counter() - start:.0f} | {chosen['layer']}, {chosen['strength']:g} "
            f"| {chosen['success']:.0%} | {chosen['control_success']:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    print("| Task | Search | Cell-items | Seconds | Layer, strength | Dev preference | Better control |")
    print("|---|---|---|---|---|---|---|")
    compare("Word senses", Model("HuggingFaceTB/SmolLM2-135M-Instruct"), *word_senses(), "all")
    compare("Guilt", Model("HuggingFaceTB/SmolLM2-360M-Instruct"), *guilt_problem(), "span")
