import pytest
import torch

from steering.kernels import FewRowLinear


@pytest.mark.parametrize("threads", [1, 2, 6, 7])
@pytest.mark.parametrize("shape", [(1, 1), (1, 0), (3, 5), (9,), (2, 40)])
def test_a_split_product_equals_the_plain_one(monkeypatch, threads, shape):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(threads)
    layer, rows = FewRowLinear(10, 12, bias=threads % 2 == 0), torch.randn(*shape, 10)
    torch.testing.assert_close(layer(rows), torch.nn.functional.linear(rows, layer.weight, layer.bias))
