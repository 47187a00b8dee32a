"""Ways to turn pair differences into one direction."""

import numpy as np
import torch

from steering.vectors import DRAWS

AGGREGATORS = ("mean", "pca")
MEAN, HALVES, SHUFFLED = 0, slice(1, 3), slice(3, None)


def pair_weights(count: int, seed: int) -> torch.Tensor:
    """Weights [sum, pair] for the mean, the means of two halves, and the shuffled-label means.

    A shuffle swaps exactly half of the pairs, leaving an odd one out: any imbalance would keep the real
    vector in its own control.
    """
    rng, half = np.random.default_rng(seed), count // 2
    signs = np.array([1.0] * half + [-1.0] * half + [0.0] * (count % 2))
    split, *shuffles = (rng.permutation(signs) for _ in range(1 + DRAWS))
    halves = np.stack([split > 0, split < 0]) / max(half, 1)
    return torch.tensor(
        np.vstack([np.full(count, 1 / count), halves, np.stack(shuffles) / max(2 * half, 1)])
    ).float()


def pca(differences: torch.Tensor) -> torch.Tensor:
    """The first singular vector of uncentred differences [pair, hidden], scaled to the mean's projection on it."""
    differences = differences.double()
    if len(differences) < differences.shape[1]:  # the smaller Gram matrix has the same leading direction
        top = torch.linalg.eigh(differences @ differences.T).eigenvectors[:, -1] @ differences
    else:
        top = torch.linalg.eigh(differences.T @ differences).eigenvectors[:, -1]
    top = torch.nn.functional.normalize(top, dim=0)
    return (top * (differences.mean(0) @ top)).float()
