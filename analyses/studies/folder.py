"""Taking charge of a run folder, without harming what is not ours."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import tomli_w

from analyses.studies.spec import Study
from steering.atomic import write_text
from steering.errors import SteeringError

HEADER = "# Written by facet-steering: every setting of this run.\n"


@contextmanager
def claimed(folder: Path, study: Study, overwrite: bool) -> Iterator[None]:
    """Hold `folder` for one process. It must be new, empty, or an earlier run of this study and model."""
    if not overwrite:
        _check_ours(folder, study)
    (folder / "work").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "work" / "lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SteeringError(
            f"Another process is writing {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        for leftover in folder.rglob(".*.partial*"):
            leftover.unlink()
        # Until new results replace them, study.toml goes on describing the old ones.
        if not (folder / "results.nc").exists():
            write_study(folder, study)
        yield
    finally:
        lock.release()


def write_study(folder: Path, study: Study) -> None:
    write_text(folder / "study.toml", HEADER + tomli_w.dumps(study.model_dump(exclude_none=True)))


def _check_ours(folder: Path, study: Study) -> None:
    stored = folder / "study.toml"
    text = stored.read_text("utf-8", errors="replace") if stored.is_file() else ""
    if not text.startswith(HEADER):
        if folder.exists() and any(
            path.name != "work" and ".partial" not in path.name for path in folder.iterdir()
        ):
            raise SteeringError(
                f"{folder} holds other files and is no run folder. Choose another, or pass --overwrite."
            )
        return
    try:
        earlier = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        earlier = {}
    if (earlier.get("name"), earlier.get("model")) != (study.name, study.model):
        raise SteeringError(
            f"{folder} holds the study {earlier.get('name')} on {earlier.get('model')}. "
            "Choose another folder, or pass --overwrite."
        )
