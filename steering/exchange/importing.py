"""Reading one vector from a GGUF or safetensors file."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from steering.errors import SteeringError
from steering.exchange.formats import Arrays, read_gguf, read_safetensors
from steering.vectors import LABELS, OPTIONAL_LABELS, build_vectors, check_format


def import_vectors(path: Path) -> xr.Dataset:
    """The file's vector, with no shuffled control, and a revision only if we wrote the file.

    repeng, EasySteer and llama.cpp all mean the output of zero-based block N by `direction.N`, as we do.
    """
    arrays, notes = (read_gguf if path.suffix.lower() == ".gguf" else read_safetensors)(path)
    if "format_version" in notes:
        check_format(path, notes["format_version"])
    directions = _by_layer(path, arrays)
    labels = {"concept": path.stem, "method": "imported", "language": "unknown"}
    labels |= {name: notes[name] for name in (*LABELS, *OPTIONAL_LABELS) if name in notes}
    values = {"direction": (("layer", "hidden"), np.stack(list(directions.values())))}
    return build_vectors(
        [(labels, values)], list(directions), notes.get("model_hint", "unknown"), notes.get("revision", "")
    )


def _by_layer(path: Path, arrays: Arrays) -> dict[int, np.ndarray]:
    if not arrays:
        raise SteeringError(f"{path} holds no directions. Export it again.")
    directions = {}
    for name, array in arrays.items():
        if not (named := re.fullmatch(r"direction\.(0|[1-9][0-9]*)", name)):
            raise SteeringError(
                f"{path} holds the tensor {name!r}. Give a file with only direction.N, for layers N from 0."
            )
        if array.dtype.kind != "f" or array.ndim != 1 or not array.size or not np.isfinite(array).all():
            raise SteeringError(
                f"{name} in {path} is not one row of finite floats. Export it again as float32."
            )
        directions[int(named[1])] = array
    if len({len(array) for array in directions.values()}) > 1:
        raise SteeringError(f"The directions in {path} differ in length. Export those of one model.")
    return dict(sorted(directions.items()))
