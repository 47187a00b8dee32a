"""Labelled rows that are not paired, made into pairs whose mean is the difference of the class means."""

import random
import unicodedata
from collections.abc import Hashable

from steering.errors import SteeringError
from steering.pairs import Pair, Text
from steering.readers.pairset import LabelledPair, PairSet, hashable, label_columns, read_labels
from steering.readers.rows import Row, Table, listed, log, rows_named
from steering.readers.texts import PROMPTS, read_prompt, read_text, whole_text

TEXTS = ("text", "statement", "sentence", "completion", "response", "answer", "messages", "conversations")
KEPT_APART = ("concept", "method", "language", "split")
"""Rows are paired only with rows that agree in these columns."""


def class_pairs(
    table: Table,
    label: str,
    *,
    positive: str | None,
    negative: str | None,
    text: str | None,
    prompt: str | None,
    balance: bool,
) -> PairSet:
    columns = {"label": label, "text": _text_column(table, label, text)}
    if prompt:
        columns["prompt"] = table.require(prompt)
    elif prompt is None and (found := table.find(*PROMPTS)) and found != columns["text"]:
        columns["prompt"] = found
    labels = label_columns(table, KEPT_APART, columns)
    sides = _classes(table, label, positive, negative)

    parts: dict[tuple[tuple[str, str], ...], tuple[list[Row], list[Row]]] = {}
    for side, members in enumerate(sides):
        for row in members:
            parts.setdefault(tuple(read_labels(row, labels).items()), ([], []))[side].append(row)
    texts = {row.number: _text(row, columns) for members in sides for row in members}
    rows = [
        LabelledPair(Pair(texts[first.number], texts[second.number]), first.number, dict(key))
        for key, part in parts.items()
        for first, second in _matched(", ".join([table.name, *map(" ".join, key)]), *part, balance)
    ]
    return PairSet(rows, columns | labels, problems=_repeats(texts))


def _text_column(table: Table, label: str, text: str | None) -> str:
    if text is not None:
        return table.require(text)
    others = [column for column in table.columns if column != label]
    if len(others) == 1:
        return others[0]
    return table.require(*TEXTS, *PROMPTS, hint="Name the column of texts with --text.")


def _text(row: Row, columns: dict[str, str]) -> Text:
    text = read_text(row, columns["text"])
    return whole_text(row, read_prompt(row, columns["prompt"], None), text) if "prompt" in columns else text


def _key(label: object) -> str:
    """One spelling for a label, so that `True` in JSON is `TRUE` in Excel and `1.0` is `1`."""
    return unicodedata.normalize("NFKC", str(label)).strip().casefold().removesuffix(".0")


def _classes(table: Table, label: str, positive: str | None, negative: str | None) -> list[list[Row]]:
    classes: dict[str, list[Row]] = {}
    for row in table:
        classes.setdefault(_key(row.text(label)), []).append(row)
    found = listed([f"{key} ({len(rows):,} from row {rows[0].number})" for key, rows in classes.items()])
    has = f"Its {label} column has: {found}."
    if positive is None:
        raise SteeringError(f"{table.name} holds labelled rows. {has} Say which is positive with --positive.")
    for value in (positive, negative):
        if value is not None and _key(value) not in classes:
            raise SteeringError(f"{table.name} has no row labelled {value}. {has} Choose one of these.")
    others = [key for key in classes if key != _key(positive)]
    if not others or (negative is not None and _key(negative) == _key(positive)):
        raise SteeringError(f"{table.name} needs two different labels to contrast. {has}")
    if negative is None and len(others) > 1:
        raise SteeringError(f"{table.name} has over two labels. {has} Say which is negative with --negative.")
    chosen = [_key(positive), others[0] if negative is None else _key(negative)]
    if left_out := sorted(row.number for key in others if key not in chosen for row in classes[key]):
        log.warning(f"{table.name}: left out {rows_named(left_out)}, for having another label.")
    return [classes[key] for key in chosen]


def _matched(name: str, positives: list[Row], negatives: list[Row], balance: bool) -> list[tuple[Row, Row]]:
    sizes = f"{len(positives):,} positive and {len(negatives):,} negative rows"
    if not positives or not negatives:
        raise SteeringError(f"{name} has {sizes}. Add the missing class, or delete these rows.")
    # Using a row twice would pass for more evidence: the halves of `split_half` would share it.
    if len(positives) != len(negatives) and not balance:
        raise SteeringError(
            f"{name} has {sizes}, and each row needs a partner. Pass --balance (balance=True) to sample the "
            "larger class down. For a study, save the result with `steer pairs --balance -o`."
        )
    size = min(len(positives), len(negatives))
    return list(zip(_sample(name, positives, size), _sample(name, negatives, size), strict=True))


def _sample(name: str, rows: list[Row], size: int) -> list[Row]:
    extra = set(random.Random(0).sample([row.number for row in rows], len(rows) - size))
    if extra:
        log.warning(f"{name}: left out {rows_named(sorted(extra))}, to balance the classes.")
    return [row for row in rows if row.number not in extra]


def _repeats(texts: dict[int, Text]) -> list[str]:
    seen: dict[Hashable, int] = {}
    firsts = {number: seen.setdefault(hashable(text), number) for number, text in sorted(texts.items())}
    repeats = [f"row {number} repeats row {first}" for number, first in firsts.items() if number != first]
    return [f"Duplicate texts, which count twice or cancel: {listed(repeats, 5)}."] if repeats else []
