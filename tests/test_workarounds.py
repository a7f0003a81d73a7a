"""Valid graphs that onnxruntime gets wrong in a default session, and the forms that the default profile writes."""

from math import inf, nan

import numpy as np
import onnx
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed operators.
from torch import nn, tensor
from torch.nn import functional as F

from comparing import Exported

torch.manual_seed(0)
Q = torch.ops.quantized_decomposed
IMAGE, CUBE, MATRIX = -torch.rand(1, 2, 6, 6) - 1, torch.randn(4, 4, 4), torch.randn(4, 4)
GAIN, SHIFT, WIDE = torch.randn(4), torch.randn(4), torch.randn(8, 64)
LEVELS, STEPS = torch.randint(-127, 128, (8, 64), dtype=torch.int8), torch.rand(8) / 100


def rms(x, exponent=2, eps=0.1, keepdim=True):
    return x / (x.pow(exponent).mean(-1, keepdim=keepdim) + eps).sqrt() * GAIN.to(x.dtype)


def on_grid(x, step, zero=128):
    return torch.fake_quantize_per_tensor_affine(x, step, zero, 0, 255)


def weights():
    return Q.dequantize_per_channel(LEVELS, STEPS, None, 0, -127, 127, torch.int8)


FUSIONS = {
    "pad, max pool": (lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1)), 2, 1), IMAGE),
    "layer, pad, max pool": (lambda x, w: F.max_pool2d(F.pad(F.conv2d(x, w), (1, 1)), 2), IMAGE, -IMAGE[..., :1, :1]),
    "pad as wide as the window": (lambda x: F.avg_pool2d(F.pad(x, (2, 2, 2, 2)), 2), IMAGE),
    "pad, overhanging average": (lambda x: F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 2, ceil_mode=True), IMAGE),
    "pad, cast, pool": (lambda x: F.avg_pool2d(F.pad(x, (2, 2)).float(), 2), IMAGE.double()),
    "padded kernel": (lambda x, w: F.conv2d(x, F.pad(w, (1, 1))), IMAGE, torch.randn(3, 2, 1, 1)),
    "transposed matrix by vector": (lambda m, v: m.T @ v, MATRIX, GAIN),
    "transposed batch by vector": (lambda m, v: m.mT.relu() @ v, CUBE, GAIN),
    "integer reciprocal": (lambda i, j: torch.div(1, i, rounding_mode="trunc") * j, tensor([2, 3]), tensor([7, 9])),
    "relu, clamp in float64": (lambda x: x.relu().clamp(-1, 1), MATRIX.double()),
    "relu, clamp below zero": (lambda x: x.relu().clamp(-2, -1), MATRIX),
    "silu in float64": (F.silu, MATRIX.double()),
    "scaled product in float64": (lambda m: ((m * 0.1) @ m).abs() @ m / 0.3, MATRIX.double()),
    "near one in float64": (lambda x: (x.abs() * (1 + 1e-9)).abs() / (1 - 1e-9) + 1, MATRIX.double()),
    "near zero in float64": (lambda x: ((x.relu() + 1e-60).log(), (x.relu() - 1e-60).sign()), MATRIX.double()),
    "expand to nothing": (lambda x: x.relu().expand(0, 4).neg(), MATRIX[:1]),
    "batch norm across rows": (lambda x: F.batch_norm((x @ MATRIX).T, SHIFT, GAIN.abs()), MATRIX),
    "batch norm of a reshape": (lambda x: F.batch_norm((x @ MATRIX).view(1, 4, 4), SHIFT, GAIN.abs()), MATRIX),
    "norm of fourth powers": (lambda x: rms(x, 4), CUBE),
    "norm with an epsilon for each": (lambda x: rms(x, eps=GAIN.abs()), CUBE),
    "norm with a computed epsilon": (lambda x, eps: rms(x, eps=eps), CUBE, tensor(0.1)),
    "norm that drops its axis": (lambda x: rms(x, keepdim=False), CUBE),
    "norm in float64": (lambda x: (rms(x), F.layer_norm(x, (4,), GAIN.double(), SHIFT.double(), 0.1)), CUBE.double()),
    "norm of mean minus x": (lambda x: rms(x.mean(-1, keepdim=True) - x) + SHIFT, CUBE),
    "two grids": (lambda x: on_grid(on_grid(x, 0.5, 3), 0.1), CUBE),
    "two grids around a view": (lambda x: on_grid(on_grid(x, 0.5, 3).flatten(1).T, 0.1), CUBE),
    "quantized weights only": (lambda x: (F.linear(x, weights()), F.linear(x[0], weights())), torch.randn(2, 3, 64)),
    "quantized weights with a bias": (lambda x: F.linear(x, weights(), STEPS), torch.randn(3, 64)),
    "quantized activations only": (
        lambda x: on_grid(F.conv1d(on_grid(x, 0.05), WIDE[..., None] / 8), 0.02),
        torch.randn(1, 64, 8),
    ),
}


@pytest.mark.parametrize("name", FUSIONS)
def test_the_optimizer_changes_no_result(tmp_path, name):
    function, *inputs = FUSIONS[name]
    exported = Exported(tmp_path, function, *inputs)
    exact = {"rtol": 1e-12, "atol": 1e-13} if "float64" in name else {}
    for opset in (10, 13, 18, 23):
        exported.export("--opset", opset).check(*inputs, **exact)


def test_gather_by_a_range(tmp_path):
    def shifted(x):
        n = x.shape[0]
        return x[torch.arange(-1, n - 1)], x[torch.arange(n - 1, -1, -1)], x[torch.arange(-n, 0)], x.roll(-1, 0)

    Exported(tmp_path, shifted, MATRIX, dynamic=[[0]]).check(torch.randn(7, 4))


def test_a_position_past_the_table_fails(tmp_path):
    exported = Exported(tmp_path, lambda x: F.embedding(torch.arange(x.shape[0]), MATRIX), GAIN[:3], dynamic=[[0]])
    with pytest.raises(Exception, match="out of data bounds"):
        exported.session().run(None, exported.feeds(torch.ones(5)))


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers_take_an_empty_batch(tmp_path, kind, opset):
    layer = kind(4, 3, 2, batch_first=True, bidirectional=kind is nn.LSTM).eval()
    exported = Exported(tmp_path, layer, torch.randn(2, 5, 4), dynamic=[[0]], flags=["--opset", opset])
    for batch in (0, 1, 3):
        exported.check(torch.randn(batch, 5, 4))
    assert "Pad" not in exported.export("--profile", "onnx").ops
    assert "Pad" not in exported.export("--shape", "0=2,5,4").ops


def test_an_empty_batch_with_a_state(tmp_path):
    exported = Exported(tmp_path, nn.GRU(4, 3).eval(), torch.randn(5, 2, 4), torch.randn(1, 2, 3), dynamic=[[1], [1]])
    for opset in (9, 18):
        for batch in (0, 3):
            exported.export("--opset", opset).check(torch.randn(5, batch, 4), torch.randn(1, batch, 3))


def norm(x):
    return F.layer_norm(x, x.shape[-1:], torch.full(x.shape[-1:], 2.0), torch.ones(x.shape[-1:]))


FILTER_BANK = torch.eye(64)
FAR_FROM_ZERO = {
    "input": norm,
    "sum of inputs": lambda x: norm(x + x.flip(0)),
    "logarithm": lambda x: norm(x + (x.abs() + 1).log()),
    "two axes": lambda x: F.layer_norm(x, (8, 64)),
    "filter bank": lambda x: norm(x @ FILTER_BANK),
    "large bias": lambda x: norm(F.linear(x * 0, WIDE, torch.arange(8.0) + 1000)),
    "along time": lambda x: norm(F.conv1d(x, torch.eye(8)[..., None] - torch.eye(8).roll(1, 0)[..., None] * 2)),
    "groups": lambda x: F.group_norm(x, 2),
    "instances": F.instance_norm,
}


@pytest.mark.parametrize("name", FAR_FROM_ZERO)
def test_norms_of_rows_far_from_zero(tmp_path, name):
    x = torch.randn(2, 8, 64)
    exported = Exported(tmp_path, FAR_FROM_ZERO[name], x, dynamic=[[0]])
    for opset in (9, 13, 18):
        session = exported.export("--opset", opset).session()
        for rows in (x + 300, x + 1000, torch.full_like(x, -23.0259), torch.full_like(x, -100.3)):
            [got] = session.run(None, exported.feeds(rows))
            if name in ("groups", "instances"):  # PyTorch's float32 kernels lose digits here too.
                rows = rows.double()
            np.testing.assert_allclose(got, exported.function(rows), atol=2e-3)
        assert session.run(None, exported.feeds(x[:0]))[0].shape[0] == 0


def test_norms_of_a_residual_stream_are_still_fused(tmp_path):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    exported = Exported(tmp_path, layer, torch.randn(2, 5, 16))
    assert "ReduceMean" not in exported.ops
    assert exported.fused_ops().count("SkipLayerNormalization") == 2


LOGITS = tensor([[-95.0, -60, -20, -15, -10, 0, 5, 17.9, 20, 40]])
TAILS = {
    "log of a sigmoid": lambda x: x.clamp(min=-80).sigmoid().log(),
    "log of the complement": lambda x: (1 - x.sigmoid() + 1e-3).log(),
    "log of a product": lambda x: (x.clamp(min=-60).sigmoid().T * 0.5).sum(1).log2(),
    "cross entropy": lambda x: F.binary_cross_entropy(x.sigmoid(), (x < 0).float(), reduction="none"),
    "ratio of sigmoids": lambda x: x[:, 1:3].sigmoid() / x[:, 2:3].sigmoid().sum(),
    "log of a softmax": lambda x: x[:, :6].softmax(1).log(),
}


@pytest.mark.parametrize("name", TAILS)
def test_small_probabilities_keep_their_digits(tmp_path, name):
    exported = Exported(tmp_path, TAILS[name], LOGITS)
    for opset in (9, 18):
        exported.export("--opset", opset).check(LOGITS, rtol=1e-3)


def test_tanh_stays_within_one(tmp_path):
    x = torch.linspace(-10, 10, 20001)
    Exported(tmp_path, lambda x: (1 - x.tanh() ** 2).sqrt(), x).check(x, atol=1e-3)


def test_a_sigmoid_on_its_own_stays_one_node(tmp_path):
    assert Exported(tmp_path, lambda x: x.sigmoid() * 2, LOGITS).ops == ["Sigmoid", "Mul"]


def test_max_pools_keep_nan_and_minus_infinity(tmp_path):
    def pools(x):
        masked = F.conv1d(x[0].nan_to_num(0, 0, 0), torch.ones(2, 4, 1)).masked_fill(x[0, 0, 2] < 0, -inf)
        plain = F.max_pool2d(x, 2), F.max_pool1d(x[0], 3, 1, 1), F.max_pool3d(x, 2), F.max_pool1d(masked, 2)
        return *plain, *F.max_pool2d(x, 2, return_indices=True), F.adaptive_max_pool2d(x, 1)

    x = torch.randn(1, 2, 4, 8)
    x[0, 0, 0, 0] = x[0, 0, 1, 3] = nan
    x[0, 0, 2:, 4:], x[0, 1, 0, 0] = -inf, inf
    exported = Exported(tmp_path, pools, x)
    for opset in (9, 18):
        exported.export("--opset", opset).check(x)


def saturating_layers(x):
    """Each pair of products is 2 * 204 * 127, which 16 bits do not hold."""
    x = on_grid(x, 1 / 204, 0)
    levels = torch.full((8, 64), 127, dtype=torch.int8)
    stored = Q.dequantize_per_tensor(levels, 0.8 / 127, 0, -127, 127, torch.int8)
    faked = torch.fake_quantize_per_channel_affine(
        WIDE * 0 + 0.8, STEPS * 0 + 0.8 / 127, LEVELS[:, 0].int() * 0, 0, -127, 127
    )
    layers = F.linear(x, stored), F.linear(x[None], faked), F.conv2d(x[..., None, None], stored[..., None, None])
    return [on_grid(y, 0.25, 0) for y in layers]


@pytest.mark.parametrize("opset", [13, 21])
def test_int8_weights_become_uint8(tmp_path, opset):
    x = torch.ones(2, 64)
    exported = Exported(tmp_path, saturating_layers, x, flags=["--opset", opset])
    exported.check(x)
    optimized = onnx.load(tmp_path / "optimized.onnx").graph
    assert {"QGemm", "QLinearMatMul", "QLinearConv"} & {node.op_type for node in optimized.node}
    assert onnx.TensorProto.INT8 not in {weight.data_type for weight in optimized.initializer}
    exported.export("--opset", opset, "--profile", "onnx")
    assert onnx.TensorProto.INT8 in {weight.data_type for weight in exported.model.graph.initializer}


def test_a_workaround_that_is_denied_warns(tmp_path):
    assert "norm-variance" in Exported(tmp_path, norm, CUBE, flags=["--deny", "ReduceMean"]).said
