"""SOURCE and its options, for every command that reads pairs."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from steering.errors import SteeringError

if TYPE_CHECKING:
    from steering.items import Item
    from steering.readers.pairset import PairSet
    from steering.readers.rows import Table

TASKS = ("guilt", "polysemy")


def _file(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading a file")


def _task(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Built-in tasks")


Source = Annotated[
    str,
    typer.Argument(help="A CSV, TSV, JSON, JSON Lines, Parquet or Excel file, a hub id, guilt or polysemy."),
]
Positive = Annotated[
    str | None, _file("The column to steer towards, or the positive label of labelled rows.")
]
Negative = Annotated[str | None, _file("The column to steer away from, or the negative label.")]
Prompt = Annotated[
    str | None, _file("The column that both answers follow; '' for none. Dots lead into nested ones.")
]
Label = Annotated[str | None, _file("The column of labels, for rows that are not paired.")]
Text = Annotated[str | None, _file("The column of texts, for rows that are not paired.")]
Balance = Annotated[bool, _file("Sample the larger class down to the size of the smaller.", "--balance")]
NegativeFile = Annotated[
    Path | None, _file("Negative texts, line for line with the positive ones in SOURCE.")
]
Sheet = Annotated[str | None, _file("The sheet of an Excel workbook.")]
Subset = Annotated[str | None, _file("The configuration of a hub data set.")]
Split = Annotated[
    str | None, typer.Option(help="The split of a task, a hub data set or a file's split column.")
]
Method = Annotated[str | None, _task("winograd (the default), hangman, mcq or mcq-balanced.")]
Language = Annotated[str | None, _task("en (the default), fr, zh or ja.")]
Template = Annotated[str | None, _task("One template of the guilt problem, instead of all.")]
Noun = Annotated[str | None, _task("One noun of the word-sense problem, instead of all.")]
Seed = Annotated[int, _task("The seed of the task's sampling.")]


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """The values of the options above. For a file, `method` and `language` are left to the command."""

    positive: str | None = None
    negative: str | None = None
    prompt: str | None = None
    label: str | None = None
    text: str | None = None
    balance: bool = False
    negative_file: Path | None = None
    sheet: str | None = None
    subset: str | None = None
    split: str | None = None
    method: str | None = None
    language: str | None = None
    template: str | None = None
    noun: str | None = None
    seed: int = 0

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Stop if one of these options was given, since it would have no effect."""
        for field in fields(self):
            if field.name in names and getattr(self, field.name) != field.default:
                raise SteeringError(f"{reason} Leave out --{field.name.replace('_', '-')}.")


CLASS_OPTIONS = ("label", "text", "balance")
FILE_OPTIONS = ("positive", "negative", "prompt", *CLASS_OPTIONS, "negative_file", "sheet", "subset")


def resolve_pairs(source: str, options: SourceOptions) -> "PairSet":
    """The pairs of a built-in task or a user's source, each with its row and labels."""
    from steering.readers.pairs import KNOWN_COLUMNS, table_pairs

    return table_pairs(
        _table(source, options, "pairs", KNOWN_COLUMNS),
        positive=options.positive,
        negative=options.negative,
        prompt=options.prompt,
        label=options.label,
        text=options.text,
        balance=options.balance,
    )


def resolve_items(source: str, options: SourceOptions) -> "list[tuple[Item, dict[str, str]]]":
    """Test items, each with its other labels. `positive` and `negative` name target and other."""
    from steering.readers.items import ITEM_LABELS, KNOWN_COLUMNS, item_columns, table_items
    from steering.readers.pairset import label_columns, read_labels

    options.refuse((*CLASS_OPTIONS, "negative_file"), "Items are read one to a row.")
    named = {"prompt": options.prompt, "target": options.positive, "other": options.negative}
    table = _table(source, options, "items", KNOWN_COLUMNS)
    columns = item_columns(table, {field: name for field, name in named.items() if name})
    labels = label_columns(table, ITEM_LABELS, columns)
    table.report_unused([*columns.values(), *labels.values()])
    return list(zip(table_items(table, columns), (read_labels(row, labels) for row in table), strict=True))


def _table(
    source: str, options: SourceOptions, kind: Literal["pairs", "items"], known: tuple[str, ...]
) -> "Table":
    from steering.readers.pairs import aligned_lines
    from steering.readers.records import record_rows
    from steering.readers.tables import collect, read_rows

    if source in TASKS:
        from steering.tasks.splits import task_rows

        options.refuse(FILE_OPTIONS, f"{source} is a built-in task, not a file.")
        rows = task_rows(
            source,
            method=options.method or "winograd",
            language=options.language or "en",
            split=options.split or ("train" if kind == "pairs" else "test"),
            template=options.template,
            noun=options.noun,
            seed=options.seed,
            kind=kind,
        )
        return collect(source, record_rows(source, rows))
    options.refuse(("template", "noun"), f"{source} is not a built-in task ({', '.join(TASKS)}).")
    if options.negative_file is not None:
        options.refuse(("sheet", "subset", "split"), "Line-aligned files are read whole.")
        return aligned_lines(source, options.negative_file)
    named = [options.positive, options.negative, options.prompt, options.label, options.text]
    expect = [*known, *filter(None, named)]
    return read_rows(source, expect=expect, sheet=options.sheet, subset=options.subset, split=options.split)
