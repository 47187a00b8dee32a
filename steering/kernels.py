"""Layers rearranged for the CPU. Each computes what it replaces, up to rounding."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ATTENTION = "sdpa_token_tree"
QUERIES_AT_ONCE = 32
FEW_ROWS = 64


def use_cpu_kernels(module: Any) -> None:
    """Change `module` for good, so give it only a model that the user did not load."""
    AttentionInterface.register(ATTENTION, attend)
    AttentionMaskInterface.register(ATTENTION, sdpa_mask)
    module.set_attn_implementation(ATTENTION)
    linear: type[nn.Linear] = nn.Linear
    if module.dtype == torch.float32 and torch.backends.mkl.is_available():
        linear = FewRowLinear
    elif module.dtype == torch.bfloat16 and not torch.cpu._is_amx_tile_supported():
        linear = OneRowLinear
    for part in module.modules():
        if type(part) is nn.Linear:
            part.__class__ = linear


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Attention over [row, head, token, dim] that leaves out the keys which a token tree hides."""
    if mask is None or not mask.is_floating_point():
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    dtype, parts = query.dtype, []
    # Pieces this small run faster in float32, even where the CPU has bfloat16.
    query, key, value = query.float(), key.float(), value.float()
    for queries, allowed in zip(query.split(QUERIES_AT_ONCE, 2), mask.split(QUERIES_AT_ONCE, 2), strict=True):
        seen = (allowed.amax((0, 1, 2)) > -torch.inf).nonzero()[:, 0]
        found = nn.functional.scaled_dot_product_attention(
            queries,
            key.index_select(2, seen),
            value.index_select(2, seen),
            allowed.index_select(3, seen).float(),
            scale=options["scaling"],
            enable_gqa=True,
        )
        parts.append(found.transpose(1, 2))
    return torch.cat(parts, 1).to(dtype), None


class FewRowLinear(nn.Linear):
    """MKL leaves threads idle on the few rows of a decoding step, unless each has its own part of the weights."""

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() > FEW_ROWS * self.in_features:
            return super().forward(input)
        parts = math.gcd(self.out_features, torch.get_num_threads())
        columns = input.reshape(-1, self.in_features).T.expand(parts, -1, -1)
        product = torch.bmm(self.weight.view(parts, -1, self.in_features), columns)
        output = product.flatten(0, 1).T.contiguous().view(*input.shape[:-1], self.out_features)
        return output if self.bias is None else output + self.bias


class OneRowLinear(nn.Linear):
    """For one row in bfloat16, oneDNN's set-up costs more than torch's own product."""

    def forward(self, input: Tensor) -> Tensor:
        onednn: Any = torch.backends.mkldnn
        if input.numel() != self.in_features or not onednn.enabled:
            return super().forward(input)
        onednn.enabled = False
        try:
            return super().forward(input)
        finally:
            onednn.enabled = True
