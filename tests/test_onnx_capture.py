"""What opweave.onnx.export captures: dynamic sizes, code that depends on data, and quantized modules."""

import functools
import math
import statistics
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn, tensor
from torch.ao import quantization
from torch.ao.nn import quantized
from torch.nn.utils import rnn

import opweave
from helpers import rules_in
from onnx_calls import Exported, flat
from opweave import _conversion
from yardstick.calls import module

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantized tensor creation")
X = randn(2, 3, 4)


def function(body):
    return module(lambda _, *args: body(*args))


def assign_rows(x, rows, values):
    x[rows, 1:] = values
    return x


def assign_all(x, row):
    x[1:3] = row
    return x / len(x)


def assign_data(x):
    x.data = x.data * 2
    return x + 1


def with_message(x):
    torch._assert(x.dim() == 3, f"the shape is {x.shape}")
    return x / len(x)


@torch.jit.script_if_tracing
def scripted_loop(x):
    for i in range(x.size(0)):
        x = x + i
    return x


AT_TWO_SIZES = {
    "linspace": (lambda a, n: torch.linspace(0, a, n), (tensor(3.0), tensor(5)), (tensor(2.0), tensor(8))),
    "view": (lambda x, n: x.view(n, -1), (X, tensor(4)), (X, tensor(6))),
    "topk": (lambda x, k: x.topk(k), (X, tensor(2)), (X, tensor(3))),
    "one_hot": (lambda x, n: F.one_hot(x, n[0]), (tensor([0, 2]), tensor([3])), (tensor([4]), tensor([6]))),
    "padding": (F.pad, (X, [1, 2]), (X, [0, 3])),
    "shape": (lambda x: torch._shape_as_tensor(x), (X,), (randn(3, 5, 6),)),
    "broadcast": (torch.add, (randn(1, 3), randn(1, 3)), (randn(1, 3), randn(4, 3))),
    "one row": (assign_rows, (randn(3, 4), tensor([1]), randn(1, 3)), (randn(5, 4), tensor([0, 2]), randn(2, 3))),
    "broadcast row": (assign_all, (X, randn(4)), (randn(3, 5, 6), randn(6))),
    "data": (assign_data, (X,), (randn(3, 5, 6),)),
    "numpy": (lambda x: torch.from_numpy(np.tanh(x.numpy())), (X,), (randn(2, 3, 4),)),
    "len": (with_message, (X,), (randn(3, 5, 6),)),
    "int": (lambda x: x.view(int(x.size(0)), -1) / float(x.size(1)), (X,), (randn(3, 5, 6),)),
    "script": (scripted_loop, (X,), (randn(3, 5, 6),)),
}


@pytest.mark.parametrize("name", AT_TWO_SIZES)
def test_right_on_other_inputs(name):
    body, example, other = AT_TWO_SIZES[name]
    exported = Exported(function(body), example, dynamic=True)
    for args in (example, other):
        exported.matches(*args)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_at_any_length(kind):
    axes = {"input_names": ["x"], "dynamic_axes": {"x": [0, 1]}}
    Exported(kind(4, 3, 2, bidirectional=True).eval(), randn(1, 1, 4), **axes).matches(randn(5, 3, 4))


def check_packed(layer, opset, *, is_sorted, has_state):
    def forward(self, x, lengths, *state):
        outputs, last = self.layer(rnn.pack_padded_sequence(x, lengths, True, is_sorted), *state)
        return rnn.pad_packed_sequence(outputs, True, padding_value=2.0), last

    def inputs(*lengths):
        first = randn(layer.num_layers * (1 + layer.bidirectional), len(lengths), 3)
        state = [(first, first * 2) if isinstance(layer, nn.LSTM) else first] * has_state
        return randn(len(lengths), max(lengths) + 1, 4), tensor(sorted(lengths)[::-1] if is_sorted else lengths), *state

    example = inputs(2, 5, 3)
    axes = dict(zip("xnhc", [[0, 1], [0], [1], [1]], strict=True))
    names = list(axes)[: len(list(flat(example)))]
    options = {"input_names": names, "dynamic_axes": {name: axes[name] for name in names}, "opset_version": opset}
    Exported(module(forward, layer=layer), example, **options).matches(*inputs(1, 7, 4, 2))


def rounded_sizes(x):
    half = x.shape[0] / 2
    return x[: math.ceil(half)], x[: math.floor(half)], x[: round(half)], x[: abs(x.shape[0] - 8)]


@functools.cache
def check_live_operators():
    """Those that no program from torch.export.save holds. Returns the rules that were used, by opset."""
    used, run = set(), _conversion.run_export

    def logged(path, flags, captured):
        report = run(path, [*flags, "-v"], captured)
        used.update(rules_in(report.text))
        return report

    with mock.patch.object(_conversion, "run_export", logged):
        for layer in (nn.LSTM(4, 3), nn.GRU(4, 3), nn.RNN(4, 3), nn.RNN(4, 3, nonlinearity="relu")):
            check_packed(layer, 9, is_sorted=True, has_state=False)
        exported = Exported(function(rounded_sizes), randn(7), dynamic=True, opset_version=9)
        for length in (5, 7, 10):
            exported.matches(randn(length))
    return {9: used}


def test_operators_of_live_models():
    assert any("aten::lstm.data" in rule for rule in check_live_operators()[9])


@pytest.mark.parametrize(("kind", "has_state"), [(nn.LSTM, True), (nn.GRU, False), (nn.RNN, True)])
def test_unsorted_packed_sequences(kind, has_state):
    check_packed(kind(4, 3, 2, bidirectional=True), 17, is_sorted=False, has_state=has_state)


def test_packed_sequences_with_projections():
    check_packed(nn.LSTM(4, 3, bidirectional=True, proj_size=2), 17, is_sorted=True, has_state=False)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(4, 3)

    def forward(self, x, lengths):
        outputs, last = self.layer(rnn.pack_padded_sequence(x, lengths))
        return rnn.pad_packed_sequence(outputs)[0], last


def test_scripted_packed_sequences():
    Exported(torch.jit.script(Packed()), (randn(5, 2, 4), tensor([4, 2]))).matches(randn(5, 2, 4), tensor([5, 1]))


def test_a_size_that_the_code_fixes_is_told():
    exported = Exported(function(lambda x: x / math.sqrt(x.size(2))), X, dynamic=True)
    assert len(exported.warnings) == 1 and "axis 2" in exported.warnings[0] and "math.sqrt" in exported.warnings[0]
    exported.matches(randn(3, 5, 4))


def test_a_branch_on_data_is_checked():
    def body(x):
        for _ in range(2):
            x = x * 2 if x.sum() > 0 else x - 1
        return x

    exported = Exported(function(body), torch.ones(3))
    assert len(exported.warnings) == 1 and "x.sum() > 0" in exported.warnings[0]
    exported.matches(torch.rand(3))
    exported.stops(-torch.ones(3))


def test_a_key_made_of_a_size_is_checked():
    exported = Exported(function(lambda x: x * {"torch.Size([2])": 5}.get(f"{x.shape}", 1) / len(x)), randn(2), True)
    exported.stops(randn(3))


def test_a_frozen_value_is_an_error():
    with pytest.raises(opweave.ExportError, match="(?s)depends on an input.*statistics.median") as raised:
        Exported(function(lambda x: x * statistics.median(bytes(x.tolist()))), torch.arange(3))
    assert str(raised.value).count("\n") < 5


def test_an_argument_of_another_class_is_not_frozen():
    with pytest.raises(opweave.ExportError, match="could not capture"):
        Exported(function(lambda x, array: x + torch.as_tensor(array)), (X, np.ones(4, "f")))


def test_a_detector():
    from torchvision.models.detection import MaskRCNN, faster_rcnn, rpn

    torch.manual_seed(0)
    backbone = nn.Conv2d(3, 4, 8, 8)
    parts = {"box_head": faster_rcnn.TwoMLPHead(196, 1024), "mask_head": nn.Conv2d(4, 256, 1)}
    counts = {"rpn_post_nms_top_n_test": 10, "box_detections_per_img": 3}
    anchors = rpn.AnchorGenerator(((16,),), ((1.0,),))
    model = MaskRCNN(backbone, 3, 64, 96, rpn_anchor_generator=anchors, **parts, **counts).eval()
    exported = Exported(model, ([torch.rand(3, 64, 96)],), input_names=["x"], dynamic_axes={"x": [1, 2]})
    image = torch.rand(3, 40, 32)
    for got, wanted in zip(exported.run(image), flat(model([image])), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-3)


def test_a_scripted_transformer_layer():
    Exported(torch.jit.script(nn.TransformerEncoderLayer(4, 2, 8).eval()), X).matches(randn(2, 3, 4))


def levels(x):
    return torch.quantize_per_tensor(x, 0.05, 128, torch.quint8)


def with_weights(layer):
    weight = torch.quantize_per_tensor(randn(layer.weight().shape), 0.05, 0, torch.qint8)
    layer.set_weight_bias(weight, randn(3))
    layer.scale, layer.zero_point = 0.1, 100
    return layer


QUANTIZED = {
    "linear": lambda: with_weights(quantized.Linear(4, 3)),
    "conv": lambda: with_weights(quantized.Conv1d(3, 3, 2)),
    "hardswish": lambda: quantized.Hardswish(0.1, 3),
    "layer_norm": lambda: quantized.LayerNorm([4], nn.Parameter(randn(4)), nn.Parameter(randn(4)), 0.1, 100),
    "sigmoid": nn.Sigmoid,
    "conv_transpose": lambda: with_weights(quantized.ConvTranspose1d(3, 3, 2, stride=2, output_padding=1)),
    "group_norm": lambda: quantized.GroupNorm(1, 3, nn.Parameter(randn(3)), nn.Parameter(randn(3)), 0.1, 100),
    "instance_norm": lambda: function(lambda x: torch.ops.quantized.instance_norm(x, None, None, 1e-5, 0.1, 100)),
    "batch_norm": lambda: function(
        lambda x: torch.ops.quantized.batch_norm2d_relu(x.unsqueeze(0), *torch.arange(1.0, 9).view(4, 2), 1e-5, 0.1, 9)
    ),
    "elu": lambda: quantized.ELU(0.1, 30, 2.0),
    "leaky_relu": lambda: quantized.LeakyReLU(0.1, 30, 0.2),
    "relu6": quantized.ReLU6,
    "softmax": lambda: quantized.Softmax(1, 1 / 256, 0),
    "matmul": lambda: function(lambda x: torch.ops.quantized.matmul(x, x.transpose(1, 2), 0.2, 100)),
    "pool": lambda: nn.AdaptiveAvgPool2d((1, 2)),
    "mul": lambda: function(lambda x: torch.ops.quantized.mul(x, x, 0.4, 100)),
    "cat": lambda: function(lambda x: quantized.QFunctional().cat([x, x], 1)),
}


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_inputs_and_outputs(name):
    torch.manual_seed(0)
    model, x = QUANTIZED[name](), levels(randn(2, 3, 4))
    got, wanted = Exported(model, levels(X)).run(x), list(flat(model(x)))
    np.testing.assert_allclose(got[0].astype(int), wanted[0], atol=1)  # a tie may round either way
    np.testing.assert_allclose(got[1:], wanted[1:], rtol=1e-6)


def test_quantized_models():
    torch.manual_seed(0)
    layers = quantization.QuantStub(), nn.Conv1d(3, 2, 1), nn.ReLU(), nn.Linear(4, 2), quantization.DeQuantStub()
    model, x = nn.Sequential(*layers).eval(), randn(2, 3, 4)
    dynamic = quantization.quantize_dynamic(model)
    np.testing.assert_allclose(Exported(dynamic, x).run(x)[0], dynamic(x).detach(), atol=1e-5)
    model.qconfig = quantization.get_default_qconfig()
    quantization.prepare(model, inplace=True)(x)
    static = quantization.convert(model)
    np.testing.assert_allclose(Exported(static, x).run(x)[0], static(x), atol=static[3].scale * 1.001)
