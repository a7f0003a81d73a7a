"""Values that PyTorch computes one way and the model another: 16-bit floats, dtypes of results, and aliases."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn, tensor
from torch.export import Dim
from torch.nn import functional

from .kit import IN, OUT, Checks, Model, export, need, refused, same, save, script, succeeded, trace, warned

X, MASK = torch.linspace(-2, 3, 12).view(3, 4), tensor([[1.0, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
LARGEST, OPEN, OUT_DTYPE = torch.finfo(torch.float32).max, ({0: Dim.AUTO},), r"\bout\b.*dtype|dtype.*\bout\b"
LIKE_X = "--shape=0=3,4", "--dtype=0=f32"


def exact(model: Model, *inputs: Tensor, cause: str = "", tolerance: float = 1e-4, **options: Any) -> None:
    """With a `cause`, a refusal that names it will do."""
    save(model, *inputs, **options)
    done = export()
    if not (cause and refused(done, cause)):
        succeeded(done)
        same(model, *inputs, tolerance=tolerance)


def in_float16(model: Model, *inputs: Tensor, cause: str = "") -> None:
    """With a `cause`, a warning that names it will do."""
    save(model, *inputs)
    said = succeeded(export("--float16")).said
    if not (cause and warned(said, cause)):
        same(model, *inputs, tolerance=2e-2, literally=True)


def leaves_no_bfloat16(model: nn.Module, x: Tensor) -> None:
    save(model.eval().bfloat16(), x)
    done = export("--float16")
    if not refused(done, "bf16|bfloat16"):
        graph = onnx.load(OUT).graph
        ports = [port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)]
        dtypes = ports + [weight.data_type for weight in graph.initializer]
        need(onnx.TensorProto.BFLOAT16 not in dtypes, "bfloat16 is left")


def normalized(layer: Any, weight: float, mean: float, variance: float) -> nn.Module:
    norm = nn.BatchNorm1d(2)
    for values, value in ((layer.weight, weight), (norm.running_mean, mean), (norm.running_var, variance)):
        nn.init.constant_(values, value)
    return nn.Sequential(layer, norm).eval().half()


def written_through(alias: Model, x: Tensor) -> Tensor:
    alias(y := x * 2).add_(1)
    return y


def traced_write(alias: Model) -> None:
    trace(model := partial(written_through, alias), X)
    if not refused(export(), "unclear-write"):
        same(model, X)


def into(op: Model, size: Any, dtype: torch.dtype, *args: Any) -> Model:
    return lambda x: op(x, *args, out=torch.empty(size, dtype=dtype))


def scripted(source: str, cause: str) -> None:
    model = script(source)
    if not refused(export(*LIKE_X), cause):
        same(model, X)


def probabilities(module: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output.softmax(1)


def hooked(register: Any, hook: Any) -> None:
    """The file holds the outermost module's hooks, and PyTorch runs them when the loaded module is called."""
    register(layer := nn.Linear(4, 3).eval(), hook)
    torch.jit.script(layer).save(IN)
    if not refused(export(*LIKE_X), "hook"):
        same(torch.jit.load(IN), X)


class TwoStates(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.h = self.c = torch.zeros(3, 4)

    def forward(self, x: Tensor) -> Tensor:
        self.h = self.h + x
        self.c = self.c * 0.5 + self.h
        return self.c


class RunningMean(nn.Module):
    def __init__(self, total: float, count: int) -> None:
        super().__init__()
        self.total, self.count = nn.Buffer(torch.full((4,), total)), nn.Buffer(tensor(count))

    def forward(self, x: Tensor) -> Tensor:
        return self.total.add_(x.sum(0)) / self.count.add_(x.size(0))


def over_calls(model: nn.Module, cause: str, *flags: str, tolerance: float = 1e-4) -> None:
    """Each output `new_NAME` is fed back as NAME. A refusal naming the cause will do; after a flag, a warning too."""
    torch.jit.script(model).save(IN)
    if refused(done := export(*LIKE_X, *flags), cause) or (flags and warned(done.said, cause)):
        return
    first, *states = (proto := onnx.load(OUT)).graph.input
    feed = {first.name: X.numpy().astype(onnx.helper.tensor_dtype_to_np_dtype(first.type.tensor_type.elem_type))}
    outputs = [proto.graph.output[0].name, *(f"new_{state.name}" for state in states)]
    for call in (1, 2, 3):
        got, *new = ReferenceEvaluator(proto).run(outputs, feed)
        feed |= {state.name: value for state, value in zip(states, new, strict=True)}
        want = model(X).numpy()
        need(np.allclose(got, want, tolerance, tolerance), f"call {call} gives {got.flat[0]} for {want.flat[0]}")


def randomness_is_told(model: nn.Module, x: Tensor) -> None:
    torch.export.save(torch.export.export(model.train(), (x,)).run_decompositions(), IN)
    need(warned(succeeded(export()).said, "training|random"), "the model drops at random, with no warning")


CHECKS: Checks = {
    "float16 clamp in a float32 norm": partial(
        in_float16, lambda x: x / x.pow(2).sum(1, True).clamp(1e-12, LARGEST).sqrt(), X * 300
    ),
    "float16 factor of 1e35": partial(in_float16, lambda x: x * 1e35 * 1e-35, X, cause="65,?504"),
    "float16 tiny factors": partial(
        in_float16, lambda x: x * tensor([1e-9, 2e-9, 3e-9, 4e-9]) * 1e9, X, cause="zero|small|underflow"
    ),
    "float16 mask of -1e9": partial(in_float16, lambda x, mask: (x + (1 - mask) * -1e9).softmax(1), X, MASK),
    "float16 mask of the lowest float": partial(
        in_float16, lambda x, mask: (x + (1 - mask) * -LARGEST).softmax(1), X - 24, MASK
    ),
    "float16 of a bfloat16 model": lambda: leaves_no_bfloat16(nn.Linear(4, 4), X.bfloat16()),
    "out= of integers for a sum": partial(exact, into(torch.sum, 4, torch.int64, 0), X * 3, cause=OUT_DTYPE),
    "out= of float64 for a cumsum": partial(
        exact, into(torch.cumsum, 3, torch.float64, 0), tensor([1e8, 1, -1e8]), cause=OUT_DTYPE
    ),
    "int64 range above 2^53": partial(
        exact, lambda x: torch.arange(0, x.size(0) * (2**53 + 1), 2**53 + 1), torch.ones(12), dims=OPEN, cause="2.53"
    ),
    "int64 from a size wraps": partial(
        exact, lambda x: torch.full((1,), x.size(0)) * 2**62 // 2**62, torch.ones(12), dims=OPEN, cause="64 bits"
    ),
    "dropout keeps its input's strides": partial(
        exact, partial(written_through, lambda y: functional.dropout(y[:, 1:3], 0.5, False).reshape(-1)), X,
        cause="unclear-write",
    ),
    "to('cpu:0') copies": partial(traced_write, lambda y: y.to("cpu:0")),
    "half batch norm, large weight": lambda: exact(
        normalized(nn.Conv1d(2, 2, 1, bias=False), 300, 0, 1e-6), torch.full((1, 2, 3), 1e-3).half(), tolerance=2e-2
    ),
    "half batch norm, large mean": lambda: exact(
        normalized(nn.Conv1d(2, 2, 1, bias=False), 1, 200, 0.013), torch.full((1, 2, 3), 100).half(), tolerance=2e-2
    ),
    "hook of a scripted module": partial(hooked, nn.Module.register_forward_hook, probabilities),
    "scripted sort of a list": partial(
        scripted, "def forward(self, x):\n    s = [x.size(1), x.size(0)]\n    s.sort()\n    return x / s[0]\n", "sort"
    ),
    "scripted *= of a list": partial(
        scripted, "def forward(self, x):\n    s = [x]\n    s *= 2\n    return torch.cat(s)\n", "mul_|list"
    ),
    "two states that start as one tensor": lambda: over_calls(TwoStates(), "share|same tensor"),
    "float16 state above 65504": lambda: over_calls(RunningMean(1e5, 1000), "65,?504", "--float16", tolerance=2e-2),
    "decomposed dropout in training mode": lambda: randomness_is_told(nn.Dropout2d(), X.view(1, 3, 2, 2)),
}  # fmt: skip
