"""Running a study into a run folder."""

import logging
import os
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Any

from analyses.judges import EmbeddingJudge, EndpointJudge, Judge, JudgeLike, as_judge
from analyses.report.privacy import without_folders
from analyses.report.writing import write_report
from analyses.results import Results, save_results
from analyses.studies.conducting import conduct
from analyses.studies.design import checked_materials, resolved
from analyses.studies.folder import claimed, write_study
from analyses.studies.side_effects import SideEffects
from analyses.studies.spec import Study, load_study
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
    if judge is not None and not isinstance(judge, str):
        notes.append(f"The judge was given in Python, so study.toml does not name it: {chosen_judge.name}.")
    beds = [material.testbed(origin, "dev") for material in materials for origin in material.origins]
    named = judge is not None or (endpoint and not study.benchmarks.mt_bench)
    if named and all(bed.judge is not chosen_judge for bed in beds):
        notes.append("The judge that was named is not used: it reads only items that have both descriptions.")
    for note in notes:
        log.warning(note)

    with claimed(folder, study, overwrite), model.storing(folder / "work"):
        results = conduct(study, model, materials, side_effects, folder)
        results.facts = _facts(model, folder, judge, notes)
        (folder / "results.nc").unlink(missing_ok=True)
        write_study(folder, study)
        save_vectors(results.vectors, folder / "vectors.nc", overwrite=True)
        save_results(results)
        log.info("Writing the report")
        write_report(folder)
    if any(losses := results.losses()):
        log.warning("Failed judgements: %d. Non-finite results: %d. The report shows where.", *losses)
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
    if endpoint:
        return endpoint, EndpointJudge(endpoint)
    return None, EmbeddingJudge(name) if name else EmbeddingJudge()


def _facts(model: Model, folder: Path, judge: JudgeLike | None, notes: list[str]) -> dict[str, Any]:
    shown = Path(without_folders(str(folder)))
    command = ["steer", "run", str(shown / "study.toml"), "-o", str(shown)]
    if model.remote:
        command.append("--remote")
    if isinstance(judge, str):  # a study file cannot name code
        command += ["--judge", judge]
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
