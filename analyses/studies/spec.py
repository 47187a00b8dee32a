"""The study file. docs/studies.md describes every key."""

import difflib
import os
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from steering.errors import SteeringError
from steering.tasks.splits import TASKS

BUILT_IN = ("quickstart", "guilt", "polysemy", "cross-lingual", "ablations")
PAPER_STUDIES = BUILT_IN[1:]
PAPER_MODELS = ("meta-llama/Llama-3.1-8B", "Qwen/Qwen2.5-7B")

Count = Annotated[int, Field(ge=1)]
Names = Annotated[list[str], Field(min_length=1)]
Files = str | dict[str, str]
"""One file, or one for each language."""
PATH_KEYS = ("model", "pairs", "vectors", "items", "math", "mt_bench", "mt_bench_references")
"""The keys that may name a file or a folder."""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Experiment(_Table):
    task: str
    methods: Names | None = None
    concepts: Names | None = None
    languages: Names | None = None
    aggregators: Annotated[list[Literal["mean", "pca"]], Field(min_length=1)] = ["mean"]
    operators: Annotated[list[Literal["add", "project"]], Field(min_length=1)] = ["add"]
    positions: Annotated[list[Literal["all", "prompt", "last", "generated", "span"]], Field(min_length=1)] = [
        "all"
    ]
    strengths: Annotated[list[float], Field(min_length=1)] | None = None
    max_pairs: Count | None = None
    max_dev: Count | None = None
    max_test: Count | None = None
    max_new_tokens: Count | None = None
    transfer: bool = False
    curves: bool = False
    probes: bool = False
    baselines: list[Literal["prompting", "fine-tuning"]] = []
    instruction: str | None = None

    templates: Names = ["mixed"]
    test_templates: list[str] = []
    shots: int = Field(default=0, ge=0)
    specificity: bool = False
    nouns: Names | None = None

    pairs: Files | None = None
    vectors: str | None = None
    items: Files | None = None
    pair_columns: dict[Literal["positive", "negative", "prompt", "label", "text"], str] = {}
    item_columns: dict[str, str] = {}
    target_description: str | None = None
    other_description: str | None = None
    read: Literal["last", "span", "mean"] = "last"
    chat: bool = False

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        owners = {
            "guilt": ("templates", "test_templates", "shots", "specificity"),
            "polysemy": ("nouns",),
            "own": (
                "pairs",
                "vectors",
                "items",
                "pair_columns",
                "item_columns",
                "target_description",
                "other_description",
                "chat",
            ),
        }
        kind, changed = self.task if self.task in TASKS else "own", self.model_dump(exclude_defaults=True)
        if misplaced := [
            key for owner, keys in owners.items() if owner != kind for key in keys if key in changed
        ]:
            raise ValueError(f"{misplaced[0]} does not apply to the task {self.task!r}")
        if kind == "own" and (self.items is None or (self.pairs is None) == (self.vectors is None)):
            raise ValueError(
                f"{self.task!r} is not guilt or polysemy, so it needs items, and either pairs or vectors"
            )
        return self


class JudgeChoice(_Table):
    url: str | None = None
    model: str | None = None


class Benchmarks(_Table):
    math: bool | str = False
    mt_bench: bool | str = False
    mt_bench_references: str | None = None
    limit: Count | None = None
    max_new_tokens: int = Field(default=512, ge=0)


class FineTuning(_Table):
    full: bool = False
    epochs: Count = 1
    learning_rate: float | None = Field(default=None, gt=0)


class Study(_Table):
    name: str = "study"
    model: str
    revision: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    seed: int = Field(default=0, ge=0)
    layers: Annotated[list[int], Field(min_length=1)] | None = None
    layer_step: Count = 1
    strengths: Annotated[list[float], Field(min_length=1)] = [1, 2, 3, 4, 5]
    perplexity_budget: float = Field(default=1.5, gt=0)
    race: bool = True
    finalists: Count = 3
    control_draws: int = Field(default=5, ge=1, le=5)
    unrelated_texts: int = Field(default=24, ge=0)
    judge: JudgeChoice = JudgeChoice()
    benchmarks: Benchmarks = Benchmarks()
    fine_tuning: FineTuning = FineTuning()
    experiments: Annotated[list[Experiment], Field(min_length=1)]


def built_in_text(name: str) -> str:
    return (files("analyses.studies") / "builtin" / f"{name}.toml").read_text("utf-8")


def load_study(source: str | os.PathLike[str], *, reduced: bool = False, **overrides: Any) -> Study:
    """A built-in study or a TOML file. `reduced` applies its `reduced` tables, and `overrides` come last."""
    path = Path(source)
    if source not in BUILT_IN and not path.is_file():
        raise SteeringError(
            f"There is no study file {source}. Built-in studies: {', '.join(BUILT_IN)}, paper."
        )
    try:
        data = tomllib.loads(
            built_in_text(str(source)) if source in BUILT_IN else path.read_text("utf-8-sig")
        )
    except ValueError as error:
        raise SteeringError(f"{source} is not valid UTF-8 TOML: {error}. Correct it.") from error
    experiments = data.get("experiments")
    for table in [data, *(experiments if isinstance(experiments, list) else [])]:
        smaller = table.pop("reduced", {}) if isinstance(table, dict) else {}
        if reduced and smaller:
            table.update(smaller)
    if (
        source not in BUILT_IN
        and isinstance(data.get("model"), str)
        and (path.parent / data["model"]).is_dir()
    ):
        data["model"] = str((path.parent / data["model"]).resolve())
    given = {key: value for key, value in overrides.items() if value is not None}
    if given.get("model", data.get("model")) != data.get("model"):
        data.pop("revision", None)
    study = validated({"name": path.stem, **data, **given}, str(source))
    return study if source in BUILT_IN else anchored(study, path.parent)


def validated(data: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(data)
    except ValidationError as errors:
        # A misspelt key also leaves the right one missing, and the misspelling is the news.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
        if error["type"] != "extra_forbidden":
            raise SteeringError(
                f"{source}: {where}: {error['msg'].removeprefix('Value error, ')}."
            ) from errors
        keys = [
            key
            for table in (Study, Experiment, JudgeChoice, Benchmarks, FineTuning)
            for key in table.model_fields
        ]
        close = difflib.get_close_matches(str(error["loc"][-1]), keys, 1)
        hint = (
            "It belongs in another table"
            if error["loc"][-1] in keys
            else f"Did you mean {close[0]}"
            if close
            else ""
        )
        raise SteeringError(
            f"{source} has an unknown key, {where}. {hint or 'See docs/studies.md'}."
        ) from errors


def anchored(study: Study, folder: Path) -> Study:
    """The study with paths that hold wherever it is run from. Whatever is no file there may be a hub id."""

    def anchor(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: anchor(inner) for key, inner in value.items()}
        return (
            str((folder / value).resolve()) if isinstance(value, str) and (folder / value).exists() else value
        )

    study = study.model_copy(deep=True)
    # An endpoint's model is a name on its server.
    for table in (study.benchmarks, *study.experiments, *([] if study.judge.url else [study.judge])):
        for key in PATH_KEYS:
            if hasattr(table, key):
                setattr(table, key, anchor(getattr(table, key)))
    return study
