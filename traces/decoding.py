"""Steered decoding steps, greedy or sampled, through the model's own `generate`."""

from __future__ import annotations

import warnings
from typing import Any

import nnsight
import torch

from traces.edits import edit_blocks

# A checkpoint's generation config applies unless each of its settings is overridden.
PLAIN_ARGMAX = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "use_cache": True,
    "return_dict_in_generate": False,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    **dict.fromkeys(
        ["temperature", "top_k", "top_p", "min_p", "typical_p", "penalty_alpha", "guidance_scale"]
    ),
    **dict.fromkeys(["max_length", "min_new_tokens", "max_time", "stop_strings", "cache_implementation"]),
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"]),
    **dict.fromkeys(["forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty"]),
    **dict.fromkeys(["encoder_repetition_penalty", "encoder_no_repeat_ngram_size", "watermarking_config"]),
    **dict.fromkeys(["prompt_lookup_num_tokens", "assistant_early_exit", "prefill_chunk_size"]),
}


def trace_steps(
    model: Any,
    tokens: torch.Tensor,
    attended: torch.Tensor,
    cache: Any,
    edits: Any,
    marks: torch.Tensor,
    onward: torch.Tensor,
    steps: range,
    stop_tokens: list[int],
    noise: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens written in `steps`, fewer if every row stops, and whether each row's state stayed finite."""
    settings = {
        **PLAIN_ARGMAX,
        "max_new_tokens": len(steps),
        "eos_token_id": stop_tokens or None,
        "pad_token_id": 0,
    }
    if cache is not None:
        settings["past_key_values"] = cache
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(was never reached|`past_key_values` is deprecated)")
        with model.generate(**settings) as tracer:
            with tracer.invoke(input_ids=tokens, attention_mask=attended):
                checks = nnsight.save([])
                for step in tracer.iter[: len(steps)]:
                    edit_blocks(model, edits, marks, onward, steps[step])
                    checks.append(model.model.norm.output[:, -1].isfinite().all(-1))
                    if noise:
                        model.lm_head.output = perturb(model.lm_head.output[:, -1], *noise)[:, None]
            # Generation that ends early drops whatever follows the loop, so the result gets its own invoke.
            with tracer.invoke():
                result = nnsight.save(tracer.result)
    return result[:, tokens.shape[1] :].cpu(), torch.stack(checks).all(0).cpu()


def perturb(
    logits: torch.Tensor, temperature: float, top_p: float, generators: list[torch.Generator]
) -> torch.Tensor:
    """Logits [row, vocabulary] whose argmax is a sample. Gumbel noise keeps the seed out of the model's process."""
    logits = logits.float() / temperature
    if top_p < 1:
        probabilities, order = logits.softmax(-1).sort(descending=True)
        outside = probabilities.cumsum(-1) - probabilities >= top_p
        logits = logits.masked_fill(outside.scatter(1, order, outside), -torch.inf)
    uniform = torch.stack([torch.rand(logits.shape[1], generator=generator) for generator in generators])
    return logits - (-uniform.log()).log().to(logits.device)
