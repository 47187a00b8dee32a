"""Each workload: the public API's call, its baselines, and how their results are compared."""

from functools import cached_property, partial
from itertools import product
from timeit import timeit

import analyses
import steering
from analyses.benchmarks import grade_math, run_math
from analyses.benchmarks.dialogue import dialogue_item, own_answer
from analyses.benchmarks.running import MATH_REQUEST
from benchmarks.speed import inputs, peers
from benchmarks.speed.plain import Plain
from benchmarks.speed.runner import OURS, Comparison, Workload, close, same_texts

EXTRACTORS = {
    "steering-vectors": peers.by_steering_vectors,
    "repeng": peers.by_repeng,
    "length-sorted batches without the head": peers.by_sorted_batches,
}


class Bench:
    """Both models, loaded and warmed up, so that no contender is timed on that."""

    def __init__(self, name, sizes, dtype=None):
        self.model, self.sizes = steering.Model(name, dtype=dtype), sizes
        self.plain = Plain(self.model)
        self.plain.generate(["Once"], None, 2)
        item = steering.Item("We warm up and", " run", " rest", language="en")
        analyses.sweep(self.model, self.guilt, [item], [0], [1], ["margin", "text"], max_new_tokens=2)

    @cached_property
    def guilt(self):
        return steering.extract(self.model, inputs.guilt_pairs("winograd", self.sizes.vector_pairs))

    @cached_property
    def bank(self):
        return steering.extract(self.model, inputs.bank_pairs(self.sizes.vector_pairs))

    def prompts(self, items):
        return [self.plain.encode(item.preamble + item.prompt) for item in items]


def _edits(vectors, cells):
    return [
        (layer, strength * vectors["direction"].sel(layer=layer).values.ravel()) for layer, strength in cells
    ]


def _hooked_passes(bench, items, cells, timed):
    """The baseline's name, its call, and the places of the cells that it runs."""
    places = inputs.spread(range(len(cells)), timed)
    name = "one hooked pass a cell" + f", timed on {len(places)}" * (len(places) < len(cells))
    return (
        name,
        partial(bench.plain.margins, items, _edits(bench.guilt, [cells[at] for at in places])),
        places,
    )


def _extraction(bench, kind, pairs, target):
    rivals = {}
    for name, extractor in EXTRACTORS.items():
        size = peers.best_batch_size(extractor, bench.plain, pairs, bench.sizes.batch_sizes)
        rivals[f"{name}, batch {size}"] = partial(extractor, bench.plain, pairs, size)
    library, repeng, batches = rivals

    def check(results):
        ours = results[OURS]["direction"].squeeze().values
        # repeng reads the last block after the final norm, which is another quantity.
        return close((ours, results[library]), (ours[:-1], results[repeng][:-1]), (ours, results[batches]))

    return Workload(
        f"Extraction, {len(pairs)} {kind}",
        [bench.plain.encode(text) for pair in pairs for text in pair],
        {OURS: partial(steering.extract, bench.model, pairs), **rivals},
        [Comparison((library, repeng), target), Comparison((batches,))],
        check,
    )


def winograd(bench):
    pairs = inputs.guilt_pairs("winograd", bench.sizes.winograd_pairs)
    return _extraction(bench, "Winograd pairs", pairs, (2.2, 3))


def hangman(bench):
    pairs = inputs.guilt_pairs("hangman", bench.sizes.hangman_pairs)
    return _extraction(bench, "Hangman pairs", pairs, (4, 6))


def paper_hangman(bench):
    pairs = inputs.paper_shaped_hangman_pairs(bench.sizes.hangman_pairs)
    return _extraction(bench, "Hangman pairs in the paper's shape", pairs, (4, 6))


def unshared(bench):
    pairs = inputs.unshared_pairs(bench.plain.tokenizer, bench.sizes.unshared_pairs)
    return _extraction(bench, "pairs that share no prefix", pairs, (1.4, 2))


def scored(bench, shots=0, target=(2.2, 3), timed=None):
    items = inputs.guilt_items(bench.sizes.scored_items, shots)
    layers, strengths = inputs.grid(bench.model, bench.sizes.scored_grid)
    cells = list(product(layers, strengths))
    rival, passes, places = _hooked_passes(bench, items, cells, timed)
    ours = partial(analyses.sweep, bench.model, bench.guilt, items, layers, strengths, ["margin"])
    return Workload(
        f"Scored sweep, {len(cells)} cells x {len(items)} items" + f", {shots}-shot preamble" * bool(shots),
        bench.prompts(items),
        {OURS: ours, rival: passes},
        [Comparison((rival,), target)],
        lambda got: close((got[OURS]["margin"].values.reshape(len(cells), -1)[places], got[rival])),
        {rival: len(cells) / len(places)},
    )


def few_shot(bench):
    return scored(bench, 5, (8, 12), bench.sizes.timed_cells)


def generated(bench):
    items, length = inputs.bank_items(bench.sizes.generated_prompts), bench.sizes.generated_tokens
    layers, strengths = inputs.grid(bench.model, bench.sizes.generated_grid)
    edits, prompts = _edits(bench.bank, product(layers, strengths)), [item.prompt for item in items]
    plain, rival = bench.plain, "one `generate` a cell"
    sweep = partial(analyses.sweep, bench.model, bench.bank, items, layers, strengths, ["text"])
    return Workload(
        f"Generated sweep, {len(edits)} cells x {len(items)} prompts, {length} tokens",
        bench.prompts(items),
        {
            OURS: partial(sweep, max_new_tokens=length),
            rival: lambda: [
                text for edit in edits for text in plain.decode(plain.generate(prompts, edit, length))
            ],
        },
        [Comparison((rival,), (3.5, 5))],
        lambda got: same_texts(got[OURS]["text"].values.ravel(), got[rival]),
    )


def search(bench):
    """The peer's grid gives margins and perplexity. The hooked one gives margins only, so it could not choose."""
    items = inputs.guilt_items(bench.sizes.search_items)
    layers, strengths = inputs.grid(bench.model, bench.sizes.search_grid)
    cells = list(product(layers, strengths))
    hooked, passes, places = _hooked_passes(bench, items, cells, bench.sizes.timed_cells)
    ours = partial(analyses.search, bench.model, bench.guilt, items, layers, strengths, positions=["all"])
    by_length = sorted(range(len(items)), key=lambda at: len(bench.plain.encode(items[at].prompt)))
    edits = _edits(bench.guilt, [cells[at] for at in places])
    by_peer = partial(peers.grid_by_steering_vectors, bench.plain, [items[at] for at in by_length])
    size = min((10, 25, 50, 100), key=lambda size: timeit(partial(by_peer, edits[:1], size), number=1))
    peer = f"steering-vectors' full grid, batch {size}"

    def check(results):
        [chosen] = results[OURS].cells.query("chosen").itertuples()
        margins = bench.plain.margins(items, _edits(bench.guilt, [(chosen.layer, chosen.strength)]))
        # The search keeps only the mean, so the items' own margins set the scale.
        return close(
            (margins - margins.mean() + chosen.margin, margins),
            (results[peer], results[hooked][:, by_length]),
        )

    return Workload(
        f"Choosing among {len(cells)} cells on {len(items)} guilt items",
        bench.prompts(items),
        {OURS: ours, peer: partial(by_peer, edits, size), hooked: passes},
        [Comparison((peer,), (10, 25)), Comparison((hooked,), (10, 25))],
        check,
        dict.fromkeys((peer, hooked), len(cells) / len(places)),
    )


def single(bench):
    items, layer, plain = inputs.bank_items(1), bench.model.n_layers // 2, bench.plain
    prompts, [edit], rival = [items[0].prompt], _edits(bench.bank, [(layer, 1)]), "unsteered `generate`"
    expected = plain.generate(prompts, edit, bench.sizes.single_tokens)
    length = len(expected[0])  # The unsteered text must not end sooner or later than the steered one.
    steer = steering.Steer(bench.bank, layer)
    return Workload(
        f"One steered generation, {length} tokens",
        bench.prompts(items),
        {
            OURS: partial(bench.model.generate, prompts, steer, max_new_tokens=length),
            rival: lambda: plain.decode(plain.generate(prompts, None, length, least_tokens=length)),
        },
        [Comparison((rival,), (0.95, 1))],
        lambda got: same_texts(got[OURS], plain.decode(expected)),
    )


def math(bench):
    """The baseline only generates. `run_math` also grades, and measures perplexity."""
    problems, length = inputs.math_problems(bench.sizes.math_problems), bench.sizes.math_tokens
    layers = inputs.spread(range(bench.model.n_layers), bench.sizes.math_steers)
    steers = {"unsteered": None} | {f"layer {layer}": steering.Steer(bench.bank, layer) for layer in layers}
    edits = [None, *_edits(bench.bank, product(layers, [1]))]
    plain, rival = bench.plain, "one `generate` a setting"
    prompts = [
        dialogue_item(plain.tokenizer, [MATH_REQUEST.format(problem=p.problem)]).prompt for p in problems
    ]
    grade_math(problems[0].solution, problems[0].answer)  # The first call loads the parser.
    return Workload(
        f"MATH-style answers, {len(steers)} settings x {len(problems)} problems, {length} tokens",
        [plain.encode(prompt) for prompt in prompts],
        {
            OURS: partial(run_math, bench.model, problems, steers, max_new_tokens=length),
            rival: lambda: [
                text for edit in edits for text in plain.decode(plain.generate(prompts, edit, length))
            ],
        },
        [Comparison((rival,), (1.5, 2.5))],
        lambda got: same_texts(got[OURS]["text"], [own_answer(plain.tokenizer, text) for text in got[rival]]),
    )


WORKLOADS = {
    build.__name__.replace("_", "-"): build
    for build in (
        winograd,
        hangman,
        paper_hangman,
        unshared,
        scored,
        few_shot,
        generated,
        search,
        single,
        math,
    )
}
