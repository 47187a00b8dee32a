"""Keeping the results of slow or paid judging, so that a resumed run neither waits nor pays again."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from steering.atomic import write_text
from steering.digests import digest

JUDGING_VERSION = 1
"""Raise this when a judge's code would give another result for the same case."""
# The most that a kill loses: under a second for the default judge.
BATCH = 32

C = TypeVar("C")
R = TypeVar("R")


def once(
    work: Callable[[list[C]], Sequence[R | None]],
    cases: Sequence[C],
    fingerprint: object,
    folder: Path | None,
) -> list[R | None]:
    """`work`'s result for each case, computed once for equal cases, and kept in `folder` batch by batch.

    `fingerprint` is whatever else decides a result. None, a failure, is not kept, so a rerun tries again.
    """
    keys = [digest(case) for case in cases]
    shelf = folder / "judged" / digest([JUDGING_VERSION, fingerprint]) if folder else None
    known = _read(shelf) if shelf else {}
    fresh = [(key, case) for key, case in dict(zip(keys, cases, strict=True)).items() if key not in known]
    size = BATCH if shelf else len(fresh) or 1
    for start in range(0, len(fresh), size):
        batch = dict(fresh[start : start + size])
        results = zip(batch, work(list(batch.values())), strict=True)
        found = {key: result for key, result in results if result is not None}
        if shelf and found:
            write_text(shelf / f"{digest(list(found))}.json", json.dumps(found))
        known |= found
    return [known.get(key) for key in keys]


def _read(shelf: Path) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for path in sorted(shelf.glob("[!.]*.json")):
        with suppress(ValueError, TypeError):  # a damaged batch is judged again
            known |= json.loads(path.read_bytes())
    return known
