"""These tests need the real server, which tests/ndif/run starts."""

import os

import pytest

from tests.ndif.keys import KEYS

if "NDIF_LOGS" not in os.environ:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="module", params=KEYS)
def mode(request):
    """Sets the key that selects trusted or sandboxed execution, for subprocesses too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NDIF_API_KEY", KEYS[request.param])
        patch.setattr("nnsight.CONFIG.API.APIKEY", KEYS[request.param])  # read at import, for own traces
        yield request.param


@pytest.fixture(scope="module")
def local(tiny_folder):
    from steering import Model

    return Model(tiny_folder, dtype="float32", device="cpu")


@pytest.fixture
def remote(tiny_folder, mode):
    from steering import Model

    return Model(tiny_folder, remote=True)
