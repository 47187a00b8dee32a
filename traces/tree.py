"""Token trees: sequences merged wherever their tokens and edits agree, and cut into packs."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Edit, Row, Tree


def grow_tree(
    sequences: Sequence[Sequence[int]], rows: Sequence[Row], steers: Sequence[Sequence[Edit]], depth: int
) -> tuple[Tree, list[list[int]]]:
    """The tree that runs every row through block `depth`, and each row's nodes in it."""
    tree: Tree = {
        "token": [],
        "position": [],
        "parent": [],
        "steer": [],
        "twin": [],
        "handover": [],
        "depth": [],
    }
    known: dict[tuple[int, int, int], int] = {}
    trunk = []
    for tokens in sequences:
        path: list[int] = []
        for token in tokens:
            path.append(add_node(tree, known, path, token, -1, -1, -1))
        trunk.append(path)

    handovers = [min(edit[0] for edit in edits) for edits in steers]
    paths = []
    for sequence, steer, steered in rows:
        tokens, twins = sequences[sequence], trunk[sequence]
        marked = set(steered) if steer >= 0 else set()
        path = twins[: min(marked, default=len(twins))]
        if path:
            tree["depth"][path[-1]] = depth
        for position in range(len(path), len(tokens)):
            edit = steer if position in marked else -1
            path.append(
                add_node(tree, known, path, tokens[position], edit, twins[position], handovers[steer])
            )
            tree["depth"][path[-1]] = depth
        paths.append(path)

    # Trunk nodes that only feed steered twins stop at the deepest handover.
    for node in reversed(range(len(tree["token"]))):
        parent = tree["parent"][node]
        if tree["depth"][node] < 0:
            tree["depth"][node] = max(handovers, default=depth)
        if parent >= 0:
            tree["depth"][parent] = max(tree["depth"][parent], tree["depth"][node])
    return tree, paths


def add_node(
    tree: Tree,
    known: dict[tuple[int, int, int], int],
    path: list[int],
    token: int,
    steer: int,
    twin: int,
    handover: int,
) -> int:
    """The node that follows `path`, made if it is new."""
    parent, new = path[-1] if path else -1, len(known)
    node = known.setdefault((parent, token, steer), new)
    if node == new:
        tree["token"].append(token)
        tree["position"].append(len(path))
        tree["parent"].append(parent)
        tree["steer"].append(steer)
        tree["twin"].append(node if twin < 0 else twin)
        tree["handover"].append(handover)
        tree["depth"].append(-1)
    return node


def number_subtrees(parents: list[int]) -> tuple[list[int], list[int]]:
    """Depth-first intervals: `a` is `b` or its ancestor exactly when enter[a] <= enter[b] < leave[a]."""
    size = [1] * len(parents) + [0]  # the spare last entry is the roots' parent, -1
    for node in reversed(range(len(parents))):
        size[parents[node]] += size[node]
    enter, free = [], [0] * len(size)
    for node, parent in enumerate(parents):
        enter.append(free[parent])
        free[parent] += size[node]
        free[node] = enter[node] + 1
    return enter, [start + size[node] for node, start in enumerate(enter)]


def cut_packs(tree: Tree, enter: list[int], pack_tokens: int) -> list[tuple[list[int], list[int]]]:
    """Each pack's nodes, which all run the same blocks, and their ancestors from earlier packs."""
    stages = [(handover, -depth) for handover, depth in zip(tree["handover"], tree["depth"], strict=True)]
    order = sorted(range(len(enter)), key=lambda node: (stages[node], enter[node]))
    packs = []
    for _, stage in groupby(order, key=stages.__getitem__):
        nodes = list(stage)
        count = -(-len(nodes) // pack_tokens)
        for part in range(count):
            pack = nodes[len(nodes) * part // count : len(nodes) * (part + 1) // count]
            packs.append((pack, outside_ancestors(tree["parent"], pack)))
    return packs


def outside_ancestors(parents: list[int], nodes: list[int]) -> list[int]:
    seen, ancestors = {-1, *nodes}, []
    for node in nodes:
        while (node := parents[node]) not in seen:
            seen.add(node)
            ancestors.append(node)
    return sorted(ancestors)


def ancestor_mask(enter: list[int], leave: list[int], queries: list[int], keys: list[int]) -> torch.Tensor:
    """True, as [query, key], where the key is the query or its ancestor."""
    at = torch.tensor([enter[node] for node in queries])[:, None]
    return (torch.tensor([enter[node] for node in keys]) <= at) & (
        at < torch.tensor([leave[node] for node in keys])
    )
