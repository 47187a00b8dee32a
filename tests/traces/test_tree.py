"""Seeded property tests of the token tree, its packs and its masks."""

import random
from types import SimpleNamespace

import pytest
import torch

import traces
from tests.models import hooked, tiny_module
from traces.forward import attention_masks
from traces.tree import ancestor_mask, cut_packs, grow_tree, number_subtrees

LAST = 2


def random_work(seed):
    """Sequences over three tokens, so that duplicates and prefixes abound, steered anywhere."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    sequences = [rng.choices([5, 6, 7], k=rng.randint(1, 9)) for _ in range(rng.randint(1, 7))]
    steers = [
        [
            (layer, torch.randn(32, generator=generator), rng.uniform(-2, 2), None)
            for layer in sorted(rng.sample(range(LAST + 1), rng.randint(1, 2)))
        ]
        for _ in range(rng.randint(0, 3))
    ]
    rows = [
        (index, rng.randrange(-1, len(steers)), [at for at in range(len(tokens) + 1) if rng.random() < 0.4])
        for index, tokens in enumerate(sequences)
        for _ in range(rng.randint(1, 3))
    ]
    return sequences, rows, steers


@pytest.fixture(scope="module")
def cases():
    return [(work, *grow_tree(*work, LAST)) for work in map(random_work, range(150))]


def lineage(tree, node):
    return [*lineage(tree, tree["parent"][node]), node] if node >= 0 else []


def test_a_path_spells_its_row_and_its_twins_spell_it_unsteered(cases):
    for (sequences, rows, _), tree, paths in cases:
        for (index, steer, steered), path in zip(rows, paths, strict=True):
            assert path == lineage(tree, path[-1])
            assert [tree["token"][node] for node in path] == sequences[index]
            assert [tree["position"][node] for node in path] == list(range(len(path)))
            assert [tree["steer"][node] for node in path] == [
                steer if at in steered else -1 for at in range(len(path))
            ]
            twins = [tree["twin"][node] for node in path]
            assert twins == lineage(tree, twins[-1])
            assert [(tree["token"][n], tree["steer"][n]) for n in twins] == [
                (t, -1) for t in sequences[index]
            ]


def test_there_is_one_node_for_each_distinct_history_of_tokens_and_edits(cases):
    for (sequences, rows, _), tree, _ in cases:
        runs = [[(token, -1) for token in tokens] for tokens in sequences] + [
            [(token, steer if at in steered else -1) for at, token in enumerate(sequences[index])]
            for index, steer, steered in rows
        ]
        assert len(tree["token"]) == len({tuple(run[: end + 1]) for run in runs for end in range(len(run))})


def test_a_node_skips_only_the_blocks_that_no_edit_in_its_past_can_change(cases):
    for (_, _, steers), tree, paths in cases:
        for node in {node for path in paths for node in path}:
            edited = [
                edit[0]
                for n in lineage(tree, node)
                if tree["steer"][n] >= 0
                for edit in steers[tree["steer"][n]]
            ]
            assert tree["handover"][node] == min(edited, default=-1)
            assert tree["depth"][node] == LAST
            assert tree["depth"][tree["twin"][node]] >= tree["handover"][node]


def test_the_mask_shows_a_node_exactly_itself_and_its_ancestors(cases):
    for _, tree, _ in cases:
        nodes = list(range(len(tree["token"])))
        mask = ancestor_mask(*number_subtrees(tree["parent"]), nodes, nodes)
        assert [row.nonzero()[:, 0].tolist() for row in mask] == [lineage(tree, node) for node in nodes]


@pytest.mark.parametrize("size", [1, 4, 1000])
def test_packs_hold_each_node_once_and_after_all_that_it_needs(cases, size):
    for _, tree, _ in cases:
        done = []
        for nodes, context in cut_packs(tree, number_subtrees(tree["parent"])[0], size):
            assert 0 < len(nodes) <= size
            assert len({(tree["handover"][node], tree["depth"][node]) for node in nodes}) == 1
            assert set(context) == {a for node in nodes for a in lineage(tree, node)} - set(nodes)
            assert {*context, *({tree["twin"][node] for node in nodes} - set(nodes))} <= set(done)
            done += nodes
        assert sorted(done) == list(range(len(tree["token"])))


def test_masks_are_additive_and_a_window_counts_positions_not_columns():
    config = SimpleNamespace(layer_types=["full_attention", "sliding_attention"], sliding_window=2)
    visible = torch.tensor([[True, True, False, True]])
    masks = attention_masks(config, visible, torch.tensor([2]), torch.tensor([0, 1, 1, 2]), torch.float32)
    assert masks["full_attention"].tolist() == [[[[0, 0, -torch.inf, 0]]]]
    assert masks["sliding_attention"].tolist() == [[[[-torch.inf, 0, -torch.inf, 0]]]]


def plain_log_probs(module, tokens, edits, steered):
    added = {layer: strength * direction for layer, direction, strength, _ in edits}
    where = torch.tensor([at in steered for at in range(len(tokens))])[:, None]
    with hooked(module, added, lambda layer, out: out + where * added[layer]):
        return module(torch.tensor([tokens]), use_cache=False).logits[0].log_softmax(-1)


@pytest.fixture(scope="module")
def windowed():
    from steering import Model

    return Model(*tiny_module("qwen2-window")).nnsight, tiny_module("qwen2-window")[0]


@pytest.mark.parametrize("seed", range(12))
def test_any_tree_in_any_packs_scores_and_generates_as_its_rows_do_alone(windowed, seed):
    from transformers import DynamicCache

    (model, module), (sequences, rows, steers) = windowed, random_work(seed)
    engine = {
        "pack_tokens": [3, 8, 500][seed % 3],
        "new_cache": DynamicCache if seed % 4 else None,
        "progress": None,
    }
    with torch.no_grad():
        scores = traces.score(model, engine, sequences, [[(1, len(s))] for s in sequences], rows, steers)
        written = traces.generate(model, engine, sequences, rows, steers, 2, [], None)["tokens"].tolist()
    for (index, steer, steered), score, new in zip(rows, scores["log_probabilities"], written, strict=True):
        tokens = sequences[index]
        log_probs = plain_log_probs(module, tokens + new[:1], steers[steer] if steer >= 0 else [], steered)
        expected = sum(log_probs[at - 1, tokens[at]].item() for at in range(1, len(tokens)))
        assert score.item() == pytest.approx(expected, rel=1e-4)
        assert new == log_probs[-2:].argmax(-1).tolist()
