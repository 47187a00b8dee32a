"""Test items from a user's file."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from itertools import chain
from typing import cast

from steering.errors import SteeringError
from steering.items import Item
from steering.pairs import Messages, Text
from steering.readers.pairset import hashable, label_columns, read_labels
from steering.readers.rows import Row, Table, listed, log, rows_named
from steering.readers.tables import Source, read_rows
from steering.readers.texts import (
    ANSWERS,
    PROMPTS,
    after_prompt,
    answer_columns,
    read_prompt,
    read_span,
    read_text,
    repeat_prompt,
    separator,
    whole_text,
)

FIELDS = tuple(field.name for field in fields(Item))
KNOWN_COLUMNS = (*FIELDS, *PROMPTS, *chain(*ANSWERS), "text")
ITEM_LABELS = ("template", "noun", "provenance")
"""Columns that this package writes beside an item's fields."""
SPLITS = {"dev": "dev", "validation": "dev", "valid": "dev", "val": "dev", "test": "test"}


def read_items(
    source: Source,
    *,
    prompt: str | None = None,
    target: str | None = None,
    other: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    subset: str | None = None,
    split: str | None = None,
) -> list[Item]:
    """Items from any source that `read_pairs` takes. Columns are named as the fields of `Item` are.

    `prompt`, `target` and `other` name other columns, and `columns` does so for any field, as in
    `{"group": "topic"}`. Of two answers such as chosen and rejected, the first is the target.
    """
    named = dict(columns or {})
    named |= {key: name for key, name in {"prompt": prompt, "target": target, "other": other}.items() if name}
    if unknown := [key for key in named if key not in FIELDS]:
        raise SteeringError(f"An item has no field {listed(unknown)}. It has: {listed(FIELDS, 20)}.")
    table = read_rows(
        source, expect=[*KNOWN_COLUMNS, *named.values()], sheet=sheet, subset=subset, split=split
    )
    found = item_columns(table, named)
    table.report_unused([*found.values(), *label_columns(table, ITEM_LABELS, found).values()])
    return table_items(table, found)


def item_columns(table: Table, named: Mapping[str, str]) -> dict[str, str]:
    """The column of each field. `named` holds those that are not called what their field is."""
    columns = {field: table.require(name) for field, name in named.items()}
    columns = label_columns(table, (*FIELDS, "system"), columns) | columns
    if "prompt" not in columns:
        columns["prompt"] = table.require(*PROMPTS, "text", hint="Name the column of prompts with --prompt.")
    if not columns.keys() & {"target", "other"} and (answers := answer_columns(table)):
        columns["target"], columns["other"] = answers
    if ("target" in columns) != ("other" in columns):
        missing = "other" if "target" in columns else "target"
        raise table.lacks(
            f"column named {missing}", f"Name it with --{missing}: a margin needs both answers."
        )
    if "target" in columns and columns["target"] == columns["other"]:
        raise SteeringError(f"Target and other would both be the column {columns['target']}. Name two.")
    return columns


def table_items(table: Table, columns: dict[str, str]) -> list[Item]:
    # Columns called target and other are continuations, exact to the space. Any others are answers.
    exact = columns.get("target") == table.find("target") and columns.get("other") == table.find("other")
    whole = (
        not exact
        and "target" in columns
        and repeat_prompt(table, columns["prompt"], columns["target"], columns["other"])
    )
    items = [_item(row, columns, exact, whole) for row in table]
    _warn(table, items)
    return items


def _item(row: Row, columns: dict[str, str], exact: bool, whole: bool) -> Item:
    prompt = read_prompt(row, columns["prompt"], columns.get("system"))
    target = other = None
    if whole:
        target, other = (after_prompt(row, columns["prompt"], columns[side]) for side in ("target", "other"))
        if not isinstance(prompt, str):  # The chat template opens the reply.
            target, other = target.lstrip(), other.lstrip()
    elif any(_is_filled(row, columns.get(side)) for side in ("target", "other")):
        asked, target = _answer(row, prompt, columns["target"], exact)
        prompt, other = _answer(row, prompt, columns["other"], exact)
        if asked != prompt:
            raise row.error("the two conversations differ before their last message. Make them agree.")
    span = read_span(row, columns.get("span"), prompt)
    labels = read_labels(
        row, {key: columns[key] for key in ("language", "group", "concept") if key in columns}
    )
    return Item(
        prompt,
        target,
        other,
        preamble=row.optional_text(columns.get("preamble")) or "",
        span=span,
        mention=_mention(row, columns.get("mention"), span),
        language=labels.get("language"),
        group=labels.get("group"),
        split=_split(row, columns.get("split")),
        concept=labels.get("concept"),
        target_description=row.optional_text(columns.get("target_description")),
        other_description=row.optional_text(columns.get("other_description")),
    )


def _is_filled(row: Row, column: str | None) -> bool:
    return isinstance(row.get(column), dict | list) or row.optional_text(column) is not None


def _answer(row: Row, prompt: Text, column: str, exact: bool) -> tuple[Text, str]:
    """The prompt as this answer has it, and the answer as its continuation."""
    answer = read_text(row, column)
    if isinstance(prompt, str) and isinstance(answer, str):
        return prompt, answer if exact else separator(prompt, answer) + answer
    if exact and isinstance(answer, str):
        return prompt, answer
    conversation = cast(Messages, whole_text(row, prompt, answer))
    return conversation[:-1], conversation[-1]["content"]


def _mention(row: Row, column: str | None, span: str | None) -> int | None:
    mention = row.optional_text(column)
    if mention is None:
        return None
    if span is None:
        raise row.error("it has a mention but no span. Fill in the span, or clear the mention.")
    try:
        return int(mention.strip().removesuffix(".0"))
    except ValueError as error:
        raise row.error(f"mention is {mention!r}. Use a whole number, counting from 0.") from error


def _split(row: Row, column: str | None) -> str | None:
    split = row.optional_text(column)
    if split is not None and split.strip().lower() not in SPLITS:
        raise row.error(f"split is {split!r}. Use dev or test.")
    return split and SPLITS[split.strip().lower()]


def _warn(table: Table, items: list[Item]) -> None:
    identical, glued, repeated = [], [], []
    seen: dict[Hashable, int] = {}
    for row, item in zip(table, items, strict=True):
        answers = [answer for answer in (item.target, item.other) if answer]
        if answers and item.target == item.other:
            identical.append(row.number)
        if isinstance(item.prompt, str) and any(separator(item.prompt, answer) for answer in answers):
            glued.append(row.number)
        key = (hashable(item.prompt), item.preamble, *answers, item.span, item.mention, item.concept)
        if (first := seen.setdefault(key, row.number)) != row.number:
            repeated.append(f"row {row.number} repeats row {first}")
    if identical:
        log.warning(f"{table.name}: target and other are identical in {rows_named(identical)}.")
    if glued:
        log.warning(
            f"{table.name}: a continuation joins its prompt without a space in {rows_named(glued)}. "
            "If it is a new word, start it with a space."
        )
    if repeated:
        log.warning(f"{table.name}: duplicate items, which count twice: {listed(repeated, 5)}.")
