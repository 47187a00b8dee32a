"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from steering.atomic import refuse_overwrite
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
JudgeName = Annotated[
    str | None, typer.Option("--judge", help="embedding (the default), names, or module:function.")
]
JudgeUrl = Annotated[
    str | None, typer.Option(help="An OpenAI-compatible URL. Its key goes in FACET_STEERING_API_KEY.")
]
JudgeModel = Annotated[str | None, typer.Option(help="The model at --judge-url, or for --judge embedding.")]


def model_of(vectors: "xr.Dataset", name: str | None, remote: bool) -> tuple[str, str | None]:
    """The model that was named, or else the one that the vectors came from, and the revision to load."""
    source, revision = str(vectors["model"].item()), str(vectors["revision"].item())
    if name is None and not revision:
        raise SteeringError("These vectors do not say which model they came from. Name it with --model.")
    name = name or source
    # A hub model may have had commits since. A server chooses its own, and a folder has only one.
    pinned = revision and name == source and not remote and not Path(name).is_dir()
    return name, revision if pinned else None


def judge_settings(name: str | None, url: str | None, model: str | None) -> dict[str, str | None] | None:
    """The judge options, checked, as a study's [judge] table."""
    if name and url:
        raise SteeringError("--judge and --judge-url each choose a judge. Pass one of them.")
    if url and not model:
        raise SteeringError("--judge-url needs a model. Pass its name as --judge-model.")
    if model and not url and name != "embedding":
        raise SteeringError(
            "--judge-model goes with --judge-url or with --judge embedding. Pass one of them."
        )
    return {"url": url, "model": model} if model else None


def refuse_remote_dtype(dtype: str | None, remote: bool) -> None:
    if dtype and remote:
        raise SteeringError("An NDIF server chooses its own dtype. Leave out --dtype, or --remote.")


def check_jsonl_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".jsonl":
        raise SteeringError(f"{path} would hold JSON Lines. End its name with .jsonl.")
    refuse_overwrite(path, overwrite)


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
