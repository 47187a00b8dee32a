import os
from pathlib import Path

import pytest

# nnsight's default host is the public service, which no test may reach.
os.environ.setdefault("NDIF_HOST", "http://127.0.0.1:9")
# Tiny models gain nothing from threads, and stall when test workers compete for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_model():
    from steering import Model
    from tests.models import tiny_module

    return Model(*tiny_module())


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """A tiny Llama saved as a checkpoint, for commands."""
    from tests.models import tiny_module

    folder = tmp_path_factory.mktemp("tiny-llama")
    for part in tiny_module():
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_vectors(tiny_model):
    from steering import extract

    pairs = [
        (f"{name} walked to the river", f"{name} paid the money") for name in ("He", "She", "Bob", "Emma")
    ]
    return extract(tiny_model, pairs, concept="river")


@pytest.fixture(scope="session")
def smol():
    from steering import Model
    from tests.models import SMOL

    return Model(SMOL, dtype="float32", device="cpu")
