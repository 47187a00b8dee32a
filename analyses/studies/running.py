"""Running a study into a run folder."""

import logging
import os
import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from analyses.arms import Trial, run_arms
from analyses.judges import EmbeddingJudge, EndpointJudge, Judge, JudgeLike, as_judge
from analyses.report.writing import write_report
from analyses.results import Results, save_results
from analyses.selection import Rule
from analyses.studies.baselines import baseline_trials
from analyses.studies.design import arms_of, checked_materials, extract_vectors, merged, resolved
from analyses.studies.folder import claimed, write_study
from analyses.studies.material import Material
from analyses.studies.probing import add_probes
from analyses.studies.side_effects import SideEffects
from analyses.studies.spec import Study, load_study
from analyses.transfer import matrix_of
from steering.endpoint import Endpoint
from steering.errors import SteeringError
from steering.model import Model
from steering.storage import save_vectors

log = logging.getLogger("analyses")
PACKAGES = ("facet-steering", "nnsight", "transformers", "torch")


def run_study(
    study: Study | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    model: Model | str | None = None,
    remote: bool | str = False,
    reduced: bool = False,
    judge: JudgeLike | None = None,
    overwrite: bool = False,
) -> Results:
    """Run a built-in study or a TOML file, and write its report. Run again, it reuses whatever still holds.

    `judge` replaces the study's judge of described items.
    """
    folder = Path(folder)
    study, model = open_study(study, model, remote, reduced)
    endpoint, chosen_judge = _judges(study, judge)
    materials = checked_materials(study, model, chosen_judge)
    study = resolved(study, model, materials)
    notes = [problem for material in materials for problem in material.problems]
    side_effects = SideEffects(study, endpoint, notes)
    if model.remote and any("fine-tuning" in experiment.baselines for experiment in study.experiments):
        notes.append("Fine-tuning was not run: it needs gradients, which NDIF does not give.")
    for note in notes:
        log.warning(note)

    with claimed(folder, study, overwrite), model.storing(folder / "work"):
        results = _measure(study, model, materials, side_effects, folder)
        results.facts = _facts(model, folder, notes)
        (folder / "results.nc").unlink(missing_ok=True)
        write_study(folder, study)
        save_vectors(results.vectors, folder / "vectors.nc", overwrite=True)
        save_results(results)
        log.info("Writing the report")
        write_report(folder)
    return results


def open_study(
    study: Study | str | os.PathLike[str], model: Model | str | None, remote: bool | str, reduced: bool
) -> tuple[Study, Model]:
    """The study with its model settled, and that model, whose weights are not loaded yet."""
    name = model.name if isinstance(model, Model) else model
    if not isinstance(study, Study):
        study = load_study(study, reduced=reduced, model=name)
    name = name or study.model
    if not isinstance(model, Model):
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        model = Model(name, dtype=None if remote else study.dtype, remote=remote, revision=study.revision)
    elif remote and not model.remote:
        raise SteeringError("That Model is local. Make it with remote=True, or pass its name.")
    settled: dict[str, Any] = {"model": name}
    if not model.remote:
        settled["dtype"] = str(model.backend.dtype).removeprefix("torch.")  # type: ignore[attr-defined]
    return study.model_copy(update=settled), model


def _judges(study: Study, judge: JudgeLike | None) -> tuple[Endpoint | None, Judge]:
    url, name = study.judge.url, study.judge.model
    if url and not name:
        raise SteeringError("The study's judge has a url and no model. Name the model that it serves.")
    endpoint = Endpoint(url, name) if url and name else None
    if judge is not None:
        return endpoint, as_judge(judge)
    return endpoint, EndpointJudge(endpoint) if endpoint else EmbeddingJudge(
        name
    ) if name else EmbeddingJudge()


def _measure(
    study: Study, model: Model, materials: Sequence[Material], side_effects: SideEffects, folder: Path
) -> Results:
    log.info("Extracting vectors")
    datasets = extract_vectors(study, model, materials)
    vectors = merged(datasets)
    arms = [arms_of(study, material, dataset) for material, dataset in zip(materials, datasets, strict=True)]
    everyone = [arm for own in arms for arm in own]
    names = [arm.name for arm in everyone]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SteeringError(
            f"The study has {repeated[0]} twice. Give each combination in one experiment only."
        )

    log.info("Choosing settings on dev and testing them: %d arm(s)", len(everyone))
    rule = Rule(study.perplexity_budget, study.finalists, study.race, study.seed)
    trials, search = run_arms(model, everyone, rule, study.control_draws)
    log.info("Measuring side effects and baselines")
    side_effects.measure(model, [trial for trial in trials if trial.row["kind"] == "main"])
    trials += [
        trial for material in materials for trial in baseline_trials(study, model, material, side_effects)
    ]
    for number, trial in enumerate(trials):
        trial.row["trial"] = number
    answers = side_effects.finish(model, trials)
    probed = {
        arm.name
        for material, own in zip(materials, arms, strict=True)
        if material.experiment.probes
        for arm in own
    }
    projections, promoted = add_probes(
        model,
        [t for t in trials if t.row["kind"] == "main" and t.row["arm"] in probed],
        study.unrelated_texts,
    )

    table = pd.DataFrame(trial.row for trial in trials)
    transfer: dict[str, list[Any]] = {}
    for material, own in zip(materials, arms, strict=True):
        if material.experiment.transfer:
            transfer.setdefault(material.experiment.task, []).extend(own)
    matrices = {task: matrix_of(own, table) for task, own in transfer.items()}
    settings = study.model_dump(exclude_none=True)
    return Results(
        folder,
        settings,
        {},
        vectors,
        table,
        _outcomes(trials),
        search,
        answers,
        projections,
        promoted,
        matrices,
    )


def _outcomes(trials: Sequence[Trial]) -> pd.DataFrame:
    return pd.concat([trial.outcomes.assign(trial=trial.row["trial"]) for trial in trials], ignore_index=True)


def _facts(model: Model, folder: Path, notes: list[str]) -> dict[str, Any]:
    shown = Path(folder.name) if folder.is_absolute() else folder  # reports travel to other people
    command = [
        "steer",
        "run",
        str(shown / "study.toml"),
        "-o",
        str(shown),
        *(["--remote"] if model.remote else []),
    ]
    return {
        "model": model.name,
        "revision": model.revision,
        "dtype": ", ".join(sorted(model.dtypes_used)),
        "remote": bool(model.remote),
        "usage": dict(getattr(model.backend, "usage", {})),
        "versions": {package: version(package) for package in PACKAGES},
        "command": shlex.join(command),
        "notes": notes,
    }
