"""`steer pairs`: check, preview and convert contrast pairs, without a model."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from analyses.cli import sources
from analyses.cli.options import Overwrite, check_jsonl_output
from analyses.cli.output import counted, json_line, say
from steering.atomic import write_text
from steering.items import as_record

PREVIEWED_ROWS = 3
PREVIEW_WIDTH = 160
SIDES = ("positive", "negative")


def pairs(
    source: sources.Source,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl file to write.")] = None,
    overwrite: Overwrite = False,
    items: Annotated[
        bool,
        typer.Option(
            "--items", help="Give test items; --positive and --negative then name target and other."
        ),
    ] = False,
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
    method: sources.Method = None,
    language: sources.Language = None,
    template: sources.Template = None,
    noun: sources.Noun = None,
    seed: sources.Seed = 0,
) -> None:
    """Read a file of pairs or build a built-in task, and show problems and a preview. Loads no model."""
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
        template=template,
        noun=noun,
        seed=seed,
    )
    if source not in sources.TASKS:
        options.refuse(("method", "language", "seed"), f"{source} is not a built-in task (guilt, polysemy).")
    if output is not None:
        check_jsonl_output(output, overwrite)
    records = _items(source, options) if items else _pairs(source, options)
    if output is not None:
        write_text(output, "".join(json_line(record) for record in records))
        say(f"Wrote {output}.")
    _preview(records)


def _pairs(source: str, options: sources.SourceOptions) -> Sequence[Mapping[str, Any]]:
    found = sources.resolve_pairs(source, options)
    say(f"{counted(len(found.rows), 'pair')} from {source}.")
    if source not in sources.TASKS:
        roles = (role if role == column else f"{column} as {role}" for role, column in found.columns.items())
        say(f"Columns read: {', '.join(roles)}.")
        if found.unused:
            say(f"Columns not read: {', '.join(found.unused)}.")
    for problem in found.problems or ["No problems found."]:
        say(problem)
    return found.records()


def _items(source: str, options: sources.SourceOptions) -> Sequence[Mapping[str, Any]]:
    found = sources.resolve_items(source, options)
    say(f"{counted(len(found), 'item')} from {source}.")
    return [as_record(item) | labels for item, labels in found]


def _preview(records: Sequence[Mapping[str, Any]]) -> None:
    for record in records[:PREVIEWED_ROWS]:
        shown = {key: _flat(value) for key, value in record.items() if key != "lead"}
        # Long texts are shown from just before the place where the two sides part.
        positive, negative = (shown.get(side, "") for side in SIDES)
        shared = sum(1 for _ in takewhile(bool, map(str.__eq__, positive, negative)))
        longest = max(len(positive), len(negative))
        start = max(0, min(shared - PREVIEW_WIDTH // 4, longest - PREVIEW_WIDTH))
        say("")
        for key, value in shown.items():
            skipped = start if key in SIDES else 0
            cut = "..." * (len(value) > skipped + PREVIEW_WIDTH)
            say(f'  {key:<9} {"..." * (skipped > 0)}"{value[skipped : skipped + PREVIEW_WIDTH]}"{cut}')


def _flat(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(f"<{message['role']}> {message['content']}" for message in value)
    return str(value)
