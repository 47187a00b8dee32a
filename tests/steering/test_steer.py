import numpy as np
import pytest
import torch

from steering import Item, Steer, SteeringError, extract
from steering.tokens import POSITIONS
from tests.models import plain_score, tiny_module
from traces.edits import edit_batch

ITEM = Item("He walked to the bank and", span="bank")
HIDDEN = torch.randn(2, 5, 32, generator=torch.Generator().manual_seed(0))


def change(steer):
    return edit_batch(HIDDEN, steer.edits()[0], None, True, 0) - HIDDEN


@pytest.mark.parametrize("operator", ["add", "project"])
def test_strength_0_is_exactly_the_unsteered_model(tiny_model, tiny_vectors, operator):
    score, text = tiny_model.score([ITEM], [" paid"]), tiny_model.generate([ITEM], max_new_tokens=4)
    for positions in POSITIONS:
        steer = Steer(tiny_vectors, 1, 0, operator, positions)
        assert tiny_model.score([ITEM], [" paid"], steer) == score
        assert tiny_model.generate([ITEM], steer, max_new_tokens=4) == text
    assert not change(steer).any()


def test_project_ignores_sign_and_length_and_ablates_at_minus_1(tiny_vectors):
    steer = Steer(tiny_vectors, 1, -1, "project")
    assert ((HIDDEN + change(steer)) @ torch.tensor(steer.direction(1))).abs().max() < 1e-4
    torch.testing.assert_close(change(Steer(-7 * tiny_vectors, 1, -1, "project")), change(steer))


@pytest.mark.parametrize("operator", ["add", "project"])
@pytest.mark.parametrize("kind", ["random", "shuffled"])
def test_a_controls_edit_has_the_real_edits_norm_at_every_token(tiny_vectors, operator, kind):
    steer = Steer(tiny_vectors, 1, -2.5, operator)
    for draw in range(5):
        edit = change(steer.control(kind, draw))
        torch.testing.assert_close(edit.norm(dim=-1), change(steer).norm(dim=-1), rtol=1e-4, atol=1e-5)
        assert torch.cosine_similarity(edit, change(steer), dim=-1).abs().max() < 0.9


def test_controls_are_seeded_and_shuffled_ones_are_those_stored(tiny_vectors):
    def draws():
        return np.stack([Steer(tiny_vectors, 1).control("random", draw).direction(1) for draw in range(5)])

    np.testing.assert_array_equal(draws(), draws())
    assert np.linalg.matrix_rank(draws()) == 5
    stored = tiny_vectors["shuffled"].sel(layer=1).squeeze().values[3]
    applied = Steer(tiny_vectors, 1).control("shuffled", 3).direction(1)
    np.testing.assert_allclose(applied / np.linalg.norm(applied), stored / np.linalg.norm(stored), atol=1e-6)


@pytest.mark.parametrize(("kind", "draw"), [("shuffled", 5), ("random", -1)])
def test_a_draw_that_does_not_exist_is_refused(tiny_vectors, kind, draw):
    with pytest.raises(SteeringError, match="draw"):
        Steer(tiny_vectors, 1).control(kind, draw)


def test_one_pair_has_no_shuffled_control(tiny_model):
    steer = Steer(extract(tiny_model, [("the river", "the money")]), 1)
    assert steer.controls == ("random",)
    with pytest.raises(SteeringError, match="no shuffled control"):
        steer.control("shuffled", 0)


def test_vectors_scale_add_and_subtract(tiny_model, tiny_vectors):
    other = extract(tiny_model, [("Bob", "Emma"), ("He", "She")], concept="name")
    a, b = (vectors["direction"].values[0, 0, 0, 1] for vectors in (tiny_vectors, other))
    for vectors, expected in [
        (2 * tiny_vectors, 2 * a),
        (-tiny_vectors["direction"] / 4, -a / 4),
        (tiny_vectors.sel(concept="river", layer=1), a),
        (tiny_vectors.squeeze() - other.squeeze(), a - b),
        (tiny_vectors.squeeze() + 0.5 * other.squeeze(), a + 0.5 * b),
    ]:
        steer = Steer(vectors, 1)
        np.testing.assert_allclose(steer.direction(1), expected)
        plain = plain_score(*tiny_module(), ITEM, " paid", steer)
        assert tiny_model.score([ITEM], [" paid"], steer)[0] == pytest.approx(plain, rel=1e-4)
    with pytest.raises(SteeringError, match="squeeze"):
        Steer(tiny_vectors - other, 1)
    with pytest.raises(SteeringError, match="different models"):
        Steer(tiny_vectors.squeeze() - other.squeeze().assign_coords(revision="another"), 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layer": 3}, "no layer 3. Its layers are 0 to 2"),
        ({"layer": -1}, "no layer -1"),
        ({"layer": [1, 7]}, "no layer 7"),
        ({"layer": 1.5}, "no layer 1.5"),
        ({"layer": []}, "no layer"),
        ({"layer": 1, "strength": float("nan")}, "finite"),
        ({"layer": 1, "operator": "ablate"}, "add, project"),
        ({"layer": 1, "positions": "first"}, "all, prompt"),
    ],
)
def test_a_wrong_setting_is_named(tiny_vectors, options, cause):
    with pytest.raises(SteeringError, match=cause):
        Steer(tiny_vectors, **options)


def test_selected_or_averaged_draws_are_no_shuffled_control(tiny_vectors):
    for reduced in (tiny_vectors.isel(draw=0), tiny_vectors.isel(draw=[0, 1]), tiny_vectors.mean("draw")):
        assert Steer(reduced, 1).controls == ("random",)
