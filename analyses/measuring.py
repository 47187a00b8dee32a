"""Measuring items under steers. Analyses ask in rounds, and all of a round's asks share their model calls."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from analyses.degeneracy import drifted, loops, repetition
from analyses.items import Testbed
from analyses.verdicts import judge_once
from steering.generation import generate_items
from steering.items import Item
from steering.language import identify
from steering.model import Model
from steering.scoring import score_items
from steering.steer import Steer

T = TypeVar("T")
NUMBERS = (
    "margin",
    "nats",
    "tokens",
    "degenerate",
    "drifted",
    "repetition",
    "success",
    "fluency_nats",
    "fluency_tokens",
)


@dataclass(frozen=True)
class Ask:
    """One steer for each item of a testbed, and what to measure."""

    bed: Testbed
    steers: Sequence[Steer | None]
    margin: bool = False
    perplexity: bool = False
    text: bool = False
    fluency: bool = False


Rounds = Generator[list[Ask], list[pd.DataFrame], T]
"""An analysis that yields a round of asks, is sent a table for each, and at last returns its result."""


def together(model: Model, analyses: Sequence[Rounds[T]]) -> list[T]:
    """Run analyses in step, so that they share unsteered work and remote jobs."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(analyses)))
    while answers:
        asks = {}
        for index, answer in answers.items():
            try:
                asks[index] = analyses[index].send(answer)
            except StopIteration as finished:
                results[index] = finished.value
        tables = iter(measure(model, [ask for round_ in asks.values() for ask in round_]))
        answers = {index: [next(tables) for _ in round_] for index, round_ in asks.items()}
    return [results[index] for index in range(len(analyses))]


def measure(model: Model, asks: Sequence[Ask]) -> list[pd.DataFrame]:
    """For each ask, a row for each item, with the outcome columns of docs/run-folder.md."""
    rows = [(ask, item, steer) for ask in asks for item, steer in zip(ask.bed.items, ask.steers, strict=True)]
    columns: dict[str, np.ndarray] = {name: np.full(len(rows), np.nan) for name in NUMBERS}
    columns |= {name: np.full(len(rows), None) for name in ("text", "verdict")} | {
        "finite": np.ones(len(rows), bool)
    }
    _score(model, rows, columns)
    _generate(model, rows, columns)
    _judge(model, rows, columns)
    _add_fluency(model, [item if ask.fluency else None for ask, item, _ in rows], columns)
    # As objects, so that a missing text stays None.
    table = pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})
    ends = np.cumsum([len(ask.steers) for ask in asks])
    return [
        table.iloc[end - len(ask.steers) : end].reset_index(drop=True)
        for ask, end in zip(asks, ends, strict=True)
    ]


def _add_fluency(model: Model, items: Sequence[Item | None], columns: dict[str, np.ndarray]) -> None:
    """The unsteered model's surprise at each text, where an item is given."""
    texts = columns["text"]
    written = {
        at: replace(item, target=texts[at], other=None) for at, item in enumerate(items) if item and texts[at]
    }
    if at := list(written):
        scores = score_items(model, [(item, None) for item in written.values()])
        columns["fluency_nats"][at], columns["fluency_tokens"][at] = -scores.target, scores.target_tokens
        columns["finite"][at] &= np.isfinite(scores.target)


Rows = Sequence[tuple[Ask, Item, Steer | None]]


def _indices_by(keys: Sequence[Any]) -> dict[Any, list[int]]:
    """The indices of each key, leaving out the keys that are None."""
    groups: dict[Any, list[int]] = {}
    for index, key in enumerate(keys):
        if key is not None:
            groups.setdefault(key, []).append(index)
    return groups


def _score(model: Model, rows: Rows, columns: dict[str, np.ndarray]) -> None:
    wanted = [(ask.margin, ask.perplexity) if ask.margin or ask.perplexity else None for ask, _, _ in rows]
    for (margin, perplexity), at in _indices_by(wanted).items():
        scores = score_items(model, [rows[i][1:] for i in at], prompts=perplexity, continuations=margin)
        if margin:
            margins = scores.target - scores.other
            columns["finite"][at] &= np.isfinite(margins)
            columns["margin"][at] = np.where(np.isfinite(margins), margins, np.nan)
            preferred = [i for i in at if rows[i][0].bed.judge is None]
            # An overflow is the steer's failure, not a missing judgement.
            columns["success"][preferred] = columns["margin"][preferred] > 0
        if perplexity:
            columns["finite"][at] &= np.isfinite(scores.prompt)
            columns["nats"][at], columns["tokens"][at] = -scores.prompt, scores.prompt_tokens


def _generate(model: Model, rows: Rows, columns: dict[str, np.ndarray]) -> None:
    for length, at in _indices_by(
        [ask.bed.max_new_tokens if ask.text else None for ask, _, _ in rows]
    ).items():
        for index, text in zip(at, generate_items(model, [rows[i][1:] for i in at], length), strict=True):
            columns["finite"][index] &= text is not None
            left = text is not None and drifted(text, _language(rows[index][1]))
            columns["text"][index], columns["drifted"][index] = text or "", left
            columns["degenerate"][index] = text is None or left or loops(text)
            columns["repetition"][index] = repetition(text or "")


def _judge(model: Model, rows: Rows, columns: dict[str, np.ndarray]) -> None:
    for at in _indices_by(
        [id(ask.bed.judge) if ask.text and ask.bed.judge else None for ask, _, _ in rows]
    ).values():
        judge: Any = rows[at[0]][0].bed.judge
        verdicts = judge_once(judge, columns["text"][at].tolist(), [rows[i][1] for i in at], model.folder)
        for index, verdict in zip(at, verdicts, strict=True):
            columns["verdict"][index] = verdict
            if verdict is not None or columns["degenerate"][index]:
                columns["success"][index] = verdict == "target" and not columns["degenerate"][index]


def _language(item: Item) -> str | None:
    return item.language or identify(
        item.prompt if isinstance(item.prompt, str) else item.prompt[-1]["content"]
    )
