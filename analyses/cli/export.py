"""`steer export`: write one vector for llama.cpp or another tool."""

from pathlib import Path
from typing import Annotated

import typer

from analyses.cli.options import Label, Overwrite, VectorsFile


def export(
    file: VectorsFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .gguf or .safetensors file to write.")],
    layer: Annotated[
        list[int] | None, typer.Option(help="A layer to write; repeat it for several. By default, all.")
    ] = None,
    strength: Annotated[float, typer.Option(help="The directions are multiplied by this.")] = 1.0,
    concept: Label = None,
    method: Label = None,
    language: Label = None,
    template: Label = None,
    aggregator: Label = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a vector as a control vector for llama.cpp, or as safetensors."""
    from steering import export_vectors, load_vectors, select

    vectors = select(
        load_vectors(file),
        concept=concept,
        method=method,
        language=language,
        template=template,
        aggregator=aggregator,
    )
    layers = export_vectors(vectors, output, layer=layer or None, strength=strength, overwrite=overwrite)
    listed = f"layer{'s' * (len(layers) > 1)} {', '.join(map(str, layers))}"
    typer.echo(f"Wrote {output}: {listed}, at strength {strength:g}.")
    if output.suffix.lower() == ".gguf" and not layer:
        if 0 in vectors["layer"]:
            typer.echo("Layer 0 is left out, because llama.cpp cannot steer it.")
        if len(layers) > 1:
            typer.echo(
                "llama.cpp adds all of these layers at once. To steer one, export with --layer L, "
                "or run it with --control-vector-layer-range L L."
            )
