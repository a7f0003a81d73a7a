"""Random operators draw from PyTorch's distributions."""

import functools
import tempfile
from pathlib import Path

import onnxruntime
import torch
from torch.nn import functional as F

from cases._calls import recorded
from helpers import rules_in
from sessions import export_and_run, save_function

aten = torch.ops.aten

COUNT = 20_000
WEIGHTS = [0.1, 0.0, 0.6, 0.3]

# Each gets a vector of ones.
SAMPLERS = {
    "rand": lambda x: torch.rand(COUNT),
    "rand_half": lambda x: torch.rand_like(x, dtype=torch.float16),
    "randn": lambda x: torch.randn(COUNT, dtype=torch.float64),
    "two_draws": lambda x: torch.randn_like(x) - torch.randn_like(x),
    "randint": lambda x: torch.randint(-3, 4, (COUNT,)),
    "randint_like": lambda x: torch.randint_like(x, 5),
    "low_bits": lambda x: x.long().random_() % 8,
    "high_bits": lambda x: x.long().random_(),
    "random_range": lambda x: x.int().random_(9),
    "randperm": lambda x: (torch.randperm(COUNT) - torch.arange(COUNT)).abs(),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "normal": lambda x: torch.normal(x * 3, x * 2),
    "normal_sized": lambda x: torch.normal(1.0, 3.0, (COUNT,)),
    "normal_in_place": lambda x: x.clone().normal_(2, 0.5),
    "log_normal": lambda x: x.clone().log_normal_(0.5, 0.7),
    "exponential": lambda x: x.clone().exponential_(3),
    "cauchy": lambda x: x.clone().cauchy_(1, 2),
    "geometric": lambda x: x.clone().geometric_(0.3),
    "poisson": lambda x: torch.poisson(x * 3.5),
    "gamma": lambda x: torch._standard_gamma(x * 0.6),
    "bernoulli": lambda x: torch.bernoulli(x * 0.2),
    "bernoulli_in_place": lambda x: x.clone().bernoulli_(0.7),
    "fair_coin": lambda x: x.clone().bernoulli_(),
    "multinomial": lambda x: torch.multinomial(x[:4] * torch.tensor(WEIGHTS), COUNT, replacement=True),
    "second_of_a_race": lambda x: torch.multinomial(x[:, None] * torch.tensor(WEIGHTS), 2)[:, 1],
    "dropout": lambda x: F.dropout(x, 0.75),
    "dropout_in_place": lambda x: F.dropout(x.clone(), 0.5, inplace=True),
    "dropout_mask": lambda x: torch.native_dropout(x, 0.25, True)[1],
    "channel_dropout": lambda x: F.dropout1d(x.view(100, -1, 1).expand(-1, -1, 3), 0.5).sum(2).flatten(),
    "alpha_dropout": lambda x: F.alpha_dropout(x, 0.2, training=True).round(decimals=3),
    "rrelu": lambda x: F.rrelu(-x, training=True),
    "rrelu_noise": lambda x: (noise := x.clone(), aten.rrelu_with_noise(-x, noise, 0.1, 0.4, True))[0],
    "normal_of_means": lambda x: torch.normal(x * 3, 2.0),
    "normal_of_deviations": lambda x: torch.normal(1.0, x * 2),
    "bernoulli_of_number": lambda x: torch.bernoulli(x, 0.3),
    "bernoulli_of_tensor": lambda x: x.clone().bernoulli_(x * 0.6),
    # With `generator`, even None, PyTorch takes another overload, whose rule calls the plain one.
    "rand_generator": lambda x: torch.rand(COUNT, generator=None),
    "randn_generator": lambda x: torch.randn(COUNT, generator=None, dtype=torch.float64),
    "rand_like_generator": lambda x: aten.rand_like.generator(x, generator=None),
    "randn_like_generator": lambda x: aten.randn_like.generator(x, generator=None),
    "randint_generator": lambda x: torch.randint(7, (COUNT,), generator=None),
    "randint_low_generator": lambda x: torch.randint(2, 7, (COUNT,), generator=None, dtype=torch.int32),
    "randint_like_generator": lambda x: aten.randint_like.generator(x, 4, generator=None),
    "randint_like_low_generator": lambda x: aten.randint_like.low_generator_dtype(x, -2, 4, generator=None),
    "randint_like_tensor": lambda x: recorded(
        aten.randint_like.Tensor_generator, x.clone, x, x[0].long() * 6, generator=None
    ),
    "randperm_generator": lambda x: (torch.randperm(COUNT, generator=None) - torch.arange(COUNT)).abs(),
}


def distance(a, b):
    """Kolmogorov and Smirnov's, between two samples."""
    a, b = a.double().sort().values, b.double().sort().values
    points = torch.cat([a, b])
    return (torch.searchsorted(a, points, right=True) - torch.searchsorted(b, points, right=True)).abs().max() / COUNT


def sample_all(x):
    return [sampler(x) for sampler in SAMPLERS.values()]


@functools.cache
def check_distributions():
    """Returns the rules that were used, by opset."""
    used = {}
    with tempfile.TemporaryDirectory() as folder:
        program = save_function(Path(folder), sample_all, torch.ones(COUNT))
        for opset in (9, 10, 12, 21):
            torch.manual_seed(0)
            onnxruntime.set_seed(0)
            results, messages = export_and_run(program, opset, torch.ones(COUNT), flags=["-v"])
            assert "training mode" in messages
            for name, got, want in zip(SAMPLERS, results, sample_all(torch.ones(COUNT)), strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape), (name, opset)
                # Equal distributions exceed this once in 100,000 tries.
                assert distance(got, want) < 0.025, (name, opset)
            used[opset] = rules_in(messages)
    return used


def test_distributions():
    check_distributions()


def test_randperm_has_each_number_once(tmp_path):
    (order,), _ = export_and_run(save_function(tmp_path, lambda: torch.randperm(500)), 9)
    assert order.sort().values.tolist() == list(range(500))
