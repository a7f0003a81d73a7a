"""--float16 beyond the range of float16. The reference evaluator rounds each node's result, as a GPU does."""

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from torch import nn, tensor
from torch.nn import functional as F

from comparing import Exported

torch.manual_seed(0)
FLOAT, HALF = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
X, MASK = torch.linspace(-2, 3, 12).view(3, 4), tensor([[1.0, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
WEIGHT, LOWEST = torch.randn(4, 4), torch.finfo(torch.float32).min
HUGE_WEIGHT, TINY_WEIGHT, MIXED = WEIGHT * 1e6, WEIGHT * 1e-9, tensor([1e-9, 1, 1e-7, 1])


def attend(x, bias):
    return F.scaled_dot_product_attention(x[None, None], x[None, None], x[None, None], bias[:, :3])


CASES = {
    "added mask": lambda x, m: (x - 24 + (1 - m) * LOWEST).softmax(1),
    "mask of -1e4": lambda x, m: (x + (1 - m) * -1e4).softmax(1),
    "subtracted mask": lambda x, m: (x - (1 - m) * 1e9).softmax(1),
    "filled mask": lambda x, m: x.masked_fill(m == 0, -1e9).softmax(1),
    "mask before a scale": lambda x, m: (torch.where(m > 0, x, LOWEST) * 0.5).T.softmax(0),
    "mask from a factory": lambda x, m: (x + torch.full_like(x, -1e20) * (m == 0)).softmax(1),
    "constant mask": lambda x, m: (x + torch.full((3, 4), -1e9).triu(0)).softmax(1),
    "mask of integers": lambda x, m: (x + (1 - m.long()) * -1e9).softmax(1),
    "padded mask": lambda x, m: F.pad(x, (1, 1), value=-1e9).softmax(1),
    "two masks": lambda x, m: (x + (1 - m) * -1e9 + (1 - m.flip(1)) * -1e9).softmax(1),
    "mask of attention": lambda x, m: attend(x, (1 - m).triu(1) * -1e9),
    "mask of a maximum": lambda x, m: (x.masked_fill(m == 0, -1e9).amax(1), x.masked_fill(m == 0, -1e9).logsumexp(1)),
    "mask in a branch": lambda x, m: torch.cond(m.sum() > 0, lambda t: t - 1e6, lambda t: t + 1, (x,)).softmax(1),
    "mask in the result": lambda x, m: x.masked_fill(m == 0, -1e9),
    "factors that add up": lambda x, m: (x * 300).relu() * 300 / 90000,
    "tiny and back": lambda x, m: (x * 1e-20).abs() * 1e20,
    "tiny in places": lambda x, m: (x * MIXED).flip(0) / MIXED,
    "huge weights": lambda x, m: (x @ HUGE_WEIGHT).relu() / 1e6,
    "tiny weights": lambda x, m: (x @ TINY_WEIGHT).relu() * 1e9,
    "layer of huge values": lambda x, m: F.layer_norm(x * 1e6 @ WEIGHT, (4,)),
    "bounds beyond the range": lambda x, m: (x * 1000).pow(2).clamp(1e-12, -LOWEST).sqrt() / 1000,
    "tiny lower bound": lambda x, m: m.clamp(min=1e-12).log(),
    "tiny replacement": lambda x, m: torch.where(m > 0, m, 1e-12).log(),
    "softmax written out": lambda x, m: (x * 10).exp() / (x * 10).exp().sum(1, keepdim=True),
    "log of a sigmoid": lambda x, m: (x * 10).sigmoid().log(),
}


def check_literally(exported, *inputs):
    exported.check(*inputs, rtol=2e-2, atol=2e-2, runtime=ReferenceEvaluator(exported.model))


def port_dtypes(model):
    return [port.type.tensor_type.elem_type for port in (*model.graph.input, *model.graph.output)]


@pytest.mark.parametrize("name", CASES)
def test_constants_beyond_float16(tmp_path, name):
    exported = Exported(tmp_path, CASES[name], X, MASK)
    for opset in (13, 23):
        check_literally(exported.export("--float16", "--opset", opset), X, MASK)
        exported.check(X, MASK, rtol=2e-2, atol=2e-2, runtime=exported.session())
        assert (FLOAT in port_dtypes(exported.model)) == ("stays float32" in exported.said)


def test_layers_around_a_mask_are_float16(tmp_path):
    def layers(x, mask):
        return (x @ WEIGHT + (1 - mask) * -1e9).softmax(1) @ WEIGHT

    large = torch.randn(4, 512)
    exported = Exported(tmp_path, lambda x, m: layers(x, m) @ large, X, MASK, flags=["--float16"])
    assert set(port_dtypes(exported.model)) == {HALF}
    assert {weight.data_type for weight in exported.model.graph.initializer if len(weight.dims) == 2} == {HALF}


class Steps(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(40, 40), nn.Linear(40, 40)

    def forward(self, x):
        def step(count, state):
            return count + 1, state + torch.cond(count > 1, self.first, self.second, (state,)).tanh()

        return torch.while_loop(lambda count, _: count < 4, step, (tensor(0), self.first(x)))[1]


@pytest.mark.parametrize(("flags", "dtypes"), [([], {HALF}), (["--keep-float32", "Loop"], {HALF, FLOAT})])
def test_weights_in_subgraphs(tmp_path, flags, dtypes):
    x = torch.randn(2, 40)
    exported = Exported(tmp_path, Steps().requires_grad_(False), x, flags=["--float16", *flags])
    assert {weight.data_type for weight in exported.model.graph.initializer if len(weight.dims) == 2} == dtypes
    exported.check(x, rtol=1e-2, atol=1e-2, runtime=exported.session())


def test_a_sum_and_a_size_above_65504(tmp_path):
    exported = Exported(tmp_path, lambda x: x.sum(0) / x.shape[0], X, dynamic=[[0]], flags=["--float16"])
    check_literally(exported, torch.ones(70000, 4))


def test_bfloat16_becomes_float16(tmp_path):
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 2)).eval().bfloat16()
    exported = Exported(tmp_path, model, X.bfloat16(), flags=["--float16"])
    assert {*port_dtypes(exported.model), *(weight.data_type for weight in exported.model.graph.initializer)} == {HALF}
    assert "Cast" not in exported.ops
    check_literally(exported, X.bfloat16())


def test_a_bfloat16_mask_keeps_its_range(tmp_path):
    def masked(x, mask):
        return (x + (1 - mask) * torch.finfo(torch.bfloat16).min).softmax(1)

    inputs = X.bfloat16(), MASK.bfloat16()
    check_literally(Exported(tmp_path, masked, *inputs, flags=["--float16"]), *inputs)


class Total(nn.Module):
    def __init__(self, start):
        super().__init__()
        self.total, self.last = nn.Buffer(torch.full((4,), start)), nn.Buffer(torch.zeros(4))

    def forward(self, x):
        self.last.copy_(x[0] + self.last.tanh())
        return self.total.add_(x[0]) / 1000


@pytest.mark.parametrize("start", [0.0, 1e5])
def test_a_running_total_stays_float32(tmp_path, start):
    exported = Exported(tmp_path, Total(start), X, flags=["--float16"])
    ports = dict(
        zip(
            [p.name for p in (*exported.model.graph.input, *exported.model.graph.output)],
            port_dtypes(exported.model),
            strict=True,
        )
    )
    assert [ports[name] for name in ("total", "new_total", "last", "new_last")] == [FLOAT, FLOAT, HALF, HALF]
    feeds = exported.feeds(torch.ones(3, 4)) | {"total": np.full(4, 70000, np.float32)}
    [total] = ReferenceEvaluator(exported.model).run(["new_total"], feeds)
    assert total[0] == 70001
