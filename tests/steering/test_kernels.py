import pytest
import torch

from steering.kernels import FewRowLinear, OneRowLinear, attend


@pytest.mark.parametrize("threads", [1, 2, 6, 7])
@pytest.mark.parametrize("shape", [(1, 1), (1, 0), (3, 5), (9,), (2, 40)])
def test_a_split_product_equals_the_plain_one(monkeypatch, threads, shape):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(threads)
    layer, rows = FewRowLinear(10, 12, bias=threads % 2 == 0), torch.randn(*shape, 10)
    torch.testing.assert_close(layer(rows), torch.nn.functional.linear(rows, layer.weight, layer.bias))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("queries", [1, 31, 70])
def test_attention_in_pieces_equals_a_plain_softmax(dtype, tolerance, queries):
    torch.manual_seed(queries)
    query, (key, value) = torch.randn(2, 6, queries, 8).to(dtype), torch.randn(2, 2, 3, 90, 8).to(dtype)
    visible = (torch.rand(2, 1, queries, 90) < 0.02) | torch.eye(queries, 90, dtype=torch.bool)
    mask = torch.where(visible, 0.0, -torch.inf)
    found, _ = attend(None, query, key, value, mask.to(dtype), scaling=0.3)
    keys, values = (part.float().repeat_interleave(2, 1) for part in (key, value))
    expected = (0.3 * query.float() @ keys.mT + mask).softmax(-1) @ values
    assert found.dtype == dtype
    torch.testing.assert_close(found.float(), expected.transpose(1, 2), atol=tolerance, rtol=0)


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("rows", [1, 3])
def test_one_row_gives_the_product_and_leaves_onednn_as_it_was(monkeypatch, enabled, rows):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", enabled)
    torch.manual_seed(rows)
    layer, states = OneRowLinear(96, 80, dtype=torch.bfloat16), torch.randn(rows, 1, 96).bfloat16()
    expected = states.float() @ layer.weight.float().T + layer.bias.float()
    torch.testing.assert_close(layer(states).float(), expected, atol=2e-2, rtol=0)
    assert torch.backends.mkldnn.enabled == enabled
