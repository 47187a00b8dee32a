import json

import gguf
import numpy as np
import pytest
import safetensors.numpy
import xarray as xr

from steering import Steer, SteeringError, export_vectors, load_vectors, save_vectors

FORMATS = pytest.mark.parametrize("suffix", [".gguf", ".safetensors", ".GGUF"])
ROW = np.arange(32, dtype=np.float32)


def foreign_gguf(path, tensors, architecture="controlvector", **notes):
    writer = gguf.GGUFWriter(path, architecture)
    for key, text in notes.items():
        writer.add_string(f"controlvector.{key}", text)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_gguf_file_has_the_keys_and_scaled_tensors_of_a_control_vector(tiny_vectors, tmp_path):
    assert export_vectors(tiny_vectors, tmp_path / "v.gguf", strength=-2) == [1, 2]
    reader = gguf.GGUFReader(tmp_path / "v.gguf")
    assert reader.fields["general.architecture"].contents() == "controlvector"
    assert reader.fields["controlvector.model_hint"].contents() == tiny_vectors["model"].item()
    assert reader.fields["controlvector.layer_count"].contents() == 2
    assert [(t.name, t.tensor_type.name) for t in reader.tensors] == [
        ("direction.1", "F32"),
        ("direction.2", "F32"),
    ]
    np.testing.assert_array_equal(
        [t.data for t in reader.tensors], -2 * tiny_vectors["direction"].squeeze()[1:]
    )


def test_safetensors_keeps_layer_0(tiny_vectors, tmp_path):
    assert export_vectors(tiny_vectors, tmp_path / "v.safetensors") == [0, 1, 2]
    tensors = safetensors.numpy.load_file(tmp_path / "v.safetensors")
    np.testing.assert_array_equal(
        [tensors[f"direction.{n}"] for n in range(3)], tiny_vectors["direction"].squeeze()
    )


@FORMATS
def test_an_exported_steer_comes_back_with_its_labels_and_effect(tiny_model, tiny_vectors, tmp_path, suffix):
    steer = Steer(tiny_vectors.assign_coords(concept=["河岸"]).expand_dims(template=["2"]), [1, 2], 1.5)
    export_vectors(steer, tmp_path / f"v{suffix}")
    loaded = load_vectors(tmp_path / f"v{suffix}")
    assert loaded["direction"].dims == ("concept", "method", "language", "template", "layer", "hidden")
    again = Steer(loaded, [1, 2])
    assert again.vector.labels == steer.vector.labels
    assert (again.vector.revision, again.controls) == (tiny_model.revision, ("random",))
    scores = [tiny_model.score(["He walked"], [" to"], each)[0] for each in (steer, again, None)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5) != scores[2]
    save_vectors(loaded, tmp_path / "v.nc")
    xr.testing.assert_identical(load_vectors(tmp_path / "v.nc"), loaded)


def test_what_the_formats_cannot_express_is_refused_and_leaves_no_file(tiny_vectors, tmp_path):
    two = xr.concat(
        [tiny_vectors, tiny_vectors.assign_coords(concept=["money"])],
        "concept",
        coords="minimal",
        compat="override",
    )
    for vectors, name, options, cause in [
        (tiny_vectors, "v.gguf", {"layer": [0, 1]}, "cannot steer layer 0"),
        (tiny_vectors.sel(layer=0), "v.gguf", {}, "cannot steer layer 0"),
        (tiny_vectors, "v.gguf", {"layer": 3}, "no layer 3"),
        (tiny_vectors, "v.gguf", {"strength": 1e39}, "overflows"),
        (tiny_vectors, "v.pt", {}, ".gguf or .safetensors"),
        (two, "v.gguf", {}, "more than one concept"),
        (Steer(tiny_vectors, 1, operator="project"), "v.gguf", {}, "cannot express"),
        (Steer(tiny_vectors, 1, positions="last"), "v.safetensors", {}, "cannot express"),
        (Steer(tiny_vectors, 1), "v.gguf", {"strength": 2}, "its own layer and strength"),
    ]:
        with pytest.raises(SteeringError, match=cause):
            export_vectors(vectors, tmp_path / name, **options)
    with pytest.raises(SteeringError, match="steer export"):
        save_vectors(tiny_vectors, tmp_path / "v.gguf")
    assert not list(tmp_path.iterdir())


def test_tensors_are_placed_by_their_names_in_any_order(tmp_path):
    # repeng writes its layers from the last down, and leaves out layer 0.
    tensors = {f"direction.{layer}": ROW * layer for layer in range(11, 0, -1)}
    vectors = load_vectors(foreign_gguf(tmp_path / "calm.gguf", tensors, model_hint="llama"))
    assert vectors["layer"].values.tolist() == list(range(1, 12))
    np.testing.assert_array_equal(vectors["direction"].squeeze(), np.outer(range(1, 12), ROW))
    assert (vectors["concept"].item(), vectors["model"].item()) == ("calm", "llama")


def test_easysteers_own_file_is_read_whole_and_refused_by_a_model_of_another_size(public_data, tiny_model):
    path = public_data / "user_files" / "happy_diffmean.gguf"
    vectors = load_vectors(path)
    assert (vectors["method"].item(), vectors["layer"].values.tolist()) == ("diffmean", list(range(28)))
    expected = np.frombuffer(path.read_bytes()[-28 * 1536 * 4 :], "<f4").reshape(28, 1536)
    np.testing.assert_array_equal(vectors["direction"].squeeze(), expected)
    with pytest.raises(SteeringError, match="from another model"):
        tiny_model.generate(["He"], Steer(vectors, 1))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_widths_become_float32(tmp_path, dtype):
    direction = load_vectors(foreign_gguf(tmp_path / "v.gguf", {"direction.1": ROW.astype(dtype)}))[
        "direction"
    ]
    assert direction.dtype == np.float32
    np.testing.assert_array_equal(direction.squeeze(), ROW)


@pytest.mark.parametrize(
    ("tensors", "options", "cause"),
    [
        ({"token_embd.weight": ROW}, {"architecture": "llama"}, "architecture 'llama'"),
        ({}, {}, "no directions"),
        ({"direction.-1": ROW}, {}, "direction.-1"),
        ({"direction.1": ROW.reshape(2, 16)}, {}, "one row"),
        ({"direction.1": ROW * np.nan}, {}, "finite"),
        ({"direction.1": ROW.astype(np.int32)}, {}, "floats"),
        ({"direction.1": ROW, "direction.2": ROW[:8]}, {}, "differ in length"),
        ({"direction.1": ROW}, {"format_version": "2"}, "Upgrade"),
        (
            {"direction.1": ROW},
            {"easysteer": json.dumps({"component": "attention_heads"})},
            "attention_heads",
        ),
    ],
)
def test_a_gguf_file_that_is_no_residual_vector_is_refused(tmp_path, tensors, options, cause):
    with pytest.raises(SteeringError, match=cause):
        load_vectors(foreign_gguf(tmp_path / "v.gguf", tensors, **options))


def test_foreign_safetensors_are_refused(tmp_path):
    safetensors.numpy.save_file({"direction.1": ROW}, tmp_path / "v.safetensors")
    with pytest.raises(SteeringError, match="not written by"):
        load_vectors(tmp_path / "v.safetensors")


@pytest.mark.parametrize("suffix", [".gguf", ".safetensors"])
def test_a_file_cut_at_any_byte_gets_one_line(tiny_vectors, tmp_path, suffix):
    path = tmp_path / f"v{suffix}"
    export_vectors(tiny_vectors, path)
    whole = path.read_bytes()
    for content in [b"positive,negative\na,b\n", *(whole[:length] for length in range(len(whole)))]:
        path.write_bytes(content)
        with pytest.raises(SteeringError, match=r"^[^\n]*cut short[^\n]*$"):
            load_vectors(path)
