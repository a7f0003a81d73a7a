"""Default dtypes other than float32, int64 beyond the digits of a float, and batch norms in 16 bits."""

import pytest
import torch
from torch import nn, tensor
from torch.nn import functional as F

from comparing import Exported

torch.manual_seed(0)
COUNTS = tensor([1, 3, 7, 100])
BIG = tensor([[2**53 + 1, 2**60 + 3, -(2**55) - 1], [5, 2**60 + 1, 2**53 + 3]])


def factories(i):
    n = i.shape[0]
    filled = torch.zeros(n), torch.ones(2), torch.full((n,), 0.1), torch.eye(n), torch.scalar_tensor(0.1)
    spaced = torch.arange(0, 1, 0.1), torch.arange(0.5, n), torch.linspace(0, 1, 7), torch.logspace(0, 1, 3)
    return *filled, *spaced, torch.hann_window(5), torch.fft.rfftfreq(6), torch.arange(n), torch.full((2,), 3)


def promotions(i):
    n = i.shape[0]
    arithmetic = (
        i / 3,
        i / (i + 1),
        i * 0.1,
        (i > 1) + 0.1,
        i**0.3,
        1.1 ** i.clamp(max=9),
        i // 0.7,
        i % 0.7,
        i * (1 / n),
    )
    functions = i.sqrt(), i.sigmoid(), i.reciprocal(), i.log1p(), torch.atan2(i, i + 1), i.clamp(0.1, 5.1)
    return *arithmetic, *functions, torch.where(i > 1, 0.1, 0.2), torch.where(i > 1, i, 0.2), i.float() * 0.5


@pytest.fixture(params=[torch.float64, torch.float16])
def default_dtype(request):
    torch.set_default_dtype(request.param)
    yield request.param
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("function", [factories, promotions])
def test_another_default_dtype(tmp_path, default_dtype, function):
    tolerance = 1e-12 if default_dtype == torch.float64 else 2e-3
    Exported(tmp_path, function, COUNTS, dynamic=[[0]]).check(COUNTS[:3], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("default_dtype", [torch.float64], indirect=True)
def test_integers_are_compared_in_the_default_dtype(tmp_path, default_dtype):
    i = tensor([2**24 + 1, 2**24])
    Exported(tmp_path, lambda i: (i > 2**24 + 0.5, i / 2), i).check(i)


@pytest.mark.parametrize("opset", [9, 18])
def test_ranges_beyond_the_digits_of_a_float(tmp_path, opset):
    def ranges(x):
        n, step = x.shape[0], 2**53 + 1
        return torch.arange(0, n * step, step), torch.arange(2**60, 2**60 + n), torch.arange(n * step, 0, -step)

    Exported(tmp_path, ranges, COUNTS, dynamic=[[0]], flags=["--opset", opset]).check(torch.ones(12))


INTEGER_FUNCTIONS = {
    "sum": lambda i: (i.sum(0), i.sum(1), i.sum(), i.cumsum(1), i[:, :2].trace()),
    "product": lambda i: (i.prod(0), i.cumprod(1), i**2, i**3, i @ i.T, torch.einsum("ab,ab->a", i, i)),
    "order": lambda i: (i.amax(0), i.amin(1), i.argmax(0), i.sort(0)[0], i.topk(1, 0)[0], i.cummax(0)[0], i.median()),
    "division": lambda i: (i // 3, i % 1000, i.fmod(1000), i.div(7, rounding_mode="trunc"), i >> 3),
    "constants": lambda i: (i.clamp(2**53 + 3, 2**60 + 1), F.pad(i, (1, 0), value=7), i.masked_fill(i < 9, 2**53 + 1)),
    "comparison": lambda i: (
        i == 2**53,
        i > 2**60 + 1,
        torch.isin(i, i[1] - 1),
        i.abs(),
        i.relu(),
        i.maximum(i.flip(0)),
    ),
    "scattering": lambda i: (
        i.index_add(0, tensor([0, 0]), i),
        i.tril(),
        i.diff(),
        F.max_pool1d(i[None], 2, return_indices=True)[0],
    ),
}


@pytest.mark.parametrize("name", INTEGER_FUNCTIONS)
def test_int64_passes_through_no_float(tmp_path, name):
    exported = Exported(tmp_path, INTEGER_FUNCTIONS[name], BIG)
    for opset in (12, 18):
        exported.export("--opset", opset).check(BIG)


def normalized(layer, weight, gain, mean, variance):
    norm = nn.BatchNorm1d(2)
    for values, value in ((layer.weight, weight), (norm.weight, gain), (norm.running_mean, mean)):
        nn.init.constant_(values, value)
    norm.running_var = tensor([variance, 1])
    return nn.Sequential(layer, norm).eval().half()


@pytest.mark.parametrize("kind", [nn.Conv1d, nn.ConvTranspose1d, nn.Linear])
@pytest.mark.parametrize(
    ("weight", "gain", "mean", "variance", "value"),
    [(300, 1, 0, 1e-6, 1e-3), (1e-3, 0.01, 0, 6e4, 1e4), (1, 1, 200, 0.013, 101)],
    ids=["overflow", "underflow", "cancellation"],
)
def test_a_half_batch_norm_is_not_folded_out_of_range(tmp_path, kind, weight, gain, mean, variance, value):
    layer = kind(2, 2, bias=False) if kind is nn.Linear else kind(2, 2, 1, bias=False)
    x = torch.full((1, 2) if kind is nn.Linear else (1, 2, 3), value).half()
    Exported(tmp_path, normalized(layer, weight, gain, mean, variance), x).check(x, rtol=5e-3, atol=1e-6)


def test_an_ordinary_half_batch_norm_is_folded(tmp_path):
    x = torch.ones(1, 2, 3).half()
    assert Exported(tmp_path, normalized(nn.Conv1d(2, 2, 1), 0.1, 0.5, 1, 2), x).ops == ["Conv"]
