import os
from pathlib import Path

import pytest

# nnsight's default host is the public service, which no test may reach.
os.environ.setdefault("NDIF_HOST", "http://127.0.0.1:9")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
