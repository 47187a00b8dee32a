"""Judges read what a model wrote, and say whether it shows the target, the other side, or neither."""

from analyses.judges.base import VERDICTS, Judge, Verdict
from analyses.judges.choose import JudgeLike, as_judge
from analyses.judges.embedding import EmbeddingJudge
from analyses.judges.endpoint import EndpointJudge
from analyses.judges.rules import CallableJudge, NameJudge

__all__ = [
    "VERDICTS",
    "CallableJudge",
    "EmbeddingJudge",
    "EndpointJudge",
    "Judge",
    "JudgeLike",
    "NameJudge",
    "Verdict",
    "as_judge",
]
