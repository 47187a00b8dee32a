"""Contrast pairs from a user's file, whatever its shape."""

import shlex
from dataclasses import replace
from itertools import chain
from pathlib import Path

from steering.errors import SteeringError
from steering.pairs import Pair
from steering.readers.classes import TEXTS, class_pairs
from steering.readers.pairset import LABELS, LabelledPair, PairSet, label_columns, pair_problems, read_labels
from steering.readers.rows import Row, Table, listed, log
from steering.readers.tables import Source, collect, read_lines, read_rows
from steering.readers.texts import (
    ANSWERS,
    PROMPTS,
    after_prompt,
    answer_columns,
    open_with,
    read_prompt,
    read_span,
    read_text,
    repeat_prompt,
    whole_text,
)

KNOWN_COLUMNS = (*chain(*ANSWERS), *PROMPTS, *TEXTS, "label")
SIDES = ("positive", "negative")


def read_pairs(
    source: Source,
    *,
    positive: str | None = None,
    negative: str | None = None,
    prompt: str | None = None,
    label: str | None = None,
    text: str | None = None,
    balance: bool = False,
    negative_file: str | Path | None = None,
    sheet: str | None = None,
    subset: str | None = None,
    split: str | None = None,
) -> list[Pair]:
    """Pairs from a file, a hub id, a `datasets` object, a data frame or a list of rows.

    `positive`, `negative` and `prompt` name columns, with dots for nested ones; `prompt=""` reads none.
    For labelled rows, `label` and `text` name columns, `positive` and `negative` are labels, and `balance`
    samples the larger class down. With `negative_file`, `source` is a file of positive texts, one a line.
    `sheet`, `subset` and `split` choose a part of the source. Problems are logged as warnings.
    """
    if negative_file is None:
        named = [name for name in (positive, negative, prompt, label, text) if isinstance(name, str)]
        table = read_rows(source, expect=[*KNOWN_COLUMNS, *named], sheet=sheet, subset=subset, split=split)
    else:
        table = aligned_lines(source, negative_file)
    found = table_pairs(
        table, positive=positive, negative=negative, prompt=prompt, label=label, text=text, balance=balance
    )
    table.report_unused(found.columns.values())
    for problem in found.problems:
        log.warning(f"{table.name}: {problem}")
    # The commands make a vector for each label, but a list of pairs has lost them.
    for name in ("concept", "method", "language"):
        if len(values := found.labels(name)) > 1:
            log.warning(f"{table.name}: one vector would mix the {name}s {listed(values)}. Keep one's rows.")
    return found.pairs


def aligned_lines(positives: Source, negatives: str | Path) -> Table:
    """Two text files as the columns positive and negative."""
    if not isinstance(positives, str | Path):
        raise SteeringError("With negative_file, the source must be a text file too. Pass its path.")
    sides = []
    for path in (Path(positives).expanduser(), Path(negatives).expanduser()):
        if path.suffix.lower() in (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"):
            raise SteeringError(
                f"{path} is a table. With --negative-file, save each side as .txt, a text a line."
            )
        lines = read_lines(path)
        while lines and not lines[-1].strip():
            lines.pop()
        sides.append(lines)
    if len(sides[0]) != len(sides[1]):
        raise SteeringError(
            f"{positives} has {len(sides[0]):,} lines, but {negatives} has {len(sides[1]):,}. "
            "Make them line up."
        )
    name = f"{positives} and {negatives}"
    numbered = enumerate(zip(*sides, strict=True), 1)
    return collect(name, (Row(name, n, {"positive": one, "negative": other}) for n, (one, other) in numbered))


def table_pairs(
    table: Table,
    *,
    positive: str | None = None,
    negative: str | None = None,
    prompt: str | None = None,
    label: str | None = None,
    text: str | None = None,
    balance: bool = False,
) -> PairSet:
    """The pairs of a table, with their rows, labels and problems. The options are those of `read_pairs`."""
    if label is not None or text is not None or _is_labelled(table, positive, negative):
        label = table.require(label or "label", hint="Name the column of labels with --label.")
        found = class_pairs(
            table, label, positive=positive, negative=negative, text=text, prompt=prompt, balance=balance
        )
    elif balance:
        raise SteeringError(
            f"{table.name} is not read as labelled rows. Leave out --balance, or pass --label."
        )
    else:
        found = _column_pairs(table, _columns(table, positive, negative, prompt))
    splits = found.labels("split")
    mixed = [f"Several splits are mixed: {listed(splits)}. Choose one with --split."] * (len(splits) > 1)
    return replace(found, unused=table.unused(found.columns.values()), problems=found.problems + mixed)


def _is_labelled(table: Table, positive: str | None, negative: str | None) -> bool:
    named = [str(name) for name in (positive, negative) if name is not None]
    return bool(table.find("label")) and not (table.find(*named) if named else answer_columns(table))


def _columns(table: Table, positive: str | None, negative: str | None, prompt: str | None) -> dict[str, str]:
    if positive is None and negative is None:
        sides = answer_columns(table)
        if sides is None:
            raise table.lacks("columns named positive and negative", _advice(table))
    else:
        hint = "Name both sides with --positive and --negative, or the column of labels with --label."
        sides = (
            table.require(str(positive or "positive"), hint=hint),
            table.require(str(negative or "negative"), hint=hint),
        )
        if sides[0] == sides[1]:
            raise SteeringError(f"Both sides would be the column {sides[0]}. Pass --positive and --negative.")
    columns = {"positive": sides[0], "negative": sides[1]}
    columns |= label_columns(table, ("span", "lead"), columns)
    if prompt:
        columns["prompt"] = table.require(prompt, hint="Name one of these with --prompt.")
    elif prompt is None and "lead" not in columns:
        taken = {table.find(side.partition(".")[0]) for side in sides}
        if found := table.find(*(name for name in PROMPTS if table.find(name) not in taken)):
            columns["prompt"] = found
    return columns | label_columns(table, ("system",) if "prompt" in columns else (), columns)


def _advice(table: Table) -> str:
    if len(table.columns) == 1:
        return "If the other side is a second file, pass --negative-file."
    labelled = "For labelled rows, pass --label COLUMN --positive LABEL."
    if len(table.columns) > 2:
        return f"Name the two sides with --positive and --negative. {labelled}"
    first, second = (shlex.quote(listed([column])) for column in table.columns)
    return (
        f"Pass --positive {first} --negative {second}, or the reverse; if these are texts, add a header row. "
        + labelled
    )


def _column_pairs(table: Table, columns: dict[str, str]) -> PairSet:
    labels = label_columns(table, LABELS, columns)
    whole = "prompt" in columns and repeat_prompt(table, columns["prompt"], *(columns[s] for s in SIDES))
    rows = [LabelledPair(_pair(row, columns, whole), row.number, read_labels(row, labels)) for row in table]
    return PairSet(rows, columns | labels, problems=pair_problems(rows))


def _pair(row: Row, columns: dict[str, str], whole: bool) -> Pair:
    positive, negative = read_text(row, columns["positive"]), read_text(row, columns["negative"])
    lead = row.optional_text(columns.get("lead"))
    if whole and row.optional_text(columns.get("system")) is None:
        lead = row.text(columns["prompt"])
    elif "prompt" in columns:
        if whole:
            positive, negative = (after_prompt(row, columns["prompt"], columns[s]).lstrip() for s in SIDES)
        prompt = read_prompt(row, columns["prompt"], columns.get("system"))
        positive, negative = whole_text(row, prompt, positive), whole_text(row, prompt, negative)
        lead = prompt if isinstance(prompt, str) and isinstance(positive, str) else None
    if isinstance(positive, str) != isinstance(negative, str):
        raise row.error("one side is text and the other is chat messages. Give both the same form.")
    if lead is not None and not open_with(lead, positive, negative):
        raise row.error("the two sides do not both open with the lead. Correct it, or name it with --prompt.")
    return Pair(positive, negative, read_span(row, columns.get("span"), positive, negative), lead)
