"""Where a vector fires in given text. See docs/claims.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analyses.statistics import mean, rate
from steering.errors import SteeringError
from steering.pairs import Text

if TYPE_CHECKING:
    from steering.model import Model
    from steering.probing import Projection, Reading
    from steering.steer import Steer

SHOWN_SUBJECTS, SHOWN_TEXTS, PROMOTED_TOKENS = 3, 2, 10
SUMMARY = ["trial", "separation", "separation_low", "separation_high", "separation_groups"]
PROJECTIONS = ["trial", "concept", "kind", "text", "position", "token", "projection", "standardized"]
PROMOTED = ["trial", "concept", "rank", "token", "logit"]


@dataclass(frozen=True)
class Subject:
    """A trial's vector, read at the steer's first layer. Subjects that share a trial are its groups."""

    trial: int
    steer: "Steer"
    concept_texts: Sequence[Text]
    """Held-out texts that show the concept. Where a trial has one subject, they count as independent."""
    unrelated_texts: Sequence[Text]

    def __post_init__(self) -> None:
        if any(isinstance(texts, str) or not texts for texts in (self.concept_texts, self.unrelated_texts)):
            raise SteeringError(
                f"Probing {self.steer.vector.name} needs a list of concept texts and one of unrelated texts."
            )


def probe(model: "Model", subjects: Sequence[Subject]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tables (summary, projections, promoted). The last two cover a trial's first three subjects.

    summary, a row for each trial: `trial`; `separation` with `_low` and `_high`, the chance (AUC) that a
    concept text has a higher mean projection past position 0 than an unrelated text; `separation_groups`.

    projections, a row for each token of two texts of each kind: `trial`; `concept`; `kind`, "concept" or
    "unrelated"; `text`, its number within the kind; `position`; `token`, empty for the early bytes of a
    character; `projection`; `standardized`, in standard deviations from the unrelated texts' tokens. Both
    values are NaN at position 0.

    promoted, ten rows for each subject: `trial`, `concept`, `rank` from 1, `token`, `logit`.
    """
    from steering.probing import Probe, read_probes

    trials: dict[int, list[int]] = {}
    for index, subject in enumerate(subjects):
        trials.setdefault(subject.trial, []).append(index)
    shown = [index for members in trials.values() for index in members[:SHOWN_SUBJECTS]]
    probes = [
        Probe(
            s.steer.vector,
            s.steer.layers[0],
            [*s.concept_texts, *s.unrelated_texts],
            PROMOTED_TOKENS * (index in shown),
        )
        for index, s in enumerate(subjects)
    ]
    read = list(zip(subjects, read_probes(model, probes), strict=True))
    summary = [(trial, *_separation([read[index] for index in members])) for trial, members in trials.items()]
    projections = [row for index in shown for row in _token_rows(*read[index])]
    promoted = [
        (subject.trial, _concept(subject), rank, token, logit)
        for subject, reading in (read[index] for index in shown)
        for rank, (token, logit) in enumerate(reading.promoted, 1)
    ]
    return (
        pd.DataFrame(summary, columns=SUMMARY),
        pd.DataFrame(projections, columns=PROJECTIONS),
        pd.DataFrame(promoted, columns=PROMOTED),
    )


def _concept(subject: Subject) -> str:
    return subject.steer.vector.labels.get("concept", "")


def _by_kind(subject: Subject, reading: "Reading") -> "dict[str, list[Projection]]":
    count = len(subject.concept_texts)
    return {"concept": reading.projections[:count], "unrelated": reading.projections[count:]}


def _separation(read: "Sequence[tuple[Subject, Reading]]") -> tuple[float, float, float, int]:
    """The AUC, its interval and its groups. Each kind of text adds its own sampling error, as in DeLong's."""
    concept: list[tuple[float, int]] = []
    unrelated: list[tuple[float, str]] = []
    for number, (subject, reading) in enumerate(read):
        ours, theirs = (
            np.array([text.past_sink.mean() for text in texts])
            for texts in _by_kind(subject, reading).values()
        )
        wins = (np.sign(ours[:, None] - theirs, dtype=float) + 1) / 2
        concept += [(share, number if len(read) > 1 else text) for text, share in enumerate(wins.mean(1))]
        unrelated += zip(wins.mean(0), map(str, subject.unrelated_texts), strict=True)
    auc, other = rate(*zip(*concept, strict=True)), mean(*zip(*unrelated, strict=True))
    below = np.hypot(auc.value - auc.low, other.value - other.low)
    above = np.hypot(auc.high - auc.value, other.high - other.value)
    low, high = np.clip([auc.value - below, auc.value + above], 0, 1)
    return auc.value, low, high, len({group for _, group in concept})


def _token_rows(subject: Subject, reading: "Reading") -> Iterator[tuple[Any, ...]]:
    kinds = _by_kind(subject, reading)
    background = np.concatenate([text.past_sink for text in kinds["unrelated"]]).astype(float)
    centre, spread = background.mean(), background.std() or np.nan
    for kind, texts in kinds.items():
        for number, text in enumerate(texts[:SHOWN_TEXTS]):
            values = np.where(text.positions > 0, text.values.astype(float), np.nan)
            for position, token, value in zip(text.positions, text.tokens, values, strict=True):
                yield (
                    subject.trial,
                    _concept(subject),
                    kind,
                    number,
                    position,
                    token,
                    value,
                    (value - centre) / spread,
                )
