"""Finding the runs that a report covers, and naming them."""

import os
from collections.abc import Sequence
from pathlib import Path

from analyses.results import Results, load_results
from steering.errors import SteeringError

Source = str | os.PathLike[str] | Results


def gather(sources: Sequence[Source]) -> tuple[list[Results], list[str]]:
    """The finished runs, and a note for each unfinished one in a folder of runs."""
    runs: list[Results] = []
    notes, seen = [], set()
    for source in sources:
        if isinstance(source, Results):
            runs.append(source)
            continue
        folder = Path(source)
        if not folder.is_dir():
            raise SteeringError(f"{folder} is not a folder. Give a run folder, or a folder of run folders.")
        finished = sorted(path.parent for path in folder.rglob("results.nc"))
        if (folder / "results.nc").exists() or not finished:
            finished = [folder]
        else:
            started = sorted(path.parent for path in folder.glob("*/**/study.toml"))
            notes += [
                f"{path.relative_to(folder)} is unfinished, and is left out."
                for path in started
                if path not in finished
            ]
        runs += [load_results(path) for path in finished if path.resolve() not in seen]
        seen |= {path.resolve() for path in finished}
    if not runs:
        raise SteeringError("There is no run to report on. Give at least one run folder.")
    return runs, notes


def labelled(runs: Sequence[Results]) -> dict[str, Results]:
    """Each run under a name of its own: its study and its model, and its place if those are not enough."""
    names = [
        f"{run.study.get('name') or run.folder.resolve().name} on {Path(run.facts['model']).name}"
        for run in runs
    ]
    return {
        name + f" (run {place})" * (names.count(name) > 1): run
        for place, (name, run) in enumerate(zip(names, runs, strict=True), 1)
    }
