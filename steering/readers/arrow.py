"""Parquet files, `datasets` objects and data sets on the Hugging Face hub."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from steering.errors import SteeringError, one_line
from steering.readers.rows import check_size, listed


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            unpacked = sum(group.total_byte_size for group in groups)
            check_size(str(path), rows=file.metadata.num_rows, size=unpacked)
            for batch in file.iter_batches():
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise SteeringError(
            f"{path} cannot be read as Parquet ({one_line(error)}). Save it again."
        ) from error


def hub_records(name: str, subset: str | None, split: str | None) -> Iterator[dict[str, Any]]:
    import datasets

    try:
        # Streamed, so that a data set over the limit is refused before it is downloaded.
        dataset = choose_split(name, datasets.load_dataset(name, subset, streaming=True), split)
        recorded = (dataset.info.splits or {}).get(str(dataset.split))
        if recorded is not None:
            check_size(name, rows=recorded.num_examples or 0, size=recorded.num_bytes or 0)
        yield from dataset
    except SteeringError:
        raise
    except Exception as error:  # The hub's client, its transports and each file format raise their own.
        raise SteeringError(
            f"{name} is not a file here, and did not load from the Hugging Face hub ({one_line(error)}). "
            "Check the name, --subset and the connection, or download the file."
        ) from error


def choose_split(name: str, splits: Mapping[str, Any], split: str | None) -> Any:
    if split is None and len(splits) == 1:
        return next(iter(splits.values()))
    if split is None or split not in splits:
        problem = "has several splits" if split is None else f"has no split named {split}. It has"
        raise SteeringError(f"{name} {problem}: {listed(list(splits))}. Choose one with --split.")
    return splits[split]
