"""A benchmark's rows, through `datasets`, from the hub or from a file."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from steering.errors import SteeringError, one_line

Source = str | os.PathLike[str]
Record = dict[str, Any]
HUB_TIMEOUT_SECONDS = 5


def hub_records(name: str, split: str) -> list[Record]:
    import datasets

    # `datasets` retries a dead hub for half a minute, so ask once, and on failure use only its cache.
    failure = _hub_failure(name)
    offline = datasets.config.HF_HUB_OFFLINE
    try:
        datasets.config.HF_HUB_OFFLINE = offline or failure is not None
        with _quiet():
            return datasets.load_dataset(name, split=split).to_list()
    except Exception as error:  # The hub's client and its transports each raise their own.
        raise SteeringError(
            f"{name} did not load from the Hugging Face hub ({one_line(failure or error)}). "
            "Check the connection, or download the data and give its file as the source."
        ) from error
    finally:
        datasets.config.HF_HUB_OFFLINE = offline


def file_records(source: Source) -> list[Record]:
    import datasets

    path = Path(source).expanduser()
    if not path.is_file():
        raise SteeringError(f"{path} is not a file. Check the name and the folder.")
    if path.suffix.lower() not in (".jsonl", ".json", ".parquet"):
        raise SteeringError(f"{path} is not in a benchmark's format. Give a .jsonl, .json or .parquet file.")
    if not path.stat().st_size:
        raise SteeringError(f"{path} is empty. Give one record a row.")
    read = datasets.Dataset.from_parquet if path.suffix.lower() == ".parquet" else datasets.Dataset.from_json
    try:
        # A lasting cache could answer for a file that has since been edited.
        with tempfile.TemporaryDirectory() as cache, _quiet():
            return read(glob.escape(str(path.resolve())), cache_dir=cache, keep_in_memory=True).to_list()
    except Exception as error:  # Each file format raises its own.
        raise SteeringError(
            f"{path} cannot be read ({one_line(error.__cause__ or error)}). Give one record a row, in UTF-8."
        ) from error


def _hub_failure(name: str) -> Exception | None:
    from huggingface_hub import HfApi

    try:
        HfApi().dataset_info(name, timeout=HUB_TIMEOUT_SECONDS)
    except Exception as error:
        return error
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """Without `datasets`' progress bars, which outlast these small files."""
    import datasets

    shown = datasets.is_progress_bar_enabled()
    if shown:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            datasets.enable_progress_bars()
