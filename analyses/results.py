"""What a run stores, and reading it back. docs/run-folder.md describes every column."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from steering.atomic import replacing, write_text
from steering.errors import SteeringError
from steering.storage import load_vectors

FORMAT_VERSION = 1
TABLES = ("search", "projections", "promoted")
TEXTS = {"outcomes": "generations.jsonl", "benchmarks": "benchmarks.jsonl"}


@dataclass
class Results:
    """One study on one model."""

    folder: Path
    study: dict[str, Any]
    facts: dict[str, Any]
    vectors: xr.Dataset = field(repr=False)
    trials: pd.DataFrame = field(repr=False)
    outcomes: pd.DataFrame = field(repr=False)
    search: pd.DataFrame = field(repr=False)
    benchmarks: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    projections: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    promoted: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    transfer: dict[str, xr.Dataset] = field(repr=False, default_factory=dict)

    def _repr_html_(self) -> str:
        shown = [
            "task",
            "method",
            "concept",
            "language",
            "layer",
            "strength",
            "n",
            "success",
            "unsteered",
            "works",
        ]
        return self.trials.loc[self.trials["kind"] == "main", shown].to_html()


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
    groups = {"/": _as_dataset(results.trials.set_index("trial")).assign_attrs(attrs)}
    for name in TABLES:
        if not getattr(results, name).empty:
            groups[name] = _as_dataset(
                getattr(results, name).rename(columns={"trial": "of_trial"}).rename_axis("row")
            )
    groups |= {f"transfer/{task}": matrix for task, matrix in results.transfer.items()}
    with replacing(results.folder / "results.nc") as scratch:
        scratch.write_bytes(xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def load_results(folder: str | os.PathLike[str]) -> Results:
    """A finished run folder. This needs no model."""
    folder = Path(folder)
    if not (folder / "results.nc").is_file():
        raise SteeringError(f"{folder} holds no finished run (no results.nc). Run or resume the study first.")
    try:
        tree = xr.load_datatree(folder / "results.nc", engine="h5netcdf")
        version = tree.attrs["format_version"]
        if version <= FORMAT_VERSION:
            study, facts = (
                tomllib.loads((folder / "study.toml").read_text("utf-8")),
                json.loads(tree.attrs["facts"]),
            )
            texts = {
                name: _read_lines(folder / file)
                for name, file in TEXTS.items()
                if name == "outcomes" or (folder / file).exists()
            }
    except (OSError, ValueError, KeyError) as error:
        raise SteeringError(
            f"{folder} is damaged or is no run folder ({error}). Run the study again."
        ) from error
    if version > FORMAT_VERSION:
        raise SteeringError(
            f"{folder} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade facet-steering."
        )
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
        study,
        facts,
        load_vectors(folder / "vectors.nc"),
        trials=tree.to_dataset().to_dataframe().reset_index(),
        transfer={task: node.to_dataset(inherit=False) for task, node in matrices},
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
