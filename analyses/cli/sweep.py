"""`steer sweep`: choose a setting on a user's items, test it, and report."""

from pathlib import Path
from typing import Annotated

import typer

from analyses.cli.options import (
    Chat,
    Dtype,
    JudgeModel,
    JudgeName,
    JudgeUrl,
    Label,
    ModelName,
    Overwrite,
    Remote,
    VectorsFile,
    judge_settings,
    model_of,
    numbers,
    refuse_remote_dtype,
)
from analyses.cli.run import run_and_tell
from steering.errors import SteeringError


def sweep(
    file: VectorsFile,
    items: Annotated[
        str, typer.Argument(help="Prompts, with target and other continuations or descriptions.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run folder.")],
    layers: Annotated[
        list[str] | None, typer.Option("--layers", "--layer", help="Such as 8,12,16. By default, all.")
    ] = None,
    strengths: Annotated[
        list[str] | None, typer.Option("--strengths", "--strength", help="By default 1,2,3,4,5.")
    ] = None,
    positions: Annotated[
        list[str] | None,
        typer.Option(help="all (the default), prompt, last, generated, span; repeat it for several."),
    ] = None,
    operator: Annotated[str, typer.Option(help="add or project.")] = "add",
    perplexity_budget: Annotated[
        float, typer.Option(help="The most that perplexity may grow, as a factor.")
    ] = 1.5,
    full_grid: Annotated[
        bool, typer.Option("--full-grid", help="Score every cell on every dev item.")
    ] = False,
    target_description: Annotated[str | None, typer.Option(help="What steered text should show.")] = None,
    other_description: Annotated[str | None, typer.Option(help="What it shows otherwise.")] = None,
    max_new_tokens: Annotated[
        int | None, typer.Option(help="The tokens to write for a judge; by default 24.")
    ] = None,
    judge: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    prompt: Annotated[str | None, typer.Option(help="The column of prompts.")] = None,
    target: Annotated[str | None, typer.Option(help="The column of continuations to favour.")] = None,
    other: Annotated[str | None, typer.Option(help="The column of continuations to disfavour.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of the dev and test split.")] = 0,
    chat: Chat = False,
    model: ModelName = None,
    dtype: Dtype = None,
    remote: Remote = False,
    concept: Label = None,
    method: Label = None,
    language: Label = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose layer and strength on half of your items, test the choice on the rest, and write a report."""
    from analyses.studies.spec import anchored, validated
    from steering import load_vectors

    refuse_remote_dtype(dtype, remote)
    if bool(target_description) != bool(other_description):
        raise SteeringError("A judge needs both --target-description and --other-description. Add the other.")
    name, revision = model_of(load_vectors(file), model, remote)
    columns = {"prompt": prompt, "target": target, "other": other}
    experiment = {
        "task": "custom",
        "vectors": str(file),
        "items": items,
        "item_columns": {field: column for field, column in columns.items() if column},
        "concepts": concept and [concept],
        "methods": method and [method],
        "languages": language and [language],
        "positions": [mode for modes in positions or ["all"] for mode in modes.split(",")],
        "operators": [operator],
        "target_description": target_description,
        "other_description": other_description,
        "max_new_tokens": max_new_tokens,
        "chat": chat,
    }
    settings = {
        # A run folder is refused to a study of another name, so one vector's results outlive the next sweep.
        "name": f"sweep of {file.name}",
        "model": name,
        "revision": revision,
        "dtype": dtype,
        "seed": seed,
        "layers": numbers("--layers", layers, int),
        "strengths": numbers("--strengths", strengths, float),
        "perplexity_budget": perplexity_budget,
        "race": not full_grid,
        "judge": judge_settings(judge, judge_url, judge_model),
        "experiments": [experiment],
    }
    study = validated({key: value for key, value in settings.items() if value is not None}, "steer sweep")
    run_and_tell(anchored(study, Path.cwd()), output, remote, judge, overwrite)
