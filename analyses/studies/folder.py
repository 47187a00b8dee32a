"""Taking charge of a run folder, without harming what is not ours."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import tomli_w
import xarray as xr

from analyses.results import FORMAT_VERSION
from analyses.studies.spec import Study
from steering.atomic import SCRATCH_NAMES, remove_leftovers, write_text
from steering.errors import SteeringError

HEADER = "# Written by facet-steering: every setting of this run.\n"


@contextmanager
def claimed(folder: Path, study: Study, overwrite: bool) -> Iterator[None]:
    """Hold `folder` for one process. It must be new, empty, or an earlier run of this study and model."""
    if folder.is_file():
        raise SteeringError(f"{folder} is a file, and a run needs a folder. Choose another name.")
    if not overwrite:
        _check_ours(folder, study)
        _check_format(folder)
    (folder / "work").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "work" / "lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SteeringError(
            f"Another process is writing {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        remove_leftovers(folder)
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
            path.name != "work" and not path.match(SCRATCH_NAMES) for path in folder.iterdir()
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


def _check_format(folder: Path) -> None:
    version = FORMAT_VERSION
    # Missing or damaged results are what a rerun mends.
    with suppress(OSError, ValueError), xr.open_dataset(folder / "results.nc", engine="h5netcdf") as results:
        version = results.attrs.get("format_version", version)
    if version > FORMAT_VERSION:
        raise SteeringError(
            f"{folder} holds a newer release's results (format {version}). "
            "Upgrade facet-steering, choose another folder, or pass --overwrite."
        )
