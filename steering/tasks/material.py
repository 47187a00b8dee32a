"""Finds and validates the data files: the user's folder first, then the shipped one."""

import os
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Formatter
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from steering.errors import SteeringError

USER_FOLDER_VARIABLE = "FACET_STEERING_DATA"
SHIPPED = Path(__file__).parents[1] / "data"

Phrase = Annotated[str, Field(min_length=1)]


class Material(BaseModel):
    """A data file, or a table in one. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


M = TypeVar("M", bound=Material)


def slots(*required: str, optional: Iterable[str] = ()) -> AfterValidator:
    """Checks the {placeholders} of a wording when its file loads, where the error can name the file."""
    allowed = [*required, *optional]

    def check(wording: str) -> str:
        found = [(slot, spec or how) for _, slot, spec, how in Formatter().parse(wording) if slot is not None]
        for slot, formatting in found:
            if slot not in allowed or formatting:
                raise ValueError(f"{wording!r} may use only these placeholders: {', '.join(allowed)}")
        for slot in required:
            if f"{{{slot}}}" not in wording:
                raise ValueError(f"{wording!r} lacks {{{slot}}}")
        return wording

    return AfterValidator(check)


def check_choice(what: str, value: object, valid: Sequence[str]) -> None:
    if value not in valid:
        raise SteeringError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(repr, valid))}.")


def _roots() -> list[Path]:
    named = os.environ.get(USER_FOLDER_VARIABLE)
    if not named:
        return [SHIPPED]
    folder = Path(named).expanduser()
    if not folder.is_dir():
        raise SteeringError(f"{USER_FOLDER_VARIABLE} names {named}, which is not a folder. Fix or unset it.")
    return [folder, SHIPPED]


def files(pattern: str) -> list[Path]:
    """The data files that match a glob pattern, the user's first. Editors' hidden files are left out."""
    return [path for root in _roots() for path in sorted(root.glob(pattern)) if not path.name.startswith(".")]


def find(folder: str, name: str, what: str) -> Path:
    """The file `folder/name.toml`. `what` says what the name is, for the error."""
    found = {path.stem: path for path in reversed(files(f"{folder}/*.toml"))}
    check_choice(what, name, sorted(found))
    return found[name]


def read(path: Path, shape: type[M]) -> M:
    try:
        return shape.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise SteeringError(f"{path} cannot be read as UTF-8 TOML: {error}. Correct the file.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = problem["msg"].removeprefix("Value error, ")
        raise SteeringError(f"{path}: {f'{key}: ' if key else ''}{cause}. Correct the file.") from error
