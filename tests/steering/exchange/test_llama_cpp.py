"""Exported vectors in real llama.cpp, whose programs are on PATH or in the folder LLAMA_CPP_BIN."""

import json
import os
import shutil
import subprocess

import gguf
import numpy as np
import pytest
import torch

from steering import Steer, export_vectors
from steering.vectors import build_vectors
from tests.models import tiny_module

PROGRAM = shutil.which("llama-debug", path=os.environ.get("LLAMA_CPP_BIN"))
PROMPT = "He walked to the bank and"
pytestmark = pytest.mark.skipif(
    PROGRAM is None and "LLAMA_CPP_BIN" not in os.environ,
    reason="llama.cpp is absent: install conda-forge's, and set LLAMA_CPP_BIN to its bin folder",
)


def write_model(module, tokenizer, path):
    config, heads = module.config, module.config.num_attention_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(len(tokenizer)))))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(merge) for merge in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    width = config.hidden_size // heads
    for name, weight in module.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring dimensions of a head, and transformers its two halves.
            weight = weight.unflatten(0, (-1, 2, width // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def their_log_probs(folder, *options):
    """llama.cpp's next-token distribution after the prompt, in float32 throughout."""
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off", "--threads", "1"]
    saving = ["--save-logits", "--logits-output-dir", folder, "--no-warmup", "--ctx-size", "256"]
    command = [PROGRAM, "-m", folder / "model.gguf", "-p", PROMPT, *exact, *saving, *options]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return torch.tensor(np.fromfile(folder / "llamacpp-model.bin", np.float32)).log_softmax(-1).numpy()


def our_log_probs(model, steer):
    """The same through the engine, which scores every token of the vocabulary as a continuation."""
    import traces
    from steering.calls import Call

    prompt, vocabulary = model.tokenizer(PROMPT)["input_ids"], range(model.config.vocab_size)
    arguments = {
        "sequences": [[*prompt, token] for token in vocabulary],
        "ranges": [[(len(prompt), len(prompt) + 1)] for _ in vocabulary],
        "rows": [(token, 0 if steer else -1, range(len(prompt))) for token in vocabulary],
        "steers": [steer.edits()] if steer else [],
    }
    ((_, result),) = model.run([Call(traces.score, arguments, 1)], "Scoring")
    return result["log_probabilities"][:, 0].numpy()


@pytest.fixture(scope="module")
def model():
    from transformers import LlamaForCausalLM

    from steering import Model

    module, tokenizer = tiny_module()
    module.config.num_hidden_layers = 4
    module.config.rope_parameters = {"rope_type": "default", "rope_theta": 10000.0}
    return Model(LlamaForCausalLM(module.config).eval(), tokenizer)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama-cpp")
    write_model(model.nnsight._module, model.tokenizer, folder / "model.gguf")
    return folder


@pytest.fixture(scope="module")
def vectors():
    """One direction at every layer, so that only the place where it is added tells layers apart."""
    direction = np.tile(np.random.default_rng(0).standard_normal(32), (4, 1))
    labels = {"concept": "noise", "method": "custom", "language": "en"}
    return build_vectors([(labels, {"direction": (("layer", "hidden"), direction)})], range(4), "tiny", "")


def distance(ours, theirs):
    return np.abs(ours - theirs).max()


@pytest.mark.parametrize("layer", [1, 2, 3])
def test_the_effect_matches_ours_at_the_same_layer_and_at_no_other(model, folder, vectors, layer):
    export_vectors(vectors, folder / f"{layer}.gguf", layer=layer, strength=-1.5)
    theirs = their_log_probs(folder, "--control-vector", folder / f"{layer}.gguf")
    assert distance(our_log_probs(model, Steer(vectors, layer, -1.5)), theirs) < 1e-3
    for other in [None, *(Steer(vectors, at, -1.5) for at in range(4) if at != layer)]:
        assert distance(our_log_probs(model, other), theirs) > 0.1


def test_a_file_of_all_layers_steers_them_all_or_those_in_a_range(model, folder, vectors):
    export_vectors(vectors, folder / "all.gguf")
    theirs = their_log_probs(folder, "--control-vector", folder / "all.gguf")
    assert distance(our_log_probs(model, Steer(vectors, [1, 2, 3])), theirs) < 1e-3
    narrowed = [
        "--control-vector-scaled",
        f"{folder / 'all.gguf'}:2",
        "--control-vector-layer-range",
        "2",
        "2",
    ]
    assert distance(our_log_probs(model, Steer(vectors, 2, 2)), their_log_probs(folder, *narrowed)) < 1e-3
