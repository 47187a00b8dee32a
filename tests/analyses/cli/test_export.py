import numpy as np
import pytest
from typer.testing import CliRunner

from analyses.cli import app
from steering import SteeringError, load_vectors, save_vectors
from steering.vectors import build_vectors

DIRECTIONS = np.random.default_rng(0).standard_normal((2, 4, 8), dtype=np.float32)


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entries = [
        (
            {"concept": "river", "method": method, "language": "en"},
            {"direction": (("layer", "hidden"), values)},
        )
        for method, values in zip(["winograd", "hangman"], DIRECTIONS, strict=True)
    ]
    save_vectors(build_vectors(entries, range(4), "tiny", "abc"), "v.nc")
    return lambda line: (
        CliRunner().invoke(app, ["export", "v.nc", *line.split()], catch_exceptions=False).output
    )


@pytest.mark.parametrize("name", ["v.gguf", "v.safetensors"])
def test_the_chosen_labels_layers_and_strength_are_written(export, name):
    assert "layers 1, 3" in export(f"-o {name} --method hangman --layer 3 --layer 1 --strength -2")
    np.testing.assert_array_equal(load_vectors(name)["direction"].squeeze(), -2 * DIRECTIONS[1, [1, 3]])


def test_without_a_layer_it_says_what_llama_cpp_will_do(export):
    output = export("-o v.gguf --method winograd")
    assert "layers 1, 2, 3" in output
    assert "Layer 0 is left out" in output
    assert "--control-vector-layer-range" in output


def test_an_open_or_unknown_label_is_named(export):
    with pytest.raises(SteeringError, match=r"winograd, hangman\. Choose with --method"):
        export("-o v.gguf")
    with pytest.raises(SteeringError, match="no language 'fr'"):
        export("-o v.gguf --method hangman --language fr")


def test_a_file_is_replaced_only_when_asked(export):
    export("-o v.gguf --method winograd")
    with pytest.raises(SteeringError, match="--overwrite"):
        export("-o v.gguf --method hangman")
    assert load_vectors("v.gguf")["method"].item() == "winograd"
    export("-o v.gguf --method hangman --overwrite")
    assert load_vectors("v.gguf")["method"].item() == "hangman"
