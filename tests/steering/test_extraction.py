import numpy as np
import pytest
import torch

from steering import Model, Pair, SteeringError, extract, extract_many
from steering.aggregators import pair_weights, pca
from tests.models import plain_residuals, tiny_module

NAMES = ["He", "She", "Bob", "Emma", "Wilhelmina", "The manager", "他"]
PAIRS = [
    Pair(f"{name} walked to the river bank and fished", f"{name} paid the bank", span="bank")
    for name in NAMES
]


@pytest.fixture(scope="module")
def residuals():
    """[layer, token, hidden] of a text as it is written, by a plain hook."""
    module, tokenizer = tiny_module()
    return lambda text: plain_residuals(module, tokenizer(text)["input_ids"]).numpy()


@pytest.fixture(scope="module")
def differences(residuals):
    return np.stack([residuals(pair.positive)[:, -1] - residuals(pair.negative)[:, -1] for pair in PAIRS])


def close(found, expected):
    np.testing.assert_allclose(np.squeeze(found), expected, atol=1e-4 * np.abs(expected).max())


def svd_direction(differences):
    top = np.linalg.svd(differences.astype(np.float64))[2][0]
    return top * (differences.mean(0) @ top)


def test_the_dataset_has_its_fixed_layout_and_is_not_normalized(tiny_model, differences):
    vectors = extract(tiny_model, iter(PAIRS), concept="river", layers=[2, 0])
    assert vectors["direction"].dims == ("concept", "method", "language", "layer", "hidden")
    assert vectors["direction"].dtype == np.float32
    assert (vectors["layer"].values.tolist(), vectors["n_pairs"].item(), vectors["read"].item()) == (
        [0, 2],
        7,
        "last",
    )
    assert (vectors.coords["revision"].dims, vectors["revision"].item()) == ((), tiny_model.revision)
    close(vectors["direction"], differences.mean(0)[[0, 2]])


def test_a_span_or_a_mean_without_position_0_can_be_read(tiny_model, residuals):
    def bank(text):
        return residuals(text[: text.index("bank") + 4])[:, -1]

    def mean(text):
        return residuals(text)[:, 1:].mean(1)

    for read, reader in {"span": bank, "mean": mean}.items():
        expected = np.mean([reader(pair.positive) - reader(pair.negative) for pair in PAIRS], 0)
        close(extract(tiny_model, PAIRS, read=read)["direction"], expected)


def test_position_0_is_left_out_where_there_is_no_bos_too():
    module, tokenizer = tiny_module("qwen2")
    texts = "He walked to the bank", "He paid the money"
    a, b = (plain_residuals(module, tokenizer(text)["input_ids"])[:, 1:] for text in texts)
    vectors = extract(Model(module, tokenizer), [texts], read="mean")
    close(vectors["direction"], (a.mean(1) - b.mean(1)).numpy())
    close(vectors["residual_norm"], torch.cat([a, b], 1).norm(dim=-1).mean(1).numpy())


def test_a_chat_is_read_at_the_end_of_its_content(tiny_model, residuals):
    def expected(before):
        return residuals(before + "the river")[:, -1] - residuals(before + "the money")[:, -1]

    close(extract(tiny_model, [("the river", "the money")], chat=True)["direction"], expected("<|user|>\n"))
    asked = Pair("Where? the river", "Where? the money", lead="Where?")
    messages = [
        [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": reply}]
        for reply in ("the river", "the money")
    ]
    for vectors in extract(tiny_model, [asked], chat=True), extract(tiny_model, [messages]):
        close(vectors["direction"], expected("<|user|>\nWhere?<|end|>\n<|assistant|>\n"))


@pytest.mark.parametrize("shape", [(1, 8), (5, 8), (8, 8), (40, 8)])
def test_pca_is_the_uncentred_singular_vector_with_the_means_sign_and_projection(shape):
    for seed in range(10):
        differences = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32) + 0.5
        direction = pca(torch.tensor(differences)).numpy()
        close(direction, svd_direction(differences))
        assert direction @ differences.mean(0) > 0
        close(pca(torch.tensor(-differences)), -direction)


@pytest.mark.parametrize("count", [2, 3, 10, 41])
def test_a_shuffle_swaps_exactly_half_of_the_pairs(count):
    shuffles = pair_weights(count, seed=0)[-5:].numpy()
    assert (shuffles > 0).sum(1).tolist() == (shuffles < 0).sum(1).tolist() == [count // 2] * 5
    np.testing.assert_allclose(np.abs(shuffles[shuffles != 0]), 1 / (count // 2 * 2))
    assert count < 10 or len(np.unique(shuffles, axis=0)) == 5


@pytest.mark.parametrize("call_tokens", [20, 10_000])
def test_pca_controls_and_diagnostics_follow_from_the_differences_however_the_work_is_cut(
    tiny_model, differences, monkeypatch, call_tokens
):
    monkeypatch.setattr(tiny_model.backend, "call_tokens", call_tokens)
    both = extract(tiny_model, PAIRS, aggregator=["mean", "pca"], seed=3)
    close(both["direction"].sel(aggregator="mean"), differences.mean(0))
    close(both["direction"].sel(aggregator="pca"), [svd_direction(differences[:, at]) for at in range(3)])
    signs = pair_weights(7, 3)[-5:].sign().numpy()
    units = differences / np.linalg.norm(differences, axis=-1, keepdims=True)
    cosines = np.einsum("alh,blh->abl", units, units)[~np.eye(7, dtype=bool)]
    for vectors in both.sel(aggregator="pca"), extract(tiny_model, PAIRS, seed=3):
        close(vectors["shuffled"], np.einsum("dp,plh->dlh", signs, differences) / 6)
        close(vectors["agreement"], cosines.mean(0))


def test_sets_extracted_together_keep_their_own_labels_counts_and_hashes(tiny_model, differences):
    labels = [
        {"concept": name, "method": "custom", "language": code} for name, code in [("a", "en"), ("b", "fr")]
    ]
    vectors = extract_many(tiny_model, [(labels[0], PAIRS[:3]), (labels[1], PAIRS[3:])])
    first, second = (vectors.sel(each) for each in labels)
    close(first["direction"], differences[:3].mean(0))
    close(second["direction"], differences[3:].mean(0))
    assert (first["n_pairs"], second["n_pairs"]) == (3, 4)
    assert (
        first["pairs_hash"].item()
        == extract(tiny_model, PAIRS[:3])["pairs_hash"].item()
        != second["pairs_hash"].item()
    )
    assert vectors["direction"].sel(concept="a", language="fr").isnull().all()


def test_two_sets_under_the_same_labels_are_refused(tiny_model):
    labels = {"concept": "a", "method": "custom", "language": "en"}
    with pytest.raises(SteeringError, match="same labels"):
        extract_many(tiny_model, [(labels, PAIRS[:3]), (labels, PAIRS[3:])])


def test_activations_that_are_not_finite_are_reported():
    module, tokenizer = tiny_module()
    module.model.layers[1].mlp.down_proj.weight.data[0, 0] = torch.inf
    with pytest.raises(SteeringError, match="not finite"):
        extract(Model(module, tokenizer), PAIRS)


@pytest.mark.parametrize(
    ("pairs", "options", "cause"),
    [
        ([("He", "He")], {}, "would be 0"),
        ([Pair("the bank a", "the bank b", span="bank")], {"read": "span"}, "would be 0"),
        ([("He", "She"), ("He", "")], {}, "Pair 2: .*empty"),
        (["ab"], {}, "Pair 1"),
        ([("He", "She")], {"read": "span"}, "no span"),
        (PAIRS, {"read": "first"}, "last, span, mean"),
        (PAIRS, {"aggregator": "median"}, "mean, pca"),
    ],
)
def test_faulty_pairs_and_options_are_named(tiny_model, pairs, options, cause):
    with pytest.raises(SteeringError, match=cause):
        extract(tiny_model, pairs, **options)
