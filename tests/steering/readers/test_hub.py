import json

import datasets
import pytest

from steering import Pair, SteeringError, read_pairs

TRAIN = [{"chosen": "NA", "rejected": "007"}]
TEST = [{"chosen": "c", "rejected": "d"}]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The real loader, offline, on a folder laid out as a hub repository. Returns the ids asked for."""
    folder = tmp_path / "repository"
    folder.mkdir()
    for split, records in {"train": TRAIN, "test": TEST}.items():
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, records)))
    load, asked = datasets.load_dataset, []

    def load_from_folder(name, subset, streaming):
        asked.append(name)
        if name != "someone/pairs-v1.0":
            raise ConnectionError("no route\nto the hub")
        return load(str(folder), subset, streaming=streaming, cache_dir=str(tmp_path / "cache"))

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets, "load_dataset", load_from_folder)
    monkeypatch.chdir(tmp_path)
    return asked


def test_a_hub_id_is_read_by_split(hub):
    assert read_pairs("someone/pairs-v1.0", split="test") == [Pair("c", "d")]
    with pytest.raises(SteeringError, match="several splits: train, test"):
        read_pairs("someone/pairs-v1.0")


def test_an_unreachable_hub_is_one_line(hub):
    with pytest.raises(SteeringError, match=r"not a file here.*no route to the hub"):
        read_pairs("someone/else")


@pytest.mark.parametrize(
    "name", ["pairs.csv", "data/pairs.csv", "data/pairs.cvs", "pairs", "repository/pairs"]
)
def test_a_missing_file_is_not_sent_to_the_hub(hub, name):
    with pytest.raises(SteeringError, match="does not exist"):
        read_pairs(name)
    assert hub == []


def test_datasets_objects_are_sources():
    splits = datasets.DatasetDict(
        train=datasets.Dataset.from_list(TRAIN), test=datasets.Dataset.from_list(TEST)
    )
    assert read_pairs(splits["train"].with_format("numpy")) == [Pair("NA", "007")]
    assert read_pairs(splits, split="test") == [Pair("c", "d")]
    with pytest.raises(SteeringError, match="no split named dev"):
        read_pairs(splits, split="dev")
