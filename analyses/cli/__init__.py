"""The `steer` command. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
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
from analyses.cli.output import printable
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
    atexit.register(gc.freeze)  # or Python spends a second collecting torch's and transformers' objects
    try:
        app()
    except (SteeringError, OSError, MemoryError, RuntimeError) as error:
        if "--traceback" in sys.argv or (message := _message(error)) is None:
            raise
        sys.exit(printable(" ".join([f"Error: {message}", *getattr(error, "__notes__", ())])))


def _message(error: Exception) -> str | None:
    """None for a fault in the program, which keeps its traceback."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, SteeringError | OSError):
        return str(error)
    from steering.local import out_of_memory

    if out_of_memory(error):
        return "Out of memory. Use --dtype bfloat16, a smaller model, or --remote."
    return None
