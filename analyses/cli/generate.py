"""`steer generate`: unsteered and steered text, side by side."""

from typing import Annotated

import typer

from analyses.cli.options import Chat, Device, Dtype, Label, ModelName, Remote, VectorsFile, model_of, numbers
from analyses.cli.output import printable


def generate(
    file: VectorsFile,
    prompts: Annotated[list[str], typer.Argument(help="One or more prompts.")],
    layer: Annotated[list[str], typer.Option(help="The layer to steer; several with commas.")],
    strength: Annotated[float, typer.Option(help="The vector is multiplied by this.")] = 1.0,
    operator: Annotated[str, typer.Option(help="add or project.")] = "add",
    positions: Annotated[str, typer.Option(help="all, prompt, last, generated or span.")] = "all",
    span: Annotated[str | None, typer.Option(help="The words that --positions span steers.")] = None,
    max_new_tokens: Annotated[int, typer.Option(help="The most tokens to write.")] = 32,
    temperature: Annotated[float, typer.Option(help="0 is greedy.")] = 0.0,
    top_p: Annotated[float, typer.Option(help="The nucleus to sample from.")] = 1.0,
    seed: Annotated[int, typer.Option(help="The seed for sampling.")] = 0,
    chat: Chat = False,
    model: ModelName = None,
    dtype: Dtype = None,
    device: Device = None,
    remote: Remote = False,
    concept: Label = None,
    method: Label = None,
    language: Label = None,
    template: Label = None,
    aggregator: Label = None,
) -> None:
    """Continue prompts without and with a vector."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from steering import Item, Steer, SteeringError, load_vectors, select

    if span is not None and positions != "span":
        raise SteeringError("--span has no effect without --positions span. Add that, or leave it out.")
    vectors = select(
        load_vectors(file),
        concept=concept,
        method=method,
        language=language,
        template=template,
        aggregator=aggregator,
    )
    steer = Steer(vectors, numbers("--layer", layer, int) or [], strength, operator, positions)

    from steering.generation import generate_items
    from steering.model import Model, as_items

    name, revision = model_of(vectors, model, remote)
    handle = Model(name, dtype=dtype, device=device, remote=remote, revision=revision)
    items = as_items([Item(prompt, span=span) for prompt in prompts], chat)
    requests = [(item, each) for item in items for each in (None, steer)]
    texts = generate_items(handle, requests, max_new_tokens, temperature=temperature, top_p=top_p, seed=seed)
    if None in texts:
        raise SteeringError(
            "The activations overflowed while generating. Lower --strength, or use --dtype float32."
        )
    table = Table(show_lines=True)
    for heading in ("Prompt", "Unsteered", "Steered"):
        table.add_column(heading, overflow="fold")
    for cells in zip(prompts, texts[::2], texts[1::2], strict=True):
        table.add_row(*(Text("\n".join(map(printable, str(cell).split("\n")))) for cell in cells))
    Console().print(table)
