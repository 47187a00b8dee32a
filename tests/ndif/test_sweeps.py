"""Whole analyses on the server."""

import numpy as np
import pytest

from analyses import Item, sweep
from steering import extract
from tests.ndif.small_study import assert_study_equals_local
from tests.traces.test_parity import PAIRS


@pytest.mark.parametrize("mode", ["trusted"], indirect=True)
def test_150_cells_of_32_items_take_five_jobs_at_most(remote, local):
    prompt = "{}: He walked to the bank and the river. She paid the money, so the manager punished"
    items = [Item(prompt.format(number), " Bob", " Emma") for number in range(32)]
    vectors, strengths = extract(local, PAIRS), np.linspace(0.1, 5, 50)
    found, expected = (
        sweep(model, vectors, items, [0, 1, 2], strengths)["margin"] for model in (remote, local)
    )
    assert found.shape == (3, 50, 32)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    usage = remote.backend.usage
    assert usage["jobs"] <= 5
    assert usage["bytes_received"] < 64 * found.size  # scores, not activations or logits


def test_a_small_study_equals_the_local_one(remote, tmp_path):
    assert_study_equals_local(remote, tmp_path)
