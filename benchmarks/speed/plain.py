"""The baselines' model: Hugging Face with forward hooks, which nnsight never wraps."""

import copy
from contextlib import ExitStack, nullcontext

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class Plain:
    """A second copy of `model`'s weights, in its dtype and on its device. An edit is (layer, shift)."""

    def __init__(self, model):
        module = AutoModelForCausalLM.from_pretrained(model.name, dtype=model.backend.dtype)
        self.module = module.to(model.backend.device).eval()
        self.blocks = self.module.model.layers
        self.tokenizer = AutoTokenizer.from_pretrained(model.name)
        self.stop_tokens = model.stop_tokens
        # The peers give no position ids, so only right padding is exact for them.
        self.tokenizer_for_peers = copy.deepcopy(self.tokenizer)
        self.tokenizer_for_peers.padding_side = "right"
        self.tokenizer_for_peers.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    def encode(self, prompt, special=True):
        if not isinstance(prompt, str):
            prompt = self.tokenizer.apply_chat_template(prompt, tokenize=False, add_generation_prompt=True)
            special = False
        return tuple(self.tokenizer(prompt, add_special_tokens=special)["input_ids"])

    def decode(self, rows):
        return self.tokenizer.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def last_states(self, rows):
        """Each block's output at each row's last token, as [layer, row, hidden]."""
        states = []
        with ExitStack() as hooks:
            for block in self.blocks:
                hooks.enter_context(
                    block.register_forward_hook(lambda _, __, output: states.append(output[:, -1].clone()))
                )
            self.module.model(**self._positioned(rows), use_cache=False)
        return torch.stack(states).float().cpu()

    @torch.no_grad()
    def margins(self, items, edits, every_position=False):
        """[edit, item], by one batched pass an edit, with the output head only where it is read.

        A pass has one row for an item whose continuations are single tokens. The preamble is not steered.
        `every_position` also computes the prompt's log-probabilities, as a perplexity needs.
        """
        rows, reads = {}, []
        for item in items:
            prompt = self.encode(item.preamble + item.prompt)
            start = len(self.encode(item.preamble)) if item.preamble else 0
            for text in (item.target, item.other):
                ending = self.encode(text, special=False)
                reads.append((rows.setdefault((prompt + ending[:-1], start), len(rows)), ending))
        batch = self._positioned([tokens for tokens, _ in rows])
        starts = torch.tensor([[start] for _, start in rows], device=self.module.device)
        steered = (batch["position_ids"] >= starts).unsqueeze(-1)
        kept, margins = 0 if every_position else max(len(ending) for _, ending in reads), []
        for edit in edits:
            with self._hooked(edit, steered):
                logits = self.module(**batch, logits_to_keep=kept, use_cache=False).logits
            scores = logits.float().log_softmax(-1)
            sums = torch.stack([scores[row, range(-len(end), 0), end].sum() for row, end in reads])
            margins.append((sums[::2] - sums[1::2]).tolist())
        return np.array(margins)

    def generate(self, prompts, edit, new_tokens, least_tokens=None):
        """The new tokens of one batched, greedy `generate`."""
        batch = self._padded([self.encode(prompt) for prompt in prompts])
        starts = torch.tensor(
            [[self._preamble_length(prompt)] for prompt in prompts], device=self.module.device
        )
        steered = (batch["attention_mask"].cumsum(-1) > starts).unsqueeze(-1)
        with self._hooked(edit, steered):
            tokens = self.module.generate(
                **batch,
                max_new_tokens=new_tokens,
                min_new_tokens=least_tokens,
                do_sample=False,
                repetition_penalty=1.0,
                eos_token_id=self.stop_tokens,
                pad_token_id=self.tokenizer_for_peers.pad_token_id,
            )
        return tokens[:, batch["input_ids"].shape[1] :].tolist()

    def _preamble_length(self, prompt):
        """A chat's tokens before the user's words, where the template puts its own system prompt."""
        if isinstance(prompt, str):
            return 0
        text = self.tokenizer.apply_chat_template(prompt, tokenize=False)
        return len(self.encode(text[: text.index(prompt[0]["content"])], special=False))

    def _hooked(self, edit, where):
        """`where` covers the prompt. Every decoding step after it is steered."""
        if edit is None:
            return nullcontext()
        layer, shift = edit
        shift = torch.tensor(shift).to(self.module.device, self.module.dtype)
        return self.blocks[layer].register_forward_hook(
            lambda _, __, output: output + (shift * where if output.shape[1] > 1 else shift)
        )

    def _padded(self, rows):
        width, pad = max(map(len, rows)), self.tokenizer_for_peers.pad_token_id
        tokens = [[pad] * (width - len(row)) + list(row) for row in rows]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        return {
            "input_ids": torch.tensor(tokens, device=self.module.device),
            "attention_mask": torch.tensor(mask, device=self.module.device),
        }

    def _positioned(self, rows):
        batch = self._padded(rows)
        return batch | {"position_ids": (batch["attention_mask"].cumsum(-1) - 1).clamp(min=0)}
