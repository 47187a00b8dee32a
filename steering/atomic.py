"""Writing a file so that it is never seen half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steering.errors import SteeringError

SCRATCH_NAMES = ".*.[0-9]*.partial*"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename is None:  # a failed write does not say where
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of killed processes. Only for a folder that nothing else is writing."""
    for scratch in folder.rglob(SCRATCH_NAMES):
        scratch.unlink()


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def refuse_overwrite(path: str | Path, overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise SteeringError(
            f"{path} already exists. Choose another name, or pass --overwrite (overwrite=True)."
        )
