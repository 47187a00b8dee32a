"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from steering.errors import SteeringError

if TYPE_CHECKING:
    import xarray as xr

Number = TypeVar("Number", int, float)

VectorsFile = Annotated[Path, typer.Argument(help="A vectors file.")]
ModelName = Annotated[str | None, typer.Option("--model", help="A hub id or a folder.")]
Dtype = Annotated[
    str | None, typer.Option(help="float32, bfloat16 or float16. By default, what suits the machine.")
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or mps. By default, the best that there is.")]
Remote = Annotated[bool, typer.Option("--remote", help="Run on NDIF, at NDIF_HOST with NDIF_API_KEY.")]
Chat = Annotated[bool, typer.Option("--chat", help="Put the text through the model's chat template.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Label = Annotated[str | None, typer.Option(help="Which one, where the file holds several.")]


def model_of(vectors: "xr.Dataset", name: str | None) -> str:
    """The model that was named, or else the one that the vectors came from."""
    if name is None and not vectors["revision"].item():
        raise SteeringError("These vectors do not say which model they came from. Name it with --model.")
    return name or str(vectors["model"].item())


def numbers(option: str, values: list[str] | None, kind: type[Number]) -> list[Number] | None:
    """The numbers in a repeatable option, each of whose values may list several with commas."""
    try:
        return (
            [kind(part) for value in values for part in value.replace(",", " ").split()] if values else None
        )
    except ValueError:
        raise SteeringError(
            f"{option} takes numbers with commas between, such as 8,12,16. It got {' '.join(values or [])}."
        ) from None
