import pytest
import torch
from torch.nn import functional

from relviz.backbones.linear import fast_linear


@pytest.mark.parametrize("seed", range(5))
def test_int8_products_are_close_for_tokens_of_any_size_and_ignore_their_neighbours(seed):
    torch.manual_seed(seed)
    weight, bias = torch.randn(96, 256), torch.randn(96)
    tokens = torch.randn(2, 7, 256) * (3 * torch.randn(2, 7, 1)).exp()
    tokens[0, 0] = 0
    linear, true = fast_linear(weight, bias, allow_int8=True), functional.linear(tokens, weight, bias)
    assert ((linear(tokens) - true).norm(dim=-1) / true.norm(dim=-1)).max() < 0.03
    assert torch.allclose(linear(tokens[1:, :3]), linear(tokens)[1:, :3], rtol=1e-4, atol=1e-3)
