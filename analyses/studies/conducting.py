"""A study's measurements, in order: vectors, trials, side effects, baselines and probes."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd
import xarray as xr

from analyses.arms import Arm, Trial, run_arms
from analyses.race import Rule
from analyses.results import Results
from analyses.studies.baselines import baseline_trials
from analyses.studies.design import arms_of, extract_vectors, merged
from analyses.studies.material import Material
from analyses.studies.probing import add_probes
from analyses.studies.side_effects import SideEffects
from analyses.studies.spec import Study
from analyses.transfer import matrix_of
from steering.errors import SteeringError
from steering.model import Model
from steering.tasks.splits import TASKS

log = logging.getLogger("analyses")

Placed = list[tuple[Material, Arm]]
"""Each arm, after the material of its experiment."""


def conduct(
    study: Study, model: Model, materials: Sequence[Material], side_effects: SideEffects, folder: Path
) -> Results:
    """The results, still without their facts."""
    if any(material.pair_sets for material in materials):
        log.info("Extracting vectors")
    datasets = extract_vectors(study, model, materials)
    vectors = merged(datasets)
    arms = [
        (material, arm)
        for material, dataset in zip(materials, datasets, strict=True)
        for arm in arms_of(study, material, dataset)
    ]
    [(name, count)] = Counter(arm.name for _, arm in arms).most_common(1)
    if count > 1:
        raise SteeringError(f"The study has {name} twice. Give each combination in one experiment only.")

    rule = Rule(study.perplexity_budget, study.finalists, study.race, study.seed)
    trials: list[Trial] = []
    searches = []
    for batch in _batches(arms):
        log.info("Choosing settings on dev and testing them: %d arm(s)", len(batch))
        tested, search = run_arms(model, batch, rule, study.control_draws)
        log.info("Measuring side effects")
        side_effects.measure(model, _main(tested))
        trials += tested
        searches.append(search)
    for material in materials:
        trials += baseline_trials(study, model, material, side_effects)
    for number, trial in enumerate(trials):
        trial.row["trial"] = number
    answers = side_effects.finish(model, trials)
    probed = {arm.name for material, arm in arms if material.experiment.probes}
    projections, promoted = add_probes(
        model, [trial for trial in _main(trials) if trial.row["arm"] in probed], study.unrelated_texts
    )

    table = pd.DataFrame(trial.row for trial in trials)
    return Results(
        folder,
        study.model_dump(exclude_none=True),
        facts={},
        vectors=vectors,
        trials=table,
        outcomes=pd.concat([t.outcomes.assign(trial=t.row["trial"]) for t in trials], ignore_index=True),
        search=pd.concat(searches, ignore_index=True),
        benchmarks=answers,
        projections=projections,
        promoted=promoted,
        transfer=_matrices(arms, table),
    )


def _batches(arms: Placed) -> Iterator[list[Arm]]:
    """Arms that share model calls. A call is reused only whole, so each user's experiment has its own."""

    def owner(placed: tuple[Material, Arm]) -> Material | None:
        return None if placed[0].experiment.task in TASKS else placed[0]

    return ([arm for _, arm in batch] for _, batch in groupby(arms, owner))


def _main(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.row["kind"] == "main"]


def _matrices(arms: Placed, trials: pd.DataFrame) -> dict[str, xr.Dataset]:
    by_task: dict[str, list[Arm]] = {}
    for material, arm in arms:
        if material.experiment.transfer:
            by_task.setdefault(material.experiment.task, []).append(arm)
    return {task: matrix_of(own, trials) for task, own in by_task.items()}
