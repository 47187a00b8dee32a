"""`steer report`: rebuild a report from stored results."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or a folder of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The HTML file. By default, RUN/report.html.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that no earlier report wrote.")
    ] = False,
) -> None:
    """Write one HTML report, with its tables and figures, from finished runs. Loads no model."""
    from analyses import write_report

    typer.echo(
        f"Wrote {write_report(runs, output, overwrite=overwrite)}, with tables/ and figures/ beside it."
    )
