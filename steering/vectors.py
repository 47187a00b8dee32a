"""The vector dataset: how it is laid out, and how one vector is taken from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from steering.errors import SteeringError

FORMAT_VERSION = 1
LABELS = ("concept", "method", "language")
OPTIONAL_LABELS = ("template", "aggregator")
DRAWS = 5

Values = Mapping[str, tuple[tuple[str, ...], Any]]
"""What is stored for one combination of labels: each name's own dims, and its value."""


def build_vectors(
    entries: Sequence[tuple[Mapping[str, str], Values]], layers: Sequence[int], model: str, revision: str
) -> xr.Dataset:
    """A dataset from (labels, values) entries. A revision of "" says that the model is not known.

    Only directions are data variables. Their descriptions are coordinates, so arithmetic works on the dataset.
    """
    dims = [name for name in (*LABELS, *OPTIONAL_LABELS) if name in entries[0][0]]
    labels = {dim: list(dict.fromkeys(entry[dim] for entry, _ in entries)) for dim in dims}
    variables = {}
    for name, (own_dims, first) in entries[0][1].items():
        dtype = object if isinstance(first, str) else np.float32
        cube = np.full([*map(len, labels.values()), *np.shape(first)], np.nan, dtype=dtype)
        for entry, values in entries:
            cube[tuple(labels[dim].index(entry[dim]) for dim in dims)] = values[name][1]
        variables[name] = ((*dims, *own_dims), cube)
    directions = {name: variables.pop(name) for name in ("direction", "shuffled") if name in variables}
    coords = {**labels, "layer": list(layers), "model": model, "revision": revision, **variables}
    return xr.Dataset(directions, coords, attrs={"format_version": FORMAT_VERSION})


def check_format(path: object, version: object) -> None:
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise SteeringError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade facet-steering."
        )


@dataclass(frozen=True, eq=False)
class Vector:
    """One combination of labels, as plain arrays by layer."""

    labels: dict[str, str]
    model: str
    revision: str
    directions: dict[int, np.ndarray]
    shuffled: dict[int, np.ndarray]
    """[draw, hidden] by layer. Empty for an imported vector."""

    @property
    def name(self) -> str:
        return " / ".join(self.labels.values()) or "the vector"


def select(vectors: xr.Dataset, **labels: str | None) -> xr.Dataset:
    """`vectors.sel` for labels, which keeps their dims. (xarray reads `.sel(method=...)` as its own option.)"""
    for dim, label in labels.items():
        if label is None:
            continue
        present = [str(value) for value in np.atleast_1d(vectors[dim])] if dim in vectors.coords else []
        if label not in present:
            raise SteeringError(
                f"These vectors have no {dim} {label!r}. They have: {', '.join(present) or 'none'}."
            )
        if dim in vectors.dims:
            vectors = vectors.sel({dim: [label]})
    return vectors


def label_dims(vectors: xr.Dataset) -> list[str]:
    return [str(dim) for dim in vectors["direction"].dims if dim not in ("layer", "hidden")]


def one_vector(vectors: xr.Dataset | xr.DataArray) -> Vector:
    """The only extracted combination of labels in `vectors`."""
    if isinstance(vectors, xr.DataArray):
        vectors = vectors.to_dataset(name="direction")
    if not isinstance(vectors, xr.Dataset) or "direction" not in vectors or "layer" not in vectors.coords:
        raise SteeringError("These are not steering vectors. Get them from extract or load_vectors.")
    if "model" not in vectors.coords or "revision" not in vectors.coords:
        raise SteeringError(
            "These vectors name no one model. Vectors of different models cannot be combined."
        )
    if vectors["direction"].size == 0:
        raise SteeringError(
            "These vectors are empty. To add vectors with different labels, .squeeze() each first."
        )
    if "layer" not in vectors.dims:
        vectors = vectors.expand_dims("layer")

    if "aggregator" in vectors.coords and "aggregated_by" in vectors.coords:
        # Merging repeats a vector that lacks this dim under every aggregator's name.
        vectors = vectors.where(vectors["aggregated_by"] == vectors["aggregator"])

    dims = label_dims(vectors)
    present = vectors["direction"].notnull().any(["layer", "hidden"]).transpose(*dims).to_numpy()
    found = np.argwhere(present)
    if len(found) == 0:
        raise SteeringError("That combination of labels was never extracted. Extract it, or select another.")
    if len(found) > 1:
        dim = next(dim for axis, dim in enumerate(dims) if len(set(found[:, axis])) > 1)
        choices = [str(label) for label in vectors[dim].values[np.unique(found[:, dims.index(dim)])]]
        raise SteeringError(
            f"These vectors hold more than one {dim}: {', '.join(choices)}. "
            f"Choose with --{dim}, or .sel({{{dim!r}: {choices[0]!r}}})."
        )
    vectors = vectors.isel(dict(zip(dims, found[0], strict=True)))

    def by_layer(name: str) -> dict[int, np.ndarray]:
        values = vectors[name].transpose("layer", ..., "hidden").to_numpy().astype(np.float32)
        return {
            int(layer): v
            for layer, v in zip(vectors["layer"].values, values, strict=True)
            if np.isfinite(v).all()
        }

    labels = {dim: str(vectors[dim].item()) for dim in (*LABELS, *OPTIONAL_LABELS) if dim in vectors.coords}
    # What is left after selecting or averaging draws is not the control.
    shuffled = by_layer("shuffled") if "shuffled" in vectors and vectors.sizes.get("draw") == DRAWS else {}
    return Vector(
        labels, str(vectors["model"].item()), str(vectors["revision"].item()), by_layer("direction"), shuffled
    )
