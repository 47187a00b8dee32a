"""Time and memory at ten times the pairs, items or cells: `python -m benchmarks.scaling`."""

import random
import statistics
import threading
import time

import psutil

from analyses import sweep
from benchmarks.speed.inputs import unshared_pairs
from steering import Model, extract
from steering.tally import MOST_PAIRS_IN_A_CALL
from steering.tasks import guilt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPEATS = 3


def measured(work):
    """Seconds, and this process's peak resident megabytes meanwhile."""
    finished, sizes = threading.Event(), []

    def watch():
        while not finished.wait(0.02):
            sizes.append(psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    work()
    finished.set()
    return time.perf_counter() - start, max(sizes) / 1e6


def compare(name, count, work):
    runs = [[measured(lambda size=size: work(size)) for size in (count, 10 * count)] for _ in range(REPEATS)]
    small, large = (statistics.median(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
    # The first repeat's, since the allocator keeps what a larger run has used.
    memory = " and ".join(f"{megabytes:,.0f}" for _, megabytes in runs[0])
    print(
        f"| {name} | {count} and {10 * count:,} | {small:.1f} and {large:.1f} | {large / small:.1f}x | {memory} |"
    )


if __name__ == "__main__":
    model = Model(MODEL)
    # Short texts that share nothing, so that ten times the pairs is ten times the tokens.
    pairs = [
        tuple(" ".join(text.split()[:6]) for text in pair)
        for pair in unshared_pairs(model.tokenizer, 10 * MOST_PAIRS_IN_A_CALL)
    ]
    items = random.Random(1).sample(guilt.items(split="test"), 80)
    vectors = extract(model, pairs[:8])
    print("| Work | Sizes | Seconds | Growth | Peak memory (MB) |\n|---|---|---|---|---|")
    # From one full call up: below that, memory still follows the call's size.
    compare("Mean extraction, pairs", MOST_PAIRS_IN_A_CALL, lambda count: extract(model, pairs[:count]))
    compare(
        "Scored sweep of 8 cells, items",
        8,
        lambda count: sweep(model, vectors, items[:count], [10, 20], [1, 2, 3, 4]),
    )
    compare(
        "Scored sweep of 8 items, cells",
        8,
        lambda count: sweep(model, vectors, items[:8], [10, 20], range(1, count // 2 + 1)),
    )
    compare(
        "Generated sweep of 4 cells, items",
        4,
        lambda count: sweep(model, vectors, items[:count], [10, 20], [1, 2], ["text"], max_new_tokens=8),
    )
