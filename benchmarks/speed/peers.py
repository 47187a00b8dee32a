"""The work done by the peer libraries, and by plain batches. Vectors are [layer, hidden]."""

import contextlib
import io
import sys
from functools import cache, partial
from pathlib import Path
from timeit import timeit

import numpy as np
import torch

from steering.errors import SteeringError

FOLDER = Path(__file__).parents[2] / "build" / "peers"
INSTALL = "python -m pip install --no-deps --upgrade --target build/peers -r benchmarks/requirements.txt"


@cache
def import_peers():
    sys.path.append(str(FOLDER))
    np.float_ = np.float64  # repeng names this alias, which NumPy 2 dropped.
    try:
        import repeng.extract
        import steering_vectors
    except ModuleNotFoundError as error:
        raise SteeringError(f"{error.name} is not installed. Run: {INSTALL}") from error
    return steering_vectors, repeng.extract.batched_get_hiddens


def by_steering_vectors(plain, pairs, batch_size):
    train = import_peers()[0].train_steering_vector
    found = train(plain.module, plain.tokenizer_for_peers, pairs, batch_size=batch_size).layer_activations
    return torch.stack([found[layer] for layer in sorted(found)]).float().cpu().numpy()


def by_repeng(plain, pairs, batch_size):
    """repeng's reading pass and a mean. Its PCA is left out, since nobody else here pays for one."""
    _, read = import_peers()
    texts, layers = [text for pair in pairs for text in pair], list(range(len(plain.blocks)))
    with contextlib.redirect_stderr(io.StringIO()):  # Its progress bar has no switch.
        states = read(plain.module, plain.tokenizer_for_peers, texts, layers, batch_size)
    return np.stack([(states[layer][::2] - states[layer][1::2]).mean(0) for layer in layers])


@torch.no_grad()
def by_sorted_batches(plain, pairs, batch_size):
    """No output head, no cache and little padding: all that the engine does but share prefixes."""
    signed = [
        (plain.encode(text), sign) for pair in pairs for text, sign in zip(pair, (1.0, -1.0), strict=True)
    ]
    signed.sort(key=lambda row: len(row[0]))
    total = 0
    for start in range(0, len(signed), batch_size):
        rows, signs = zip(*signed[start : start + batch_size], strict=True)
        total += torch.tensor(signs) @ plain.last_states(rows)
    return (total / len(pairs)).numpy()


def grid_by_steering_vectors(plain, items, edits, batch_size):
    """Margins [edit, item], from passes that also give the perplexity that a choice needs."""
    library, margins = import_peers()[0], []
    batches = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
    for layer, shift in edits:
        with library.SteeringVector({layer: torch.tensor(shift).to(plain.module.dtype)}).apply(plain.module):
            margins.append(
                np.hstack([plain.margins(batch, [None], every_position=True) for batch in batches])
            )
    return np.vstack(margins)


def best_batch_size(extractor, plain, pairs, sizes):
    """The quickest on the whole workload, in two turns each, since one short trial is mostly noise."""
    sizes = [size for size in sizes if size <= 2 * len(pairs)] or sizes[:1]
    if len(sizes) == 1:
        return sizes[0]
    return min((timeit(partial(extractor, plain, pairs, size), number=1), size) for size in sizes * 2)[1]
