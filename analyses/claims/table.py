"""The claims table."""

from collections.abc import Sequence

import pandas as pd

from analyses.claims.effects import Effect, overall
from analyses.claims.evidence import gather
from analyses.claims.findings import FINDINGS
from analyses.results import Results, model_names
from analyses.statistics import FEWEST_GROUPS

COLUMNS = [
    "model",
    "claim",
    "finding",
    "test",
    "effect",
    "low",
    "high",
    "unit",
    "n",
    "verdict",
    "paper",
    "overall",
]


def claims_table(runs: Sequence[Results]) -> pd.DataFrame:
    """Eleven rows for each model: one for each part of the paper's seven findings.

    `model`; `claim`, 1 to 7; `finding`, the claim in words; `test`, what was compared, with any caveat;
    `effect`, positive where the paper is right, with its 95% interval `low` to `high`, in `unit` (NaN if
    not measured; rates run from 0 to 1); `n`, the groups behind it; `verdict` on this part: "supported",
    "contradicted", "inconclusive" or "not tested"; `paper`, the paper's own evidence, as text that starts
    with "Paper:"; `overall`, the verdict on the whole finding, the same in each of its rows.
    """
    rows = []
    models = model_names(runs)
    for model in dict.fromkeys(models):
        evidence = gather([run for run, name in zip(runs, models, strict=True) if name == model])
        for claim, (finding, parts) in enumerate(FINDINGS.items(), 1):
            effects = [part.measure(evidence) for part in parts]
            rows += [
                {
                    "model": model,
                    "claim": claim,
                    "finding": finding,
                    "test": f"{part.test} {_remark(effect)}".strip(),
                    "effect": effect.value,
                    "low": effect.low,
                    "high": effect.high,
                    "unit": part.unit,
                    "n": effect.groups,
                    "verdict": effect.verdict,
                    "paper": f"Paper: {part.paper}",
                    "overall": overall([each.verdict for each in effects]),
                }
                for part, effect in zip(parts, effects, strict=True)
            ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _remark(effect: Effect) -> str:
    if not effect.groups:
        return effect.note or "These runs have nothing to compare."
    if effect.groups < FEWEST_GROUPS:
        return f"A verdict needs {FEWEST_GROUPS} groups. {effect.note}"
    return effect.note
