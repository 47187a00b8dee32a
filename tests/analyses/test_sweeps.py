"""Sweeps, the search, evaluation and transfer matrices against one-at-a-time computations."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from analyses import Item, evaluate, search, sweep, transfer_matrix
from analyses.items import split_items
from steering import Steer, SteeringError, extract
from tests.models import plain_generate, plain_prompt_score, plain_score

ITEMS = [
    Item(f"{name} {verb} to the bank and", " river", " money", span="bank", group=f"{name} {verb}")
    for name in ("He", "She", "Bob", "Emma", "Al", "Jo")
    for verb in ("walked", "ran", "came", "went")
]


def margin(model, item, steer):
    parts = model.nnsight._module, model.tokenizer, item
    return plain_score(*parts, item.target, steer) - plain_score(*parts, item.other, steer)


def nats(model, items, steer):
    scores, tokens = zip(
        *(plain_prompt_score(model.nnsight._module, model.tokenizer, i, steer) for i in items), strict=True
    )
    return -np.array(scores), sum(tokens)


def perplexity(model, items, steer):
    each, tokens = nats(model, items, steer)
    return np.exp(each.sum() / tokens)


@pytest.fixture(scope="module")
def planted(tiny_model, tiny_vectors):
    """A vector that must work: at the last layer, it points from one answer's logit to the other's."""
    weights = tiny_model.nnsight._module.lm_head.weight.detach().numpy()
    river, money = (
        tiny_model.tokenizer(word, add_special_tokens=False)["input_ids"][0] for word in (" river", " money")
    )
    vectors = tiny_vectors.copy(deep=True)
    vectors["direction"].loc[{"layer": 2}] = 10 * (weights[money] - weights[river])
    return vectors, [replace(item, target=" money", other=" river") for item in ITEMS]


def test_every_cell_of_a_sweep_equals_the_plain_hook(tiny_model, tiny_vectors):
    items = ITEMS[:3]
    grid = sweep(
        tiny_model, tiny_vectors, items, [2, 0], [0, 1.5], ["margin", "perplexity", "text"], max_new_tokens=4
    )
    assert grid["margin"].dims == ("layer", "strength", "item")
    for layer in (0, 2):
        for strength in (0, 1.5):
            cell, steer = grid.sel(layer=layer, strength=strength), Steer(tiny_vectors, layer, strength)
            np.testing.assert_allclose(
                cell["margin"], [margin(tiny_model, i, steer) for i in items], atol=1e-4
            )
            assert cell["perplexity"] == pytest.approx(perplexity(tiny_model, items, steer), rel=1e-4)
            texts = [
                plain_generate(tiny_model.nnsight._module, tiny_model.tokenizer, i, steer, 4) for i in items
            ]
            assert cell["text"].values.tolist() == texts


def test_each_item_is_steered_by_its_own_concept(tiny_model, tiny_vectors):
    other = extract(tiny_model, [("Bob paid", "Emma walked"), ("He", "She")], concept="pay")
    both = xr.merge([tiny_vectors, other], join="outer", compat="no_conflicts")
    items = [replace(ITEMS[0], concept="river"), replace(ITEMS[0], concept="pay")]
    expected = [margin(tiny_model, ITEMS[0], Steer(vectors, 1, 2)) for vectors in (tiny_vectors, other)]
    np.testing.assert_allclose(
        sweep(tiny_model, both, items, [1], [2])["margin"].squeeze(), expected, atol=1e-4
    )


def test_a_planted_vector_is_found_and_beats_its_controls(tiny_model, planted):
    vectors, items = planted
    dev, test = split_items(items)
    choice = search(tiny_model, vectors, dev, strengths=[0, 0.01, 2], positions="last")
    assert choice.setting[:2] == (2, 2.0)
    result = evaluate(tiny_model, choice.steer, test)
    assert result.works
    assert (result["success"], result["n"]) == (1, 12)
    assert result["unsteered"] == np.mean([margin(tiny_model, item, None) > 0 for item in test])
    drawn = result.outcomes[result.outcomes["condition"] == "random"]
    assert sorted(zip(drawn["item"], drawn["draw"], strict=True)) == [
        (i, d) for i in range(12) for d in range(5)
    ]


def test_a_vector_that_does_nothing_does_not_work(tiny_model, planted):
    vectors, items = planted
    assert not evaluate(tiny_model, Steer(vectors, 2, 1e-4), items).works


def test_the_choice_keeps_to_the_perplexity_budget_and_the_papers_does_not(tiny_model, planted):
    vectors, items = planted
    choice = search(tiny_model, vectors, items, [2], [0.01, 50], perplexity_budget=1.2)
    cells = choice.cells.set_index("strength")
    ratio = perplexity(tiny_model, items, Steer(vectors, 2, 50)) / perplexity(tiny_model, items, None)
    assert cells.loc[50, "perplexity_ratio"] == pytest.approx(ratio, rel=1e-3)
    assert (cells["chosen"].idxmax(), cells["paper_choice"].idxmax()) == (0.01, 50)
    with pytest.raises(SteeringError, match="No setting works"):
        search(tiny_model, vectors, items, [2], [50], perplexity_budget=1.2)


def test_a_race_scores_a_quarter_of_a_large_grid(tiny_model, planted):
    vectors, _ = planted
    items = [Item(f"{number} bank", " money", " river") for number in range(100)]
    cells = search(tiny_model, vectors, items, strengths=np.linspace(0.05, 2, 30), positions="last").cells
    assert cells["n"].sum() <= len(cells) * 100 / 4
    assert cells.loc[cells["chosen"], ["n", "layer"]].values.tolist() == [[100, 2]]


def test_a_failed_judgement_is_missing_and_a_loop_scores_zero(tiny_model, tiny_vectors, monkeypatch):
    texts = ["a river", "no verdict", "river river river river river", "money"]
    monkeypatch.setattr("analyses.measuring.generate_items", lambda _, asked, __: texts * (len(asked) // 4))

    def judge(text, target, other):
        return "target" if "river" in text else "other" if "money" in text else None

    items = [replace(item, target_description="river", other_description="money") for item in ITEMS[:4]]
    result = evaluate(tiny_model, Steer(tiny_vectors, 1), items, judge=judge, control_draws=1)
    assert (result["success"], result["n"], result["missing"]) == (pytest.approx(1 / 3), 3, 4)
    assert repr(result).endswith("Failed judgements: 4.")


def test_transfer_cells_equal_an_independent_computation(tiny_model, tiny_vectors):
    french = extract(
        tiny_model, [("la rive", "la banque"), ("au fleuve", "au guichet")], concept="river", language="fr"
    )
    vectors = {"en": tiny_vectors, "fr": french}
    items = {
        "en": [replace(item, split="dev" if i < 4 else "test") for i, item in enumerate(ITEMS[:10])],
        "fr": [
            Item(f"Il va {i} à la banque", " pêcher", " payer", split="dev" if i < 4 else "test")
            for i in range(10)
        ],
    }
    both = xr.merge(vectors.values(), join="outer", compat="no_conflicts")
    matrix = transfer_matrix(
        tiny_model, both, items, [0, 1], [0.1, 0.3], control_draws=1, perplexity_budget=10
    )
    for source in vectors:
        chosen = search(
            tiny_model, vectors[source], items[source][:4], [0, 1], [0.1, 0.3], perplexity_budget=10
        ).steer
        for target in vectors:
            cell, test = matrix.sel(source=source, target=target).squeeze("method"), items[target][4:]
            assert (cell["layer"], cell["strength"]) == (chosen.layers[0], chosen.strength)
            assert cell["success"] == np.mean([margin(tiny_model, item, chosen) > 0 for item in test])
            change = nats(tiny_model, test, chosen)[0] - nats(tiny_model, test, None)[0]
            assert cell["nats_change"] == pytest.approx(change.mean(), abs=1e-3)
            rise = perplexity(tiny_model, test, chosen) - perplexity(tiny_model, test, None)
            assert cell["perplexity_change"] == pytest.approx(rise, rel=1e-2, abs=0.05)
            a, b = (vectors[name]["direction"].sel(layer=1).values.ravel() for name in (source, target))
            assert cell["cosine"].sel(vector_layer=1) == pytest.approx(
                a @ b / np.sqrt((a @ a) * (b @ b)), abs=1e-5
            )


@pytest.mark.parametrize("seed", range(5))
def test_splits_keep_groups_whole(seed):
    items = [replace(item, group=item.group.split()[0]) for item in ITEMS]
    dev, test = split_items(items, seed)
    assert (len(dev), len(test)) == (12, 12)
    assert not {item.group for item in dev} & {item.group for item in test}


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (ITEMS[:1], "both dev and test"),
        ([replace(ITEMS[0], split="dev"), replace(ITEMS[0], split="test")], "in both dev and test"),
        ([replace(ITEMS[0], split="dev"), ITEMS[1]], "mark every item"),
    ],
)
def test_a_split_that_cannot_be_trusted_is_refused(items, message):
    with pytest.raises(SteeringError, match=message):
        split_items(items)
