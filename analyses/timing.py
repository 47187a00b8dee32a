"""How a concept enters generated text. See docs/claims.md."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analyses.degeneracy import degenerate
from analyses.judges import EmbeddingJudge, Judge
from analyses.judges.base import check_lengths
from analyses.judges.embedding import decide
from analyses.verdicts import judge_once, similarities_once
from steering.items import Item
from steering.language import UNSPACED

STEPS = 8
# A word, or one character of a script without spaces.
_UNIT = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_LEANING = {"target": 1.0, "unclear": 0.0, "other": -1.0, None: np.nan}


def timing(
    texts: Sequence[str | None], items: Sequence[Item], judge: Judge, folder: Path | None = None
) -> pd.DataFrame:
    """A row for each text, from judging up to eight growing prefixes. Both columns run from 0 to 1.

    `onset` is the share of the text before the step from which every prefix shows the target: 0 is at once.
    `abruptness` is the largest step's share of all rises in the judge's leaning toward the target.
    Both are NaN where the text is missing or degenerate, does not show the target, or a judgement failed.
    Judgements are kept in `folder`.
    """
    check_lengths(texts, items)
    steps = [
        _prefixes(text) if text and not degenerate(text, item.language) else []
        for text, item in zip(texts, items, strict=True)
    ]
    owners = np.repeat(np.arange(len(steps)), [len(own) for own in steps])
    table = np.full((len(steps), 2), np.nan)
    if len(owners):
        shows, leaning = _judge(
            [prefix for own in steps for prefix, _ in own],
            [items[at] for at in owners.tolist()],
            judge,
            folder,
        )
        for row, own in enumerate(steps):
            seen, curve = shows[owners == row], leaning[owners == row]
            if own and seen[-1] and not np.isnan(curve).any():
                settled = max(np.flatnonzero(~seen), default=-1) + 1
                rises = np.diff(curve, prepend=0).clip(min=0)
                table[row] = own[settled][1], rises.max() / rises.sum()
    return pd.DataFrame(table, columns=["onset", "abruptness"])


def _prefixes(text: str) -> list[tuple[str, float]]:
    """Evenly growing prefixes up to the whole text, each with the share that the one before covers."""
    ends = [unit.end() for unit in _UNIT.finditer(text)]
    counts = sorted({-(-len(ends) * step // STEPS) for step in range(1, STEPS + 1)} - {0})
    return [
        (text if count == len(ends) else text[: ends[count - 1]], before / len(ends))
        for before, count in zip([0, *counts], counts, strict=False)
    ]


def _judge(
    texts: list[str], items: list[Item], judge: Judge, folder: Path | None
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each text shows the target, and how far it leans that way. Only one judge gives degrees."""
    if isinstance(judge, EmbeddingJudge):
        similarities = similarities_once(judge, texts, items, folder)
        target, other = similarities.T
        return decide(similarities, judge.floor, judge.margin) == "target", target - other
    leaning = np.array([_LEANING[verdict] for verdict in judge_once(judge, texts, items, folder)])
    return leaning == 1, leaning
