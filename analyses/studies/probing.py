"""Adding the probes of docs/claims.md to a study's trials."""

from collections.abc import Sequence

import pandas as pd

from analyses.arms import Trial
from analyses.items import group_of
from analyses.judges import NameJudge
from analyses.probes import Subject, probe
from analyses.statistics import mean
from analyses.timing import timing
from steering.model import Model
from steering.pairs import Text
from steering.steer import Steer
from steering.tasks.unrelated import unrelated_texts


def add_probes(model: Model, trials: Sequence[Trial], unrelated: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add separation and timing to the trials, and return the projections and promoted tokens."""
    if not trials:
        return pd.DataFrame(), pd.DataFrame()
    subjects = []
    for trial in trials:
        shown: dict[Steer, list[Text]] = {}
        cases = list(zip(trial.bed.items, trial.steers, strict=True))
        if len(set(trial.steers)) == 1:  # a lone vector's texts count as independent
            cases = list({group_of(item): (item, steer) for item, steer in cases}.values())
        for item, steer in cases:
            text = item.prompt + (item.target or "") if isinstance(item.prompt, str) else item.prompt
            shown.setdefault(steer, []).append(text)
        background = unrelated_texts(trial.row["language"])[: unrelated or None]
        subjects += [Subject(trial.row["trial"], steer, texts, background) for steer, texts in shown.items()]
    summary, projections, promoted = probe(model, subjects)
    for trial in trials:
        trial.row |= summary.set_index("trial").loc[trial.row["trial"]].to_dict()
        if trial.bed.judge is not None and not isinstance(trial.bed.judge, NameJudge):
            steered = trial.outcomes[trial.outcomes["condition"] == "steered"]
            times = timing(steered["text"].tolist(), trial.bed.items, trial.bed.judge, model.folder)
            trial.outcomes = trial.outcomes.join(times.set_axis(steered.index))
            for name in times:
                trial.row |= mean(times[name], steered["group"]).columns(name)
    return projections, promoted
