"""From what a user passes as a judge to a `Judge`."""

import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import cast

from analyses.judges.base import Judge
from analyses.judges.embedding import EmbeddingJudge
from analyses.judges.rules import CallableJudge, JudgeFunction, NameJudge
from steering.errors import SteeringError

JudgeLike = Judge | JudgeFunction | str


def as_judge(judge: JudgeLike) -> Judge:
    """A `Judge`, a function of (text, target description, other description), or a judge's name.

    The names are "names", "embedding" and "module:function". The last imports and runs that module, so
    take it from the command line only, never from a file that someone else may have written.
    """
    if judge == "names":
        return NameJudge()
    if judge == "embedding":
        return EmbeddingJudge()
    if isinstance(judge, str):
        judge = _import(judge)
    if isinstance(judge, type) or not callable(judge):
        raise SteeringError(
            f"{judge!r} is not a judge. Pass a function, or an instance such as EmbeddingJudge()."
        )
    if isinstance(judge, Judge) and _takes(judge, 2):
        return judge
    if not _takes(judge, 3):
        raise SteeringError(
            "A judge function takes three arguments: text, target_description, other_description."
        )
    return CallableJudge(cast(JudgeFunction, judge))


def _takes(function: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[""] * count)
    except (TypeError, ValueError):
        return False
    return True


def _import(path: str) -> Judge | JudgeFunction:
    module, _, attribute = path.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), attribute]):
        raise SteeringError(f"There is no judge called {path!r}. Choose embedding, names or module:function.")
    # An installed command does not look in the working folder. Last on the path, it shadows no library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise SteeringError(
            f"Cannot load the judge {path}: {error!r}. Name a function in a module that is installed or in "
            "this folder, without .py."
        ) from error
