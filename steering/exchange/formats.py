"""GGUF and safetensors files, as named arrays and notes."""

import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from steering.errors import SteeringError

SUFFIXES = (".gguf", ".safetensors")
ARCHITECTURE = "controlvector"

Arrays = dict[str, np.ndarray]
Notes = dict[str, str]


def write_gguf(path: Path, arrays: Arrays, notes: Notes) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, ARCHITECTURE)
    try:
        writer.add_uint32(f"{ARCHITECTURE}.layer_count", len(arrays))
        for key, text in notes.items():
            writer.add_string(f"{ARCHITECTURE}.{key}", text)
        for name, array in arrays.items():
            writer.add_tensor(name, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def read_gguf(path: Path) -> tuple[Arrays, Notes]:
    import gguf

    try:
        reader = gguf.GGUFReader(path)
        fields = {
            name: field.contents()
            for name, field in reader.fields.items()
            if field.types == [gguf.GGUFValueType.STRING]
        }
        # Newer EasySteer files also hold directions for attention heads, which can have the residual's width.
        component = json.loads(fields.get(f"{ARCHITECTURE}.easysteer", "{}")).get("component")
    except (ValueError, IndexError, KeyError) as error:
        raise SteeringError(
            f"{path} is not a GGUF file, or is cut short. Copy or export it again."
        ) from error
    if (architecture := fields.get("general.architecture")) != ARCHITECTURE:
        raise SteeringError(
            f"{path} has the architecture {architecture!r}. Give a control vector's file, not a model's."
        )
    if component not in (None, "hidden_states"):
        raise SteeringError(f"{path} steers {component!r}. Give a vector for hidden_states.")
    notes = {name.removeprefix(f"{ARCHITECTURE}."): text for name, text in fields.items()}
    return {tensor.name: tensor.data for tensor in reader.tensors}, notes


def write_safetensors(path: Path, arrays: Arrays, notes: Notes) -> None:
    path.write_bytes(safetensors.numpy.save(arrays, notes))


def read_safetensors(path: Path) -> tuple[Arrays, Notes]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            names, notes = file.keys(), file.metadata() or {}
            # Other tools name no common rule for layers, so their numbers cannot be trusted to be ours.
            if "format_version" not in notes:
                raise SteeringError(
                    f"{path} was not written by `steer export`. Give a file that was, or a GGUF."
                )
            return {name: file.get_tensor(name) for name in names}, notes
    except (safetensors.SafetensorError, TypeError) as error:
        raise SteeringError(
            f"{path} is not a safetensors file of vectors, or is cut short. Copy or export it again."
        ) from error
