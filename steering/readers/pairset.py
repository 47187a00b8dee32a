"""Pairs together with their rows and labels."""

import json
from collections.abc import Hashable
from dataclasses import dataclass, field

from steering.items import as_record
from steering.pairs import Pair, Text
from steering.readers.rows import Row, Table, listed, rows_named

LABELS = ("concept", "method", "language", "template", "noun", "split", "group", "provenance")


@dataclass(frozen=True, slots=True)
class LabelledPair:
    pair: Pair
    row: int
    labels: dict[str, str]
    """The row's values in those columns of `LABELS` that it fills."""


@dataclass(frozen=True)
class PairSet:
    rows: list[LabelledPair]
    columns: dict[str, str]
    """The column that was read for each role, such as `{"positive": "chosen"}`."""
    unused: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What may distort a vector, though the pairs can be used."""

    @property
    def pairs(self) -> list[Pair]:
        return [row.pair for row in self.rows]

    def labels(self, name: str) -> list[str]:
        """The values that the rows have for one label."""
        return sorted({row.labels[name] for row in self.rows if name in row.labels})

    def grouped(self, *labels: str) -> dict[tuple[str | None, ...], list[Pair]]:
        """The pairs under each combination of `labels`, with None for a label that a row lacks."""
        groups: dict[tuple[str | None, ...], list[Pair]] = {}
        for row in self.rows:
            groups.setdefault(tuple(map(row.labels.get, labels)), []).append(row.pair)
        return groups

    def records(self) -> list[dict[str, Text]]:
        """Rows that read back as the same pairs and labels."""
        return [as_record(row.pair) | row.labels for row in self.rows]


def label_columns(table: Table, labels: tuple[str, ...], taken: dict[str, str]) -> dict[str, str]:
    """The columns of those `labels` that the table has, unless they are read for something else."""
    return {
        label: column for label in labels if (column := table.find(label)) and column not in taken.values()
    }


def read_labels(row: Row, columns: dict[str, str]) -> dict[str, str]:
    values = {label: row.optional_text(column) for label, column in columns.items()}
    return {label: value.strip() for label, value in values.items() if value is not None}


def hashable(text: Text) -> Hashable:
    return text if isinstance(text, str) else (json.dumps(text),)


def pair_problems(rows: list[LabelledPair]) -> list[str]:
    """Pairs that add nothing to a vector, count twice in it, or cancel each other."""
    identical, repeated, swapped = [], [], []
    seen: dict[Hashable, int] = {}
    for row in rows:
        positive, negative = hashable(row.pair.positive), hashable(row.pair.negative)
        vector = (*map(row.labels.get, ("concept", "method", "language", "template", "noun")), row.pair.span)
        if positive == negative:
            identical.append(row.row)
        elif earlier := seen.get((vector, positive, negative)):
            repeated.append(f"row {row.row} repeats row {earlier}")
        elif earlier := seen.get((vector, negative, positive)):
            swapped.append(f"row {row.row} reverses row {earlier}")
        seen.setdefault((vector, positive, negative), row.row)
    # The last token is the one that is read, so a stray space there changes the whole difference.
    spaced = [
        row.row for row in rows if _ends_in_space(row.pair.positive) != _ends_in_space(row.pair.negative)
    ]
    return [
        f"{problem}: {where}."
        for problem, where in [
            ("Identical sides, which only shorten the vector", identical and rows_named(identical)),
            ("Duplicate pairs, which count twice", listed(repeated, 5)),
            ("Swapped pairs, which cancel each other", listed(swapped, 5)),
            (
                "Only one side ends in white space, which would be the token read",
                spaced and rows_named(spaced),
            ),
        ]
        if where
    ]


def _ends_in_space(text: Text) -> bool:
    return (text if isinstance(text, str) else text[-1]["content"])[-1:].isspace()
