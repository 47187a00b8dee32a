"""Tiny random models with a real tokenizer, and the plain one-prompt-at-a-time computations to check against."""

from contextlib import contextmanager
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n{{ m.content | trim }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
CORPUS = "He walked to the bank and the river. She paid the money, so the manager punished Bob and Emma."
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
KINDS = {
    "llama3": ("llama", {"rope_parameters": LLAMA_3_ROPE}),
    "qwen2": ("qwen2", {}),
    "qwen2-window": ("qwen2", {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 16}),
}


@cache
def tiny_tokenizer(bos=True):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<|begin|>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        [CORPUS], trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    )
    if bos:
        core.post_processor = processors.TemplateProcessing(
            single="<|begin|> $A", special_tokens=[("<|begin|>", 0)]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<|begin|>" if bos else None,
        eos_token="<|end|>",
        chat_template=TEMPLATE if bos else TEMPLATE.replace("{{ bos_token }}", ""),
    )


def tiny_module(kind="llama3", attention="sdpa", seed=0):
    """A three-layer Hugging Face model, and its tokenizer."""
    model_type, extra = KINDS[kind]
    tokenizer = tiny_tokenizer(bos=model_type == "llama")
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.2,
        bos_token_id=0,
        eos_token_id=1,
        **extra,
    )
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval(), tokenizer


@contextmanager
def hooked(module, layers, function):
    handles = [
        module.model.layers[layer].register_forward_hook(lambda _, __, out, layer=layer: function(layer, out))
        for layer in layers
    ]
    try:
        with torch.no_grad():
            yield
    finally:
        for handle in handles:
            handle.remove()


def plain_residuals(module, ids):
    """[layer, token, hidden]"""
    seen = []
    with hooked(module, range(len(module.model.layers)), lambda _, out: seen.append(out[0])):
        module(torch.tensor([ids]))
    return torch.stack(seen)


def plain_log_probs(module, ids, steer=None, where=()):
    """[token, vocabulary], with the steer at the positions `where`."""

    def edit(layer, hidden):
        direction, hidden = torch.tensor(steer.vector.directions[layer]), hidden.clone()
        for position in where:
            along = (hidden[0, position] @ direction) / (direction @ direction)
            hidden[0, position] += steer.strength * direction * (along if steer.operator == "project" else 1)
        return hidden

    with hooked(module, steer.layers if steer else (), edit):
        return module(torch.tensor([ids]), use_cache=False).logits[0].log_softmax(-1)


def plain_positions(tokenizer, item, steer, length):
    """The steered positions of a raw-text item, from their definition."""
    text = item.preamble + item.prompt
    offsets = tokenizer(text, return_offsets_mapping=True)["offset_mapping"]

    def overlapping(start, end):
        return [index for index, (a, b) in enumerate(offsets) if a < end and b > start]

    if steer is None:
        return []
    if steer.positions == "span":
        starts = [at for at in range(len(item.preamble), len(text)) if text.startswith(item.span, at)]
        return sorted({index for at in starts for index in overlapping(at, at + len(item.span))})
    prompt = overlapping(len(item.preamble), len(text))
    return {
        "all": range(prompt[0] if item.preamble else 0, length),
        "prompt": prompt,
        "last": prompt[-1:],
        "generated": range(prompt[-1], length),
    }[steer.positions]


def plain_score(module, tokenizer, item, continuation, steer=None):
    prompt = tokenizer(item.preamble + item.prompt)["input_ids"]
    ids = prompt + tokenizer(continuation, add_special_tokens=False)["input_ids"]
    log_probs = plain_log_probs(module, ids, steer, plain_positions(tokenizer, item, steer, len(ids)))
    return sum(log_probs[at - 1, ids[at]].item() for at in range(len(prompt), len(ids)))


def plain_prompt_score(module, tokenizer, item, steer=None):
    """The prompt's summed log-probability, and how many tokens that covers."""
    encoding = tokenizer(item.preamble + item.prompt, return_offsets_mapping=True)
    ids = encoding["input_ids"]
    log_probs = plain_log_probs(module, ids, steer, plain_positions(tokenizer, item, steer, len(ids)))
    scored = [at for at, (_, end) in enumerate(encoding["offset_mapping"]) if at and end > len(item.preamble)]
    return sum(log_probs[at - 1, ids[at]].item() for at in scored), len(scored)


def plain_generate(module, tokenizer, item, steer, max_new_tokens, stops=None):
    """An argmax loop without a cache."""
    ids = tokenizer(item.preamble + item.prompt)["input_ids"]
    new = []
    for _ in range(max_new_tokens):
        where = plain_positions(tokenizer, item, steer, len(ids + new))
        token = plain_log_probs(module, ids + new, steer, where)[-1].argmax().item()
        if token in (stops or [tokenizer.eos_token_id]):
            break
        new.append(token)
    return tokenizer.decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)
