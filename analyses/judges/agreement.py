"""How well a judge's verdicts agree with someone's labels."""

from collections import Counter
from collections.abc import Sequence

from scipy.stats import binomtest

from analyses.judges.base import VERDICTS, Verdict


def describe_agreement(labels: Sequence[Verdict | None], verdicts: Sequence[Verdict | None]) -> str:
    """Agreement, Cohen's kappa and a table of counts, over the rows that have both a label and a verdict."""
    both = zip(labels, verdicts, strict=True)
    table = Counter((label, verdict) for label, verdict in both if label and verdict)
    if not table:
        return "No labelled row has a verdict, so there is no agreement to measure."
    n = table.total()
    agreed = sum(table[name, name] for name in VERDICTS)
    labelled = {label: sum(table[label, verdict] for verdict in VERDICTS) for label in VERDICTS}
    judged = {verdict: sum(table[label, verdict] for label in VERDICTS) for verdict in VERDICTS}
    chance = sum(labelled[name] * judged[name] for name in VERDICTS) / n
    kappa = f"{(agreed - chance) / (n - chance):.2f}" if chance < n else "undefined (one class only)"
    lines = [
        f"Agrees with your labels: {_rate(agreed, n)}",
        f"Where it decides: {_rate(agreed - table['unclear', 'unclear'], n - judged['unclear'])}",
        f"Cohen's kappa: {kappa}",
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
