"""What a run stores, and reading it back. docs/run-folder.md describes every column."""

import html
import json
import os
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import xarray as xr

from steering.atomic import replacing, write_text
from steering.errors import SteeringError, one_line
from steering.storage import load_vectors

FORMAT_VERSION = 1
TABLES = ("search", "projections", "promoted")
TEXTS = {"outcomes": "generations.jsonl", "benchmarks": "benchmarks.jsonl"}


@dataclass(repr=False)
class Results:
    """One study on one model."""

    folder: Path
    study: dict[str, Any]
    facts: dict[str, Any]
    vectors: xr.Dataset
    trials: pd.DataFrame
    outcomes: pd.DataFrame
    search: pd.DataFrame
    benchmarks: pd.DataFrame = field(default_factory=pd.DataFrame)
    projections: pd.DataFrame = field(default_factory=pd.DataFrame)
    promoted: pd.DataFrame = field(default_factory=pd.DataFrame)
    transfer: dict[str, xr.Dataset] = field(default_factory=dict)

    def losses(self) -> tuple[int, int]:
        """The counts of failed judgements and of non-finite results, in trials and side effects."""
        failed = self.trials["missing"].sum()
        not_finite = self.trials.filter(["not_finite", "unrelated_not_finite"]).sum().sum()
        if len(self.benchmarks):
            status = self.benchmarks["status"]
            failed += (status == "judge failed").sum()
            not_finite += ((status == "not finite") | ~np.isfinite(self.benchmarks["nats"])).sum()
        return int(failed), int(not_finite)

    def __repr__(self) -> str:
        from analyses.report.verdicts import at_a_glance, notes

        table = at_a_glance(self).set_index("Arm")
        arms = [
            f"{arm}\n" + "".join(f"  {name}: {text}\n" for name, text in row.items() if text)
            for arm, row in table.iterrows()
        ]
        return "\n".join([f"Results in {self.folder}\n", *arms, *notes(self)])

    def _repr_html_(self) -> str:
        from analyses.report.verdicts import at_a_glance, notes

        remarks = [*notes(self), f"Brackets are 95% intervals. The run is in {self.folder}."]
        return f"{at_a_glance(self).to_html(index=False)}<p>{html.escape(' '.join(remarks))}</p>"


def model_names(runs: Sequence[Results]) -> list[str]:
    """Each run's model, with its revision where one name stands for several, as a retrained folder does."""
    models = [(run.facts["model"], run.facts.get("revision", "")) for run in runs]
    revisions = Counter(name for name, _ in set(models))
    return [name if revisions[name] == 1 else f"{name} ({revision[:8]})" for name, revision in models]


def save_results(results: Results) -> None:
    """Write the measurements. results.nc goes last, since it marks the run as finished."""
    for name, file in TEXTS.items():
        table = getattr(results, name)
        if table.empty:
            (results.folder / file).unlink(missing_ok=True)
        else:
            lines = table.to_json(orient="records", lines=True, force_ascii=False, double_precision=15)
            write_text(results.folder / file, lines)
    attrs = {"format_version": FORMAT_VERSION, "facts": json.dumps(results.facts)}
    attrs |= {f"{name}_lines": len(getattr(results, name)) for name in TEXTS}
    groups = {"/": _as_dataset(results.trials.set_index("trial")).assign_attrs(attrs)}
    for name in TABLES:
        if not getattr(results, name).empty:
            groups[name] = _as_dataset(
                getattr(results, name).rename(columns={"trial": "of_trial"}).rename_axis("row")
            )
    groups |= {f"transfer/{quote(task, safe=' ')}": matrix for task, matrix in results.transfer.items()}
    with replacing(results.folder / "results.nc") as scratch:
        scratch.write_bytes(xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def load_results(folder: str | os.PathLike[str]) -> Results:
    """A finished run folder. This needs no model."""
    folder = Path(folder)
    if not (folder / "results.nc").is_file():
        raise SteeringError(f"{folder} holds no finished run (no results.nc). Run or resume the study first.")
    try:
        return _read(folder)
    except SteeringError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SteeringError(
            f"{folder} is damaged or is no run folder ({one_line(error)}). Run the study again."
        ) from error


def _read(folder: Path) -> Results:
    tree = xr.load_datatree(folder / "results.nc", engine="h5netcdf")
    if (version := tree.attrs["format_version"]) > FORMAT_VERSION:
        raise SteeringError(
            f"{folder} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade facet-steering."
        )
    texts = {
        name: _read_lines(folder / file)
        for name, file in TEXTS.items()
        if name == "outcomes" or (folder / file).exists()
    }
    for name, file in TEXTS.items():
        # A copy that stops at a line's end would still parse, and give wrong differences and claims.
        if (found := len(texts.get(name, ()))) != (written := tree.attrs.get(f"{name}_lines", found)):
            raise ValueError(f"{file} has {found} of its {written} lines")
    if "benchmarks" in texts:  # JSON has no infinity, and a pandas sum would skip a NaN
        texts["benchmarks"] = texts["benchmarks"].fillna({"nats": np.inf})
    tables = {
        name: tree.children[name]
        .to_dataset(inherit=False)
        .to_dataframe()
        .reset_index(drop=True)
        .rename(columns={"of_trial": "trial"})
        for name in TABLES
        if name in tree.children
    }
    matrices = tree["transfer"].children.items() if "transfer" in tree.children else ()
    return Results(
        folder,
        tomllib.loads((folder / "study.toml").read_text("utf-8")),
        json.loads(tree.attrs["facts"]),
        load_vectors(folder / "vectors.nc"),
        trials=tree.to_dataset().to_dataframe().reset_index(),
        transfer={unquote(task): node.to_dataset(inherit=False) for task, node in matrices},
        **{"search": pd.DataFrame(), **tables, **texts},
    )


def _as_dataset(table: pd.DataFrame) -> xr.Dataset:
    index = str(table.index.name)
    columns = {name: (index, column.to_numpy()) for name, column in table.infer_objects().items()}
    return xr.Dataset(columns, {index: table.index.to_numpy()})


def _read_lines(path: Path) -> pd.DataFrame:
    # Not pandas.read_json, which would turn a text such as "007" into a number.
    with path.open(encoding="utf-8", newline="\n") as file:
        table = pd.DataFrame([json.loads(line) for line in file])
    texts = {"text", "verdict", "target", "other", "target_description", "other_description"}
    return table.astype(
        {name: float for name in table.columns if name not in texts and table[name].isna().all()}
    )
