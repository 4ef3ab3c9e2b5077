import numpy as np
import pytest
import torch

from howsure.engines.local.backends import onednn
from howsure.engines.local.backends.x86 import vectors
from howsure.engines.local.backends.x86.backend import X86Backend
from howsure.engines.local.backends.x86.products import int8_product
from tests.processor import require_instructions

ROWS = 1, 7, 8, 9, 33


@pytest.fixture(autouse=True, params=["tiles", "oneDNN"])
def kernels(request, monkeypatch):
    torch.manual_seed(0)
    if request.param == "tiles":
        require_instructions(onednn.is_x86(), "AVX2")
    monkeypatch.setattr(onednn, "has_amx", lambda: False)
    for bits in vectors.MULTIPLIES if request.param == "oneDNN" else ():
        monkeypatch.setitem(vectors.MULTIPLIES, bits, False)
    return request.param


@pytest.mark.parametrize("shape", [(32, 64), (96, 2816), (48, 64)])
def test_int8_products_are_exact_and_write_only_their_own_rows(shape, kernels):
    require_instructions(kernels == "oneDNN" or vectors.MULTIPLIES[8], "AVX-512 VNNI")
    require_instructions(onednn.has_vnni(), "VNNI")
    weight = torch.randint(-127, 128, shape, dtype=torch.int8)
    weight[0] = 127
    by_column = torch.rand(len(weight))
    product = int8_product(weight, by_column)
    for rows in ROWS:
        x, scales = torch.randint(1, 256, (rows, shape[1]), dtype=torch.uint8), torch.rand(rows, 1)
        x[0] = 255
        exact = ((x.double() - onednn.ZERO) @ weight.double().T * by_column).float()
        np.testing.assert_allclose(product(x.numpy()), exact, rtol=1e-6)
        around = torch.ones(rows + 9, len(weight))
        product(x.numpy(), scales.numpy(), around[1 : rows + 1])
        np.testing.assert_allclose(around[1 : rows + 1], 1 + exact * scales, rtol=1e-6, atol=1e-6)
        assert (around[0] == 1).all() and (around[rows + 1 :] == 1).all()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("shape", [(64, 50), (64, 51), (40, 64), (3, 64, 6), (3, 16, 64)])
def test_float_products_are_torchs_with_or_without_heads(dtype, tolerance, shape, kernels):
    require_instructions(kernels == "oneDNN" or vectors.MULTIPLIES[8 * dtype.itemsize], "bf16")
    weight = torch.randn(shape).to(dtype)
    whole = torch.block_diag(*weight.double().view(-1, *shape[-2:]))
    backend = X86Backend(torch.device("cpu"), dtype)
    product = backend._product(weight) if weight.ndim == 2 else backend.head_product(weight)
    weight.zero_()
    for rows in ROWS:
        x = torch.randn(rows, whole.shape[1]).to(dtype)
        exact = x.double() @ whole.T
        torch.testing.assert_close(product(x).double(), exact, rtol=tolerance, atol=tolerance)
