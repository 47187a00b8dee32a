"""Against the second server of tests/ndif/run: bfloat16, with a time limit of 30 seconds."""

import numpy as np
import pytest

from steering import Steer, extract
from tests.ndif.naps import naps, numbers
from tests.traces.test_parity import ITEMS, PAIRS


def test_results_record_bfloat16_and_stay_near_float32(remote, local):
    vectors = extract(local, PAIRS)
    found, expected = extract(remote, PAIRS)["direction"].values, vectors["direction"].values
    assert (np.linalg.norm(found - expected, axis=-1) < 0.1 * np.linalg.norm(expected, axis=-1)).all()
    steer, endings = Steer(vectors, 1, 1), [item.target for item in ITEMS]
    np.testing.assert_allclose(
        remote.score(ITEMS, endings, steer), local.score(ITEMS, endings, steer), rtol=0.05
    )
    assert any(remote.generate(ITEMS, steer, max_new_tokens=3, temperature=1))
    assert remote.dtypes_used == {"bfloat16"}


@pytest.mark.parametrize("mode", ["trusted"], indirect=True)
def test_a_job_that_times_out_is_split(remote):
    assert numbers(remote.run(naps(2, 16), "")) == [0, 1]
    assert remote.backend.usage["jobs"] == 3
