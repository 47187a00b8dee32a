"""Vectors as NetCDF files."""

import os
from pathlib import Path

import numpy as np
import xarray as xr

from steering.atomic import refuse_overwrite, replacing
from steering.errors import SteeringError
from steering.exchange.formats import SUFFIXES
from steering.exchange.importing import import_vectors
from steering.vectors import FORMAT_VERSION, LABELS, OPTIONAL_LABELS, check_format


def save_vectors(vectors: xr.Dataset, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a file that plain `xarray.open_dataset` reads."""
    if Path(path).suffix.lower() in SUFFIXES:
        raise SteeringError(
            f"{path} would hold NetCDF. End its name with .nc, or use `steer export` (export_vectors)."
        )
    refuse_overwrite(Path(path), overwrite)
    if not isinstance(vectors, xr.Dataset) or not {"direction", "model", "revision", "layer"} <= set(
        vectors.variables
    ):
        raise SteeringError(
            "These are not steering vectors of one model. Get them from extract or load_vectors."
        )
    if not vectors["direction"].notnull().any():
        raise SteeringError("These vectors are empty, so there is nothing to save.")
    with replacing(Path(path)) as scratch:
        # In memory first: HDF5 can crash the process when a disk fills up under it.
        scratch.write_bytes(_with_every_dim(vectors).to_netcdf(engine="h5netcdf"))


def load_vectors(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a file of `save_vectors` or `export_vectors`, or another tool's .gguf. No code in it runs."""
    if not Path(path).is_file():
        raise SteeringError(f"There is no file {path}. Make one with `steer extract`.")
    if Path(path).suffix.lower() in SUFFIXES:
        return import_vectors(Path(path))
    try:
        vectors = xr.load_dataset(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError) as error:
        raise SteeringError(
            f"{path} is not a NetCDF file, or is cut short. Copy or extract it again."
        ) from error
    if "direction" not in vectors or "format_version" not in vectors.attrs:
        raise SteeringError(f"{path} holds no steering vectors. Make some with `steer extract`.")
    check_format(path, vectors.attrs["format_version"])
    # NetCDF stores a missing string as "", which a later merge would take for a conflict.
    texts = {
        name: coord.astype(object).where(coord != "").variable
        for name, coord in vectors.coords.items()
        if coord.dtype.kind in "OU" and coord.ndim and name not in vectors.dims
    }
    return vectors.assign_coords(texts).drop_encoding()


def _with_every_dim(vectors: xr.Dataset) -> xr.Dataset:
    """Undo a scalar `.sel`, and name the labels that arithmetic dropped, so that every file merges."""
    vectors = vectors.assign_coords({dim: "combined" for dim in LABELS if dim not in vectors.coords})
    dims = [dim for dim in (*LABELS, *OPTIONAL_LABELS) if dim in vectors.coords]
    described = [name for name in vectors.coords if name not in (*dims, "layer", "model", "revision")]
    vectors = vectors.reset_coords(described).expand_dims(
        [dim for dim in (*dims, "layer") if dim not in vectors.dims]
    )
    vectors = vectors.set_coords(described).transpose(*dims, ..., "layer", "hidden")
    return vectors.astype(np.float32).drop_encoding().assign_attrs(format_version=FORMAT_VERSION)
