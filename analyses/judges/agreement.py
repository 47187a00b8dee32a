"""How well a judge's verdicts agree with someone's labels."""

import math
from collections import Counter
from collections.abc import Sequence

from scipy.stats import binomtest

from analyses.judges.base import VERDICTS, Verdict


def cohens_kappa(labels: Sequence[Verdict | None], verdicts: Sequence[Verdict | None]) -> float:
    """Over the rows that have both. NaN where there are none, or both sides give one class only."""
    both = [(label, verdict) for label, verdict in zip(labels, verdicts, strict=True) if label and verdict]
    labelled, judged = Counter(label for label, _ in both), Counter(verdict for _, verdict in both)
    n, agreed = len(both), sum(label == verdict for label, verdict in both)
    chance = sum(labelled[name] * judged[name] for name in VERDICTS)
    return (agreed * n - chance) / (n * n - chance) if chance < n * n else math.nan


def describe_agreement(labels: Sequence[Verdict | None], verdicts: Sequence[Verdict | None]) -> str:
    """Agreement, Cohen's kappa and a table of counts, over the rows that have both a label and a verdict."""
    both = zip(labels, verdicts, strict=True)
    table = Counter((label, verdict) for label, verdict in both if label and verdict)
    if not table:
        return "No labelled row has a verdict, so there is no agreement to measure."
    n = table.total()
    agreed = sum(table[name, name] for name in VERDICTS)
    undecided = sum(table[label, "unclear"] for label in VERDICTS)
    kappa = cohens_kappa(labels, verdicts)
    lines = [
        f"Agrees with your labels: {_rate(agreed, n)}",
        f"Where it decides: {_rate(agreed - table['unclear', 'unclear'], n - undecided)}",
        f"Cohen's kappa: {'undefined (one class only)' if math.isnan(kappa) else f'{kappa:.2f}'}",
        "label \\ verdict" + "".join(f"{verdict:>9}" for verdict in VERDICTS),
    ]
    lines += [
        f"{label:15}" + "".join(f"{table[label, verdict]:9}" for verdict in VERDICTS) for label in VERDICTS
    ]
    return "\n".join(lines)


def _rate(hits: int, n: int) -> str:
    if not n:
        return "no rows"
    low, high = binomtest(hits, n).proportion_ci(method="wilson")
    return f"{hits} of {n}, {hits / n:.1%} (95% interval {low:.1%} to {high:.1%})"
