"""Our own networks against transformers itself, on small models with random weights."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from howsure.engines.local.backends import onednn
from howsure.engines.local.backends.torch import Backend
from howsure.engines.local.backends.x86 import vectors
from howsure.engines.local.passes import Fork, Pass
from tests.engines.local.samples import (
    CPU,
    GPUS,
    assert_same,
    by_transformers,
    cuda,
    int8,
    llama,
    logits,
    passes,
    t5,
    x86,
)

PLAIN = [partial(Backend, device) for device in (CPU, *GPUS)]


@pytest.fixture(scope="module", params=[t5, llama])
def family(request):
    network, model = request.param()
    assert network.widths(model.config)
    return network, model


@pytest.fixture(params=["this processor's", "other processors'"])
def kernels(request, monkeypatch):
    if request.param == "other processors'":
        for bits in vectors.MULTIPLIES:
            monkeypatch.setitem(vectors.MULTIPLIES, bits, False)


@pytest.mark.parametrize("backend", [partial(x86, cores=1), partial(x86, cores=7), *PLAIN])
def test_a_network_computes_what_transformers_does(family, kernels, backend):
    network, model = family
    assert_same(network(model, backend(torch.float32))(passes()), by_transformers(model, passes()))


def test_a_prompt_may_have_fewer_tokens_than_its_answers(family, kernels):
    network, model = family
    work = [Pass((1,), (2, 3), (4,), tuple(Fork((n,), (5, 6)) for n in range(1, 50)))]
    assert_same(network(model, x86(torch.float32))(work), by_transformers(model, work))


@pytest.mark.parametrize("backend", [x86, int8, *PLAIN, *[cuda] * len(GPUS)])
def test_lower_precisions_stay_close(family, kernels, backend):
    network, model = family
    ours = logits(network(model, backend(torch.bfloat16))(passes()))
    exact = logits(by_transformers(model, passes()))
    assert np.abs(ours - exact).mean() < 0.04 * exact.std()


@pytest.mark.parametrize("backend", [x86, int8, *PLAIN])
def test_neither_neighbours_nor_earlier_batches_change_an_output(family, backend):
    def network():
        return kind(model, backend(torch.float32))

    kind, model = family
    alone, used = logits([network()([one])[0] for one in passes()]), network()
    for _ in range(2):
        np.testing.assert_allclose(logits(used(passes())), alone, atol=0.005 * alone.std())


@pytest.mark.parametrize("backend", [x86, cuda, *PLAIN])
def test_t5_shows_the_encoder_states_that_a_pass_asks_for(kernels, backend):
    network, model = t5(num_layers=2)
    forks, wanted = (Fork((), (3, 4)),), (range(0), range(2, 5), range(1, 3))
    work = [Pass((1,), (2, 3, 5 + n, 7), (4,), forks, shown) for n, shown in enumerate(wanted)]
    plain, *outputs = network(model, backend(torch.float32))(work)
    assert plain.shown is None
    for one, output in zip(work[1:], outputs, strict=True):
        _, earlier, last = model.encoder(torch.tensor([one.prompt]), output_hidden_states=True)[1]
        expected = torch.cat([last, torch.nn.functional.rms_norm(earlier, (64,), eps=1e-6)], dim=2)
        np.testing.assert_allclose(output.shown, expected[0, list(one.shown)], atol=1e-3)


def test_a_wide_t5_stays_close_with_its_decoder_in_int8(kernels, monkeypatch):
    monkeypatch.setattr("howsure.engines.local.networks.t5.ROBUST_WIDTH", 64)
    (network, model), backend = t5(), int8(torch.bfloat16)
    backend.has_reduced_range = False
    ours = logits(network(model, backend)(passes()))
    exact = logits(by_transformers(model, passes()))
    assert np.abs(ours - exact).mean() < 0.04 * exact.std()


@pytest.fixture
def room_for_100_tokens(monkeypatch):
    monkeypatch.setattr("howsure.engines.local.networks.decoder._REMEMBERED_BYTES", 0)
    monkeypatch.setattr("howsure.engines.local.networks.decoder._LEAST_REMEMBERED", 100)


def test_a_decoder_reads_a_context_once_and_remembers_only_so_many(room_for_100_tokens):
    kind, model = llama()
    network = kind(model, x86(torch.float32, 1))
    _, long, again, *_ = passes(longest=90)
    assert not network.remembers(again)
    before = logits(network([again]))
    assert network.remembers(again)
    network([passes(longest=101)[1]])
    assert network.remembers(again)
    network([long])
    assert not network.remembers(again)
    np.testing.assert_allclose(logits(network([again])), before, atol=1e-5)


def test_batches_that_run_at_once_never_take_each_others_cached_keys(room_for_100_tokens):
    kind, model = llama()
    network, first = kind(model, x86(torch.float32, 4)), passes()[2]
    work = [replace(first, context=first.context[n:]) for n in range(6)]
    exact = by_transformers(model, work)
    batches = np.random.default_rng(0).integers(0, 6, (200, 2)).tolist()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda batch: network([work[i] for i in batch]), batches)
        for batch, outputs in zip(batches, found, strict=True):
            assert_same(outputs, [exact[i] for i in batch])


def test_a_batch_that_fails_leaves_nothing_in_the_cache(room_for_100_tokens):
    kind, model = llama()
    network, work = kind(model, x86(torch.float32)), passes()[2]
    for _ in range(3):
        with pytest.raises(IndexError):
            network([replace(work, rest=(50,))])
    assert not network.remembers(work)
    assert_same(network([work]), by_transformers(model, [work]))
    assert network.remembers(work)


def test_products_fall_back_to_public_torch(monkeypatch):
    weight, x = torch.randn(8, 64), torch.randn(3, 64)
    monkeypatch.setattr(torch.ops, "mkldnn", object(), raising=False)
    monkeypatch.setattr(torch.ops, "onednn", object(), raising=False)
    torch.testing.assert_close(onednn.float_product(weight)(x), x @ weight.T)
    assert not onednn.has_vnni.__wrapped__()
