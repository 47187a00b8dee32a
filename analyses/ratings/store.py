"""Ratings in the run folder. They are keyed by content, so a rerun that writes the same text keeps them."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock

from analyses.judges.base import VERDICTS, Verdict
from analyses.ratings.cards import CONDITIONS, KINDS, Card, Scope
from steering.atomic import write_text
from steering.errors import SteeringError


class RatingStore:
    """Every change is on disk when its call returns, and several people can rate at once."""

    def __init__(self, run: Path) -> None:
        self._folder = run / "ratings"
        self._ratings, self._asked = self._folder / "ratings.jsonl", self._folder / "asked.jsonl"

    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """By rater, then by a card's key."""
        verdicts: dict[str, dict[str, Verdict]] = {}
        for (rater, key), row in self._rows().items():
            verdicts.setdefault(rater, {})[key] = row["verdict"]
        return verdicts

    def record(self, rater: str, verdicts: Mapping[Card, Verdict | None], *, overwrite: bool = False) -> None:
        """Store all of these or none. None takes a rating back."""
        with self._lock():
            rows, changed = self._rows(), []
            for card, verdict in verdicts.items():
                earlier = rows.pop((rater, card.key), None)
                if earlier and earlier["verdict"] != verdict:
                    changed.append(card.key)
                if verdict:
                    row = {"rater": rater, "id": card.key, "verdict": verdict}
                    rows[rater, card.key] = row | asdict(card)
            if changed and not overwrite:
                raise SteeringError(
                    f"{rater} has already rated {len(changed)} of these texts differently, such as "
                    f"{changed[0]}. Nothing was stored. Pass --overwrite, or name another --rater."
                )
            _write(self._ratings, list(rows.values()))

    def asked(self) -> Scope:
        """What people were given to rate. Other trials share only some texts with it: no fair sample."""
        return self._stored_scope() or set(product(KINDS, CONDITIONS))

    def ask(self, scope: Scope) -> None:
        with self._lock():
            parts = sorted(scope | self._stored_scope())
            _write(self._asked, [{"kind": kind, "condition": condition} for kind, condition in parts])

    def _stored_scope(self) -> Scope:
        return {(row["kind"], row["condition"]) for row in _read(self._asked, "kind", "condition")}

    def _rows(self) -> dict[tuple[str, str], dict[str, Any]]:
        return {(row["rater"], row["id"]): row for row in _read(self._ratings, "rater", "id", "verdict")}

    def _lock(self) -> FileLock:
        self._folder.mkdir(exist_ok=True)
        return FileLock(self._folder / ".lock")


def _read(path: Path, *fields: str) -> list[dict[str, Any]]:
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        whole = isinstance(row, dict) and all(isinstance(row.get(field), str) for field in fields)
        if not whole or ("verdict" in fields and row["verdict"] not in VERDICTS):
            raise SteeringError(f"{path}, line {number}, is damaged. Mend or delete that line.")
        rows.append(row)
    return rows


def _write(path: Path, rows: list[dict[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
