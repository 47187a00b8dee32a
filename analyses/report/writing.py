"""Writing a report's files."""

import os
from collections.abc import Sequence
from pathlib import Path

from analyses.report.page import render
from analyses.report.privacy import shareable
from analyses.report.runs import Source, gather, labelled
from analyses.results import Results
from steering.atomic import refuse_overwrite, write_text
from steering.errors import SteeringError

LISTING = ".report-files"
"""Names the files that reports wrote in its folder, which tells them from the user's own."""


def write_report(
    runs: Source | Sequence[Source], path: str | os.PathLike[str] | None = None, *, overwrite: bool = False
) -> Path:
    """Write one offline HTML file, with `tables/` and `figures/` beside it, and return its path.

    `runs` is a run folder, a folder of run folders, a `Results`, or a list of those. By default the report
    is `report.html` in the one folder given, or in the folder that holds all the runs. It replaces an
    earlier report's files, and other files only with `overwrite`.
    """
    sources = [runs] if isinstance(runs, str | os.PathLike | Results) else list(runs)
    results, left_out = gather(sources)
    path = _default_path(sources) if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise SteeringError(f"{path} is not the name of an HTML file. Give one such as report.html.")
    page, files = render(labelled([shareable(run) for run in results]), left_out)
    files[path.name] = page

    folder = path.parent
    earlier = (
        set((folder / LISTING).read_text("utf-8").splitlines()) if (folder / LISTING).exists() else set()
    )
    own_folder = path.resolve() == results[0].folder.resolve() / "report.html"
    for name in files.keys() - earlier:
        refuse_overwrite(folder / name, overwrite or own_folder)
    write_text(folder / LISTING, "\n".join(sorted(earlier | files.keys())))
    for name, text in files.items():
        write_text(folder / name, text)
    # A table left from an earlier report would pass for one of this report's.
    for file in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        if file.relative_to(folder).as_posix() in earlier - files.keys():
            file.unlink()
    write_text(
        folder / LISTING, "\n".join(sorted(name for name in {*earlier, *files} if (folder / name).exists()))
    )
    return path


def _default_path(sources: Sequence[Source]) -> Path:
    folders = [source.folder if isinstance(source, Results) else Path(source) for source in sources]
    if len({folder.resolve() for folder in folders}) == 1:
        return folders[0] / "report.html"
    if len({folder.resolve().parent for folder in folders}) > 1:
        raise SteeringError("These runs are in different folders. Name the report's file with -o (path=).")
    return folders[0].resolve().parent / "report.html"
