"""Custom operators, as they are written for torch.onnx.export."""

import contextlib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import randn
from torch.onnx import symbolic_helper

import opweave
from onnx_calls import Exported, needs_onnxscript
from yardstick.calls import module

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
X = randn(2, 3)


def with_symbolic(forward, symbolic):
    members = {"forward": staticmethod(lambda _, *args: forward(*args)), "symbolic": staticmethod(symbolic)}
    return type("Custom", (torch.autograd.Function,), members).apply


@contextlib.contextmanager
def registered(name, symbolic):
    torch.onnx.register_custom_op_symbolic(name, symbolic, 9)
    try:
        yield
    finally:
        torch.onnx.unregister_custom_op_symbolic(name, 9)


def test_a_forward_that_needs_real_tensors():
    tanh = with_symbolic(lambda x: torch.from_numpy(np.tanh(x.numpy())), lambda g, x: g.op("Tanh", x))
    Exported(module(lambda _, x: tanh(x).view(x.size(0), -1)), X, dynamic=True).matches(randn(4, 5))


def test_pytorchs_helpers():
    @symbolic_helper.parse_args("v", "i")
    def symbolic(g, x, axis):
        return symbolic_helper._unsqueeze_helper(g, g.op("Softmax", x, axis_i=axis), [0])

    custom = with_symbolic(lambda x, axis: x.softmax(axis)[None], symbolic)
    Exported(module(lambda _, x: custom(x, 0)), X, dynamic=True).matches(randn(4, 5))


def test_a_number_takes_the_dtype_of_its_tensor():
    with registered("aten::add", lambda g, a, b, alpha: g.op("Add", a, b)):
        Exported(module(lambda _, x: x + x + 1), X).matches(randn(2, 3))


def test_an_operator_with_a_string():
    with registered("::gelu", lambda g, x, approximate: g.op("com.microsoft::Gelu", x).setType(x.type())):
        exported = Exported(module(lambda _, x: F.gelu(x)), X, dynamic=True)
    assert exported.proto.graph.node[0].domain == "com.microsoft"
    exported.matches(randn(4, 5))


def test_the_profile_covers_the_nodes():
    custom = with_symbolic(torch.det, lambda g, x: g.op("Det", x))
    model = module(lambda _, x: custom(x))
    assert Exported(model, randn(2, 2)).ops == ["Det"]
    exported = Exported(model, randn(2, 2), deny=["Det"])
    assert "Det" not in exported.ops
    exported.matches(randn(2, 2))


def test_a_function_without_symbolic():
    class Plain(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.exp())

    model = module(lambda _, x: Plain.apply(x))
    Exported(model, X).matches(X)
    with pytest.raises(opweave.ExportError, match="autograd_inlining"):
        Exported(model, X, autograd_inlining=False)


def test_a_scripted_module_cannot_pass_over_a_symbolic():
    with registered("aten::relu", lambda g, x: g.op("Abs", x)), pytest.raises(opweave.ExportError, match="aten::relu"):
        Exported(torch.jit.script(torch.nn.ReLU()), X)


@needs_onnxscript
def test_a_translation_of_an_aten_operator():
    from onnxscript import opset18

    table = {torch.ops.aten.square.default: lambda x: opset18.Pow(x, 2.0)}
    exported = Exported(module(lambda _, x: x.square()), X, custom_translation_table=table, optimize=False)
    exported.matches(randn(2, 3))
