"""`steer run` and `steer init`: whole studies."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analyses.cli.options import (
    Dtype,
    JudgeModel,
    JudgeName,
    JudgeUrl,
    ModelName,
    Overwrite,
    Remote,
    judge_settings,
    refuse_remote_dtype,
)
from analyses.cli.output import resumable, say
from steering.atomic import refuse_overwrite, write_text
from steering.errors import SteeringError

if TYPE_CHECKING:
    from analyses.studies.spec import Study


def run(
    study: Annotated[
        str,
        typer.Argument(help="A TOML file, or quickstart, guilt, polysemy, cross-lingual, ablations, paper."),
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The run folder.")] = None,
    model: ModelName = None,
    dtype: Dtype = None,
    remote: Remote = False,
    reduced: Annotated[bool, typer.Option("--reduced", help="Use the scale for small machines.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the inputs and count the work.")] = False,
    judge: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    math: Annotated[
        Path | None, typer.Option(help="A MATH file to use instead of the hub's.", exists=True)
    ] = None,
    mt_bench: Annotated[
        Path | None, typer.Option(help="An MT-Bench file to use instead of the hub's.", exists=True)
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a study and write its report. Run again, it resumes."""
    from analyses.studies.spec import PAPER_MODELS, PAPER_STUDIES, load_study

    if output is None and not dry_run:
        raise SteeringError("There is nowhere to put the results. Name a run folder with -o.")
    refuse_remote_dtype(dtype, remote)
    root, judged = output or Path(), judge_settings(judge, judge_url, judge_model)
    runs: dict[Path, tuple[str, str | None]] = {root: (study, model)}
    if study == "paper":
        models = [model] if model else PAPER_MODELS
        runs = {root / Path(name).name / part: (part, name) for name in models for part in PAPER_STUDIES}
        refuse_overwrite(
            root / "report.html", overwrite or dry_run or any(folder.exists() for folder in runs)
        )
    for folder, (source, name) in runs.items():
        loaded = load_study(source, reduced=reduced, model=name, dtype=dtype, judge=judged)
        for key, file in (("math", math), ("mt_bench", mt_bench)):
            if file and (study != "paper" or getattr(loaded.benchmarks, key)):
                setattr(loaded.benchmarks, key, str(file.resolve()))
        if dry_run:
            _tell_plan(loaded)
        else:
            run_and_tell(loaded, folder, remote, judge, overwrite)
    if study == "paper" and not dry_run:
        from analyses.report.writing import write_report

        say(f"Report over all runs: {write_report(list(runs), root / 'report.html')}")


def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.toml"),
    overwrite: Overwrite = False,
) -> None:
    """Write a commented study file to start from."""
    from analyses.studies.spec import built_in_text

    refuse_overwrite(file, overwrite)
    write_text(file, built_in_text("starter"))
    say(f"Wrote {file}. Name your pairs and items in it, then check it with: steer run {file} --dry-run")


def run_and_tell(study: "Study", folder: Path, remote: bool, judge: str | None, overwrite: bool) -> None:
    logging.getLogger("analyses").setLevel(logging.INFO)
    say(f"Running {study.name} on {study.model}")
    # The study's own judge is then the embedding one, with whichever model it names.
    named = None if judge == "embedding" and not study.judge.url else judge
    with resumable(folder):
        from analyses.report.verdicts import at_a_glance
        from analyses.studies.running import run_study

        results = run_study(study, folder, remote=remote, judge=named, overwrite=overwrite)
    for row in at_a_glance(results).to_dict("records"):
        say(f"{row.pop('Arm')}. {row.pop('Verdict')}.")
        details = "; ".join(f"{label}: {text}" for label, text in row.items() if text)
        say(f"  {details}.")
    say(f"Brackets are 95% intervals. Report: {folder / 'report.html'}")


def _tell_plan(study: "Study") -> None:
    from analyses.studies.planning import plan_study
    from analyses.studies.running import open_study

    say(f"{study.name} on {study.model}, besides baselines and side effects:")
    for plan in plan_study(*open_study(study, None, False, False)):
        say(f"  {plan.pop('task')}: " + ", ".join(f"{count:,} {name}" for name, count in plan.items()))
