import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from accelerate import dispatch_model
from scipy.stats import chisquare

from steering import Item, Model, Steer, SteeringError, extract
from steering.checkpoints import default_device, default_dtype
from steering.generation import generate_items
from steering.local import LocalBackend
from tests.models import plain_generate, plain_log_probs, plain_prompt_score, plain_score, tiny_module

PROMPTS = ["He walked to the bank and", "She paid", "他走到河岸"]
ENDINGS = [" fished", " the money", "钓鱼"]
PAIRS = [("He walked to the river", "He paid the money"), ("Bob", "Emma")]


def work(model):
    """A vector, scores and text, through every trace that a study uses."""
    vectors = extract(model, PAIRS)
    steer = Steer(vectors, 1, 1.5)
    return (
        vectors["direction"].values,
        model.score(PROMPTS, ENDINGS, steer),
        model.generate(PROMPTS, steer, max_new_tokens=10),
    )


def check_work(model, expected):
    direction, scores, texts = work(model)
    np.testing.assert_allclose(direction, expected[0], atol=1e-3)
    np.testing.assert_allclose(scores, expected[1], rtol=1e-4)
    assert texts == expected[2]


@pytest.fixture(scope="module")
def usual(tiny_model):
    return work(tiny_model)


def test_trailing_spaces_move_onto_the_continuation(tiny_model, tiny_vectors):
    steer = Steer(tiny_vectors, 1, positions="last")
    expected = plain_score(*tiny_module(), Item("He walked to the"), " bank", steer)
    assert tiny_model.score(["He walked to the "], ["bank"], steer)[0] == pytest.approx(expected, rel=1e-4)


def test_a_chat_is_scored_and_continued_after_its_template(tiny_model):
    rendered = Item("<|user|>\nShe paid<|end|>\n<|assistant|>\n")
    expected = plain_score(*tiny_module(), rendered, "Bob")
    assert tiny_model.score(["She paid"], ["Bob"], chat=True)[0] == pytest.approx(expected, rel=1e-4)
    texts = tiny_model.generate([[{"role": "user", "content": "She paid"}]], max_new_tokens=4)
    assert texts == [plain_generate(*tiny_module(), rendered, None, 4)]


@pytest.mark.parametrize("kind", ["llama3", "qwen2"])
def test_perplexity_is_pooled_over_the_prompts_tokens_without_preamble_or_answer(kind):
    module, tokenizer = tiny_module(kind)
    model = Model(module, tokenizer)
    items = [Item(PROMPTS[0], " fished", preamble="Bob paid.\n"), Item(PROMPTS[2]), Item("He")]
    for steer in None, Steer(extract(model, PAIRS), 1, 2):
        sums, counts = zip(
            *(plain_prompt_score(module, tokenizer, item, steer) for item in items), strict=True
        )
        assert model.perplexity(items, steer) == pytest.approx(np.exp(-sum(sums) / sum(counts)), rel=1e-4)


def test_only_the_stop_tokens_of_a_generation_config_apply():
    module, tokenizer = tiny_module()
    free = module.generate(**tokenizer(PROMPTS[0], return_tensors="pt"), max_new_tokens=12)[0, -12:].tolist()
    stops = [1, free[9]]
    expected = [plain_generate(module, tokenizer, Item(prompt), None, 12, stops) for prompt in PROMPTS]
    settings = {
        "eos_token_id": stops,
        "do_sample": True,
        "temperature": 5.0,
        "top_k": 20,
        "num_beams": 2,
        "repetition_penalty": 0.2,
        "no_repeat_ngram_size": 1,
        "suppress_tokens": free[:1],
        "bad_words_ids": [free[1:2]],
        "forced_eos_token_id": 1,
        "min_new_tokens": 12,
        "max_new_tokens": 2,
        "cache_implementation": "static",
        "prompt_lookup_num_tokens": 3,
        "prefill_chunk_size": 2,
    }
    for name, value in settings.items():
        setattr(module.generation_config, name, value)
    model = Model(module, tokenizer)
    assert model.generate(PROMPTS, max_new_tokens=12) == expected
    assert model.generate(PROMPTS[:1], max_new_tokens=12) == expected[:1]


def test_samples_depend_on_the_seed_and_not_on_the_batch(tiny_model, tiny_vectors, monkeypatch):
    def sample(prompts, seed=1):
        return tiny_model.generate(prompts, max_new_tokens=10, temperature=1, seed=seed)

    state, texts = torch.get_rng_state(), sample(PROMPTS)
    assert torch.equal(torch.get_rng_state(), state)
    assert sample(PROMPTS[:1]) == texts[:1] != sample(PROMPTS[:1], seed=2)
    assert sample(["Emma", *PROMPTS[1:], "Bob"])[1:3] == texts[1:]
    requests = [(item, steer) for item in map(Item, PROMPTS) for steer in (Steer(tiny_vectors, 1), None)]
    assert generate_items(tiny_model, requests, 10, temperature=1, seed=1)[1::2] == texts
    monkeypatch.setattr(tiny_model.backend, "pack_tokens", 2)
    assert sample(PROMPTS) == texts


@pytest.mark.parametrize("prompt", ["He", Item("He")], ids=["text", "item"])
def test_a_repeated_prompt_gets_fresh_samples(tiny_model, prompt):
    assert len(set(tiny_model.generate([prompt] * 4, max_new_tokens=4, temperature=1))) == 4


@pytest.mark.parametrize("top_p", [1.0, 0.6])
def test_samples_follow_the_steered_softmax(tiny_model, tiny_vectors, monkeypatch, top_p):
    monkeypatch.setattr("steering.generation._new_text", lambda model, row, tokens: tokens[0])
    monkeypatch.setattr(tiny_model, "stop_tokens", [])
    (module, tokenizer), steer, count = tiny_module(), Steer(tiny_vectors, 1, positions="generated"), 2000
    logits = plain_log_probs(module, tokenizer("He")["input_ids"], steer, [1])[-1].double()
    chances, order = (logits / 0.5).softmax(-1).sort(descending=True)
    kept = int((chances.cumsum(0) < top_p).sum()) + 1
    expected = (count * chances[:kept] / chances[:kept].sum()).numpy()
    drawn = tiny_model.generate(["He"] * count, steer, max_new_tokens=1, temperature=0.5, top_p=top_p)
    seen = np.bincount(drawn, minlength=len(order))[order[:kept]]
    assert seen.sum() == count
    bins = range(min(kept, 15))  # the last bin takes the rare tokens
    assert chisquare(np.add.reduceat(seen, bins), np.add.reduceat(expected, bins)).pvalue > 0.001


def test_a_users_loaded_objects_are_left_as_they_were_even_by_a_failed_call(usual):
    module, tokenizer = tiny_module()
    module.train().model.layers[0].eval().requires_grad_(False)
    for block in module.model.layers:
        block.self_attn.attention_dropout = 0.5

    def state():
        return (
            [
                (part.training, len(part._forward_hooks), len(part._forward_pre_hooks))
                for part in module.modules()
            ],
            [(p.requires_grad, p.grad, p.dtype, p.device, p.tolist()) for p in module.parameters()],
            (module.config.to_dict(), module.generation_config.to_dict(), torch.is_grad_enabled()),
            (tokenizer.padding_side, tokenizer.pad_token, len(tokenizer)),
        )

    before, model = state(), Model(module, tokenizer)
    check_work(model, usual)
    with module.model.layers[2].register_forward_pre_hook(lambda *_: 1 / 0):
        for call in lambda: model.score(["He"], [" paid"]), lambda: model.generate(["He"]):
            with pytest.raises(ZeroDivisionError):
                call()
    assert state() == before
    check_work(model, usual)


def test_a_users_model_still_trains_copies_and_serves_a_second_handle(usual):
    module, tokenizer = tiny_module()
    first, ids = Model(module, tokenizer), torch.tensor([[0, 9, 10]])
    logits = module(ids).logits
    check_work(first, usual)
    check_work(Model(module, tokenizer), usual)
    check_work(first, usual)
    for twin in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        twin.model.layers[0].mlp.down_proj.weight.data.zero_()
        assert not torch.equal(twin(ids).logits, logits)
    assert torch.equal(module(ids).logits, logits)
    module(ids, labels=ids).loss.backward()
    assert all(weight.grad is not None for weight in module.parameters())


def test_a_model_wrapped_by_peft_is_refused_with_the_way_out():
    from peft import LoraConfig, get_peft_model

    module, tokenizer = tiny_module()
    wrapped = get_peft_model(module, LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
    with pytest.raises(SteeringError, match="get_base_model"):
        Model(wrapped, tokenizer)
    expected = plain_score(wrapped.get_base_model(), tokenizer, Item("He"), " paid")
    assert Model(wrapped.get_base_model(), tokenizer).score(["He"], [" paid"])[0] == pytest.approx(
        expected, rel=1e-4
    )


def test_other_libraries_work_after_import():
    script = (
        "from steering import Model\n"
        "import traces, anyio\n"
        "from anyio.abc import SocketAttribute\n"
        "from anyio.streams.tls import TLSAttribute\n"
        "anyio.run(anyio.sleep, 0)\n"
        "from steering.neighbours import load_anyio\n"
        "load_anyio()\n"
        "assert hasattr(object(), 'save')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_stored_results_are_reused_only_when_everything_matches(tiny_folder, tmp_path, monkeypatch):
    ran, run = [], LocalBackend._run
    monkeypatch.setattr(LocalBackend, "_run", lambda self, call: ran.append(call) or run(self, call))
    model, loaded = Model(tiny_folder, dtype="float32"), Model(*tiny_module())
    vectors = extract(model, PAIRS).assign_coords(revision="")

    def computes(model=model, ending=" paid", vectors=vectors, layer=1, **setting):
        ran.clear()
        with model.storing(tmp_path):
            model.score(["He walked"], [ending], Steer(vectors, layer, **setting))
        return bool(ran)

    assert computes()
    fresh = Model(tiny_folder, dtype="float32")
    assert not computes(fresh)
    assert "nnsight" not in vars(fresh.backend)  # the weights never loaded
    for change in [
        {"ending": " ran"},
        {"vectors": 2 * vectors},
        {"layer": 2},
        {"strength": 2},
        {"operator": "project"},
        {"positions": "last"},
        {"model": Model(tiny_folder, dtype="bfloat16")},
        {"model": loaded},
    ]:
        assert [computes(**change), computes(**change)] == [True, False], change
    loaded.nnsight._module.model.norm.weight.data *= 2
    assert computes(loaded)
    fresh.revision = "another"
    assert computes(fresh)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert [computes(), computes()] == [True, False]
    monkeypatch.setattr("steering.calls.ENGINE_VERSION", -1)
    assert computes()


def test_stored_text_is_kept_apart_by_its_settings(tiny_model, tmp_path):
    settings = [{}, {"temperature": 1}, {"temperature": 1, "seed": 1}, {"temperature": 1, "top_p": 0.3}]
    expected = [tiny_model.generate(["He"], max_new_tokens=4, **each) for each in settings]
    with tiny_model.storing(tmp_path):
        assert [
            tiny_model.generate(["He"], max_new_tokens=4, **each) for each in settings * 2
        ] == expected * 2
    assert len(list(tmp_path.iterdir())) == len(settings)


def test_packs_shrink_until_they_fit_in_memory(usual):
    module, tokenizer = tiny_module()
    room, refused = 6, []

    def allocate(_, inputs):
        if inputs[0].shape[:2].numel() > room:
            refused.append(inputs[0].shape)
            raise torch.OutOfMemoryError("CUDA out of memory.")

    module.model.layers[2].self_attn.q_proj.register_forward_pre_hook(allocate)
    model = Model(module, tokenizer)
    check_work(model, usual)
    assert refused
    room = 0
    with pytest.raises(SteeringError, match="ran out of memory"):
        model.score(["He"], [" paid"])


def test_overflow_is_reported_and_never_returned_as_a_number(tiny_model, tiny_vectors):
    steer = Steer(tiny_vectors, 1, 3e38)
    with pytest.raises(SteeringError, match="not finite"):
        tiny_model.perplexity(PROMPTS, steer)
    with pytest.raises(SteeringError, match="overflowed"):
        tiny_model.generate(PROMPTS, steer, max_new_tokens=2)


def test_mistakes_get_one_line_before_the_weights_load(tiny_folder, monkeypatch):
    vectors, foreign = extract(Model(tiny_folder), PAIRS), extract(Model(*tiny_module(seed=1)), PAIRS)
    monkeypatch.setattr(LocalBackend, "_load", lambda _: pytest.fail("the weights loaded"))
    model, long = Model(tiny_folder), "He" + " paid" * 1000
    for call, cause in [
        (lambda: extract(model, PAIRS, layers=[3]), "layers 0 to 2"),
        (lambda: extract(model, []), "no pairs"),
        (lambda: extract(model, [(long * 2, "He")]), "context length"),
        (lambda: model.generate(["He"], Steer(foreign, 1)), "was extracted from"),
        (lambda: model.score(["He"], [" a"], Steer(foreign, 1, 0)), "was extracted from"),
        (lambda: model.generate([]), "no prompts"),
        (lambda: model.generate([""]), "empty"),
        (lambda: model.generate([Item("He", span="bank")]), "not in the prompt"),
        (lambda: model.generate(["He"], Steer(vectors, 1, positions="span")), "needs the words"),
        (lambda: model.generate([long], max_new_tokens=30), "context length"),
        (lambda: model.generate(["He"], max_new_tokens=0), "max_new_tokens"),
        (lambda: model.generate(["He"], temperature=float("nan")), "temperature"),
        (lambda: model.score([long], [long]), "context length"),
        (lambda: model.score(["He"], [""]), "empty continuation"),
        (lambda: model.score(PROMPTS, [" a"]), "3 prompts and 1"),
        (lambda: Model(tiny_folder, dtype="int8"), "no dtype"),
        (lambda: Model(tiny_folder, device="tpu"), "no device"),
        (lambda: Model(tiny_folder.parent), "has no config.json"),
        (lambda: Model(tiny_module()[0]), "with its tokenizer"),
    ]:
        with pytest.raises(SteeringError, match=rf"^[^\n]*{cause}[^\n]*$"):
            call()


@pytest.mark.parametrize(
    ("cuda", "mps", "native", "expected"),
    [
        (True, False, True, ("cuda", torch.bfloat16)),
        (True, False, False, ("cuda", torch.float32)),
        (False, True, True, ("mps", torch.float32)),
        (False, False, True, ("cpu", torch.bfloat16)),
        (False, False, False, ("cpu", torch.float32)),
    ],
)
def test_the_default_device_and_dtype_suit_the_machine(monkeypatch, cuda, mps, native, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation
    )
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert (default_device(), default_dtype(default_device())) == expected


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_runs_and_gives_float32_vectors_near_the_exact_ones(tiny_folder, usual, dtype):
    model = Model(tiny_folder, dtype=dtype)
    direction, scores, _ = work(model)
    assert (model.dtypes_used, direction.dtype) == ({dtype}, np.float32)
    assert np.linalg.norm(direction - usual[0]) < 0.1 * np.linalg.norm(usual[0])
    np.testing.assert_allclose(scores, usual[1], rtol=0.05)
    assert extract(model, PAIRS, aggregator="pca")["direction"].notnull().all()


@pytest.mark.parametrize("offloaded", [("model.layers.1", "lm_head"), ("model.layers.0", "model.layers.2")])
def test_a_model_dispatched_by_accelerate_gives_the_same_results(usual, tmp_path, offloaded):
    module, tokenizer = tiny_module()
    parts = [
        "model.embed_tokens",
        *(f"model.layers.{n}" for n in range(3)),
        "model.norm",
        "model.rotary_emb",
        "lm_head",
    ]
    places = {part: "disk" if part in offloaded else "cpu" for part in parts}
    model = Model(dispatch_model(module, places, main_device="cpu", offload_dir=tmp_path), tokenizer)
    check_work(model, usual)
    assert model.backend.device == "cpu"
    assert all(next(module.get_submodule(part).parameters()).is_meta for part in offloaded)
