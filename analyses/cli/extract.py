"""`steer extract`: pairs to vectors."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from analyses.cli import sources
from analyses.cli.options import Chat, Device, Dtype, Overwrite, Remote
from analyses.cli.output import counted, resumable, say
from steering.atomic import refuse_overwrite
from steering.errors import SteeringError


def extract(
    source: sources.Source,
    model: Annotated[str, typer.Option(help="A hub id or a folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .nc file to write.")],
    concept: Annotated[str | None, typer.Option(help="The vector's name. By default, the file's.")] = None,
    method: Annotated[
        str | None, typer.Option(help="A built-in task's method, or a label for a file.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="A built-in task's language, or a label for a file.")
    ] = None,
    aggregator: Annotated[str, typer.Option(help="mean or pca.")] = "mean",
    read: Annotated[str, typer.Option(help="Read the last token, each pair's span, or the mean.")] = "last",
    chat: Chat = False,
    dtype: Dtype = None,
    device: Device = None,
    remote: Remote = False,
    overwrite: Overwrite = False,
    positive: sources.Positive = None,
    negative: sources.Negative = None,
    prompt: sources.Prompt = None,
    label: sources.Label = None,
    text: sources.Text = None,
    balance: sources.Balance = False,
    negative_file: sources.NegativeFile = None,
    sheet: sources.Sheet = None,
    subset: sources.Subset = None,
    split: sources.Split = None,
    template: sources.Template = None,
    noun: sources.Noun = None,
    seed: sources.Seed = 0,
) -> None:
    """Extract a steering vector at every layer from contrast pairs."""
    if output.suffix.lower() != ".nc":
        raise SteeringError(
            f"{output} would be NetCDF. End its name with .nc; `steer export` writes other formats."
        )
    refuse_overwrite(output, overwrite)
    options = sources.SourceOptions(
        positive=positive,
        negative=negative,
        prompt=prompt,
        label=label,
        text=text,
        balance=balance,
        negative_file=negative_file,
        sheet=sheet,
        subset=subset,
        split=split,
        method=method,
        language=language,
        template=template or ("mixed" if source == "guilt" else None),
        noun=noun,
        seed=seed,
    )
    found = sources.resolve_pairs(source, options)
    if found.unused and source not in sources.TASKS:
        say(f"Columns not read: {', '.join(found.unused)}.")
    for problem in found.problems:
        say(problem)
    if len(splits := found.grouped("split")) > 1:
        names = ", ".join(str(name) for (name,) in splits)
        raise SteeringError(
            f"{source} holds several splits: {names}. Choose the training pairs with --split."
        )

    asked = {"concept": concept, "method": method, "language": language, "template": None}
    defaults = {"concept": Path(source).stem, "method": "custom", "language": "en", "template": "none"}
    groups = found.grouped(*asked)
    dims = [dim for dim in asked if dim != "template" or len({key[-1] for key in groups}) > 1]
    sets = []
    for key, pairs in groups.items():
        own = dict(zip(asked, key, strict=True))
        # An option labels rows that have no label of their own, and selects among rows that do.
        if all(asked[dim] in (None, own[dim]) or own[dim] is None for dim in asked):
            sets.append(({dim: own[dim] or asked[dim] or defaults[dim] for dim in dims}, pairs))
    if not sets:
        have = "; ".join(" / ".join(filter(None, key)) for key in list(groups)[:5])
        raise SteeringError(f"No pair of {source} has those labels. It has: {have}.")

    from steering import Model, extract_many, save_vectors

    handle = Model(
        Path(model).resolve() if Path(model).is_dir() else model, dtype=dtype, device=device, remote=remote
    )
    work = output.with_name(f".{output.name}.work")
    with resumable(work), handle.storing(work):
        vectors = extract_many(handle, sets, aggregator=aggregator, read=read, chat=chat, seed=seed)
        save_vectors(vectors, output, overwrite=overwrite)
    shutil.rmtree(work)
    used = counted(sum(len(pairs) for _, pairs in sets), "pair")
    say(f"Wrote {output}: {counted(len(sets), 'vector')} at layers 0 to {handle.n_layers - 1}, from {used}.")
