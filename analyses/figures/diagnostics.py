"""What the vectors themselves show, by layer."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from analyses.figures.canvas import add_legend, line_style, name_axes, panels
from steering.vectors import label_dims

ROLES = ("guilt-agent", "guilt-patient")
DIAGNOSTICS = {
    "relative_norm": "Norm / residual norm",
    "agreement": "Mean cosine between pairs",
    "split_half": "Cosine between halves",
}


def vector_diagnostics(vectors: xr.Dataset) -> pd.DataFrame:
    """A row for each extracted vector and layer. What an imported vector does not record is NaN."""
    norm = _norm(vectors["direction"])
    columns = {
        name: vectors.get(name, norm * np.nan) for name in ("residual_norm", "agreement", "split_half")
    }
    columns = {"norm": norm, "relative_norm": norm / columns["residual_norm"], **columns}
    return _by_layer(columns, label_dims(vectors)).dropna(subset="norm").reset_index(drop=True)


def role_cosines(vectors: xr.Dataset) -> pd.DataFrame:
    """The cosine between the guilt-agent and guilt-patient vectors, wherever both were extracted."""
    if not set(ROLES) <= set(np.atleast_1d(vectors["concept"])):
        return pd.DataFrame()
    agent, patient = (vectors["direction"].sel(concept=role).reset_coords(drop=True) for role in ROLES)
    cosine = (agent * patient).sum("hidden", skipna=False) / (_norm(agent) * _norm(patient))
    dims = [dim for dim in label_dims(vectors) if dim != "concept"]
    return _by_layer({"cosine": cosine}, dims).dropna(subset="cosine").reset_index(drop=True)


def vector_name(labels: dict[str, str]) -> str:
    shown = ("template " * (dim == "template") + label for dim, label in labels.items() if label != "none")
    return " / ".join(shown) or "the vector"


def plot_diagnostics(table: pd.DataFrame) -> Figure:
    """Rows of `vector_diagnostics`, with a line for each `vector`."""
    known = {name: title for name, title in DIAGNOSTICS.items() if table[name].notna().any()}
    return _plot(table, known if "relative_norm" in known else {"norm": "Norm", **known})


def plot_role_cosine(table: pd.DataFrame) -> Figure:
    """Rows of `role_cosines`, with a line for each `vector`."""
    return _plot(table, {"cosine": "Cosine of agent and patient"})


def _plot(table: pd.DataFrame, titles: dict[str, str]) -> Figure:
    groups = list(table.groupby("vector", sort=False)) if len(table) else []
    size = (2.7, 2.1) if len(titles) > 1 else (3.8, 2.1)
    figure, axes = panels(len(titles) * bool(groups), size=size, legend=len(groups))
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        lines = [
            ax.plot(rows["layer"], rows[column], **line_style(i))[0] for i, (_, rows) in enumerate(groups)
        ]
        ax.update_datalim([(table["layer"].min(), end) for end in ((0,) if "norm" in column else (0, 1))])
        ax.autoscale_view()
        name_axes(ax, "Layer", title)
    add_legend(figure, [(line, name) for line, (name, _) in zip(lines, groups, strict=True)])
    return figure


def _norm(direction: xr.DataArray) -> xr.DataArray:
    return (direction**2).sum("hidden", skipna=False) ** 0.5


def _by_layer(columns: dict[str, xr.DataArray], dims: list[str]) -> pd.DataFrame:
    dataset = xr.Dataset({name: column.reset_coords(drop=True) for name, column in columns.items()})
    table = dataset.to_dataframe([*dims, "layer"]).reset_index()
    table.insert(
        0, "vector", [vector_name({dim: row[dim] for dim in dims}) for row in table.to_dict("records")]
    )
    return table
