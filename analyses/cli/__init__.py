"""The `steer` command. Commands import what they need when they run, so that `--help` is instant."""

import logging
import os
import sys
from typing import Annotated

import typer

from analyses.cli import (
    annotate,
    doctor,
    drafting,
    export,
    extract,
    generate,
    judge,
    pairs,
    report,
    run,
    sweep,
)
from steering.errors import SteeringError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(pairs.pairs)
app.command()(extract.extract)
app.command()(generate.generate)
app.command()(sweep.sweep)
app.command()(run.run)
app.command()(run.init)
app.command()(report.report)
app.command()(judge.judge)
app.command()(annotate.annotate)
app.command()(doctor.doctor)
app.command()(export.export)
app.command()(drafting.draft)
app.command()(drafting.translate)


@app.callback()
def options(
    traceback: Annotated[bool, typer.Option("--traceback", help="Show the traceback of a failure.")] = False,
) -> None:
    """Build, apply and test contrastive steering vectors."""


def main() -> None:
    logging.getLogger("analyses").addHandler(logging.StreamHandler())
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        app()
    except (SteeringError, OSError, MemoryError) as error:
        if "--traceback" in sys.argv:
            raise
        sys.exit(f"Error: {str(error) or 'Out of memory. Use a smaller model, or --remote.'}")
