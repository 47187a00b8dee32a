"""Asking a judge about each distinct text once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from analyses.judges import EmbeddingJudge, Judge, Verdict
from analyses.judges.base import as_verdict
from analyses.stored import once
from steering.items import Item

Case = tuple[str, Item]


def judge_once(
    judge: Judge, texts: Sequence[str], items: Sequence[Item], folder: Path | None
) -> list[Verdict | None]:
    """Verdicts are kept in `folder` only where the judge's `fingerprint` says what they depend on."""

    def work(cases: list[Case]) -> list[Verdict | None]:
        return [as_verdict(answer) for answer in judge(*_apart(cases))]

    fingerprint = getattr(judge, "fingerprint", None) if folder else None
    cases = list(zip(texts, items, strict=True))
    return once(work, cases, [judge.name, fingerprint], folder if fingerprint else None)


def similarities_once(
    judge: EmbeddingJudge, texts: Sequence[str], items: Sequence[Item], folder: Path | None
) -> np.ndarray:
    def work(cases: list[Case]) -> list[list[float]]:
        return judge.similarities(*_apart(cases)).tolist()

    cases = list(zip(texts, items, strict=True))
    return np.array(once(work, cases, ["similarities", folder and judge.fingerprint], folder))


def _apart(cases: list[Case]) -> tuple[list[str], list[Item]]:
    return [text for text, _ in cases], [item for _, item in cases]
