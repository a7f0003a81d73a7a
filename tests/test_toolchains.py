"""Programs on which a toolchain diverges from ONNX: under its profile they are right there, or refused."""

import onnx
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

from comparing import Exported
from helpers import run
from toolchains import RKNN_PYTHON, Toolchain

torch.manual_seed(0)
X, IMAGE, VOLUME = torch.randn(3, 8), torch.randn(1, 4, 6, 6), torch.randn(1, 2, 4, 4, 4)
INTS, OTHERS = torch.randint(-99, 99, (3, 8)), torch.randint(-99, 99, (3, 8))
B, U = X > 0, torch.randint(0, 256, (1, 2, 8, 8), dtype=torch.uint8)
HEADS = [torch.randn(1, 2, 5, 8) for _ in range(3)]
PADDING = torch.tensor([[[[True, True, True, False, False]]]])
LOGITS = torch.tensor([[-150.0, -20, -1, 0, 3, 150]])


class First(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


EITHER = {
    "logsigmoid": (F.logsigmoid, LOGITS),
    "softplus": (F.softplus, LOGITS),
    "log_softmax": (lambda x: (x * 60).log_softmax(1), X),
    "fold": (lambda x: F.fold(x, 8, 3), torch.randn(1, 9, 36)),
    "equal bools": (lambda x, y: ((x > 0) == (y > 0)).float(), X, X.flip(0)),
}
RUN = {
    "openvino": {
        "attention with a bool mask": (F.scaled_dot_product_attention, *HEADS, PADDING),
        "rfft": (lambda x: torch.fft.rfft(x).abs(), torch.randn(1, 400)),
        "remainder": (lambda i: i % 1000, torch.tensor([16777217, -16777219, 2**31 - 1])),
        "quotient": (lambda i, j: i // j, torch.tensor([16777217, -(2**30) - 1]), torch.tensor([1, 3])),
        "uint8 wraps": (lambda u: (u + 200, u * u, u - 100), U),
        "cast wraps": (lambda i: (i * 7).to(torch.uint8), INTS),
        "bit operators": (lambda i, j: (i & j, i | j, i ^ j), INTS, OTHERS),
    },
    "opencv": EITHER,
    "tract": EITHER
    | {
        "relu rnn": (First(nn.RNN(4, 3, nonlinearity="relu")), torch.randn(5, 2, 4)),
        "celu": (lambda x: F.celu(x, 0.5), X),
        "square": (lambda i: i**2, INTS),
        "integer product": (lambda i, j: i @ j.T, INTS, OTHERS),
        "long": (lambda x: (x * 9).long(), X),
        "cumsum of a cast": (lambda x: (x > 0).cumsum(1), X),
    },
    "rknn": {
        "any": (lambda x: (x > 0.5).any(1).float(), X),
        "integer product": (lambda i, j: i @ j.T, INTS % 9, OTHERS % 9),
        "linear resize": (lambda x: F.interpolate(x, scale_factor=2, mode="linear"), X[None]),
        "trilinear resize": (lambda x: F.interpolate(x, scale_factor=2, mode="trilinear"), VOLUME),
        "max_pool3d": (lambda x: F.max_pool3d(x, 2), VOLUME),
        "lstm": (First(nn.LSTM(4, 3, batch_first=True)), torch.randn(2, 5, 4)),
    },
}


@pytest.mark.parametrize(("toolchain", "name"), [(toolchain, name) for toolchain in RUN for name in RUN[toolchain]])
def test_right_in_the_toolchain(toolchain, name, tmp_path):
    if toolchain == "rknn" and not RKNN_PYTHON:
        pytest.skip("scripts/test-rknn runs it")
    function, *inputs = RUN[toolchain][name]
    opset = 13 if name == "bit operators" else 18
    exported = Exported(tmp_path, function, *inputs, flags=["--profile", toolchain, "--opset", opset])
    exported.check(*inputs, atol=1e-4)
    # RKNN computes in float16.
    tolerances = {"rtol": 4e-3, "atol": 4e-3} if toolchain == "rknn" else {"atol": 1e-4}
    exported.check(*inputs, runtime=Toolchain(toolchain, exported), **tolerances)


def test_openvino_warns_only_of_integers_that_may_be_large(tmp_path):
    flags = ["--profile", "openvino"]
    assert "keeps only 32 bits" in Exported(tmp_path, lambda i: i + 1, INTS, flags=flags).said
    assert "32 bits" not in Exported(tmp_path, nn.Embedding(99, 4), INTS.abs(), flags=flags).said
    assert "32 bits" not in Exported(tmp_path, lambda x: x.argmax(1) + 1, X, flags=flags).said


def inner_types(model):
    """For each node, its operator and the dtypes and ranks of its inputs."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {weight.name: (weight.data_type, len(weight.dims)) for weight in graph.initializer}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        types[value.name] = (value.type.tensor_type.elem_type, len(value.type.tensor_type.shape.dim))
    return [(node.op_type, *types[name]) for node in graph.node for name in node.input if name]


UINT8, INT32, INT64, FLOAT = (getattr(onnx.TensorProto, name) for name in ("UINT8", "INT32", "INT64", "FLOAT"))
GRID = torch.rand(1, 3, 3, 2) * 2 - 1
# These toolchains do not run here. Each entry: the flags, what their documents rule out, and the program.
READ = {
    "grid_sample": ("tensorrt --opset 20", lambda op, *_: op == "GridSample", F.grid_sample, IMAGE, GRID),
    "zero point": (
        "tensorrt", lambda op, dtype, _: dtype == UINT8,
        lambda x: torch.fake_quantize_per_tensor_affine(x, 0.05, 128, 0, 255), X,
    ),
    "uint8": ("tensorrt", lambda op, dtype, _: dtype == UINT8 and op != "Cast", lambda u: u[:, :, 2:6].float(), U),
    "any": ("tensorrt", lambda op, dtype, _: dtype == UINT8, lambda b: b.any(1), B),
    "integer product": ("tensorrt", lambda op, *_: op == "MatMul", lambda i, j: (i @ j.T, i & j), INTS, OTHERS),
    "deform_conv2d": (
        "tensorrt --opset 20", lambda op, *_: op == "DeformConv",
        torchvision.ops.DeformConv2d(4, 2, 3), IMAGE, torch.randn(1, 18, 4, 4),
    ),
    "no IsNaN": ("horizon", lambda op, *_: op in ("IsNaN", "Xor", "Mod"), lambda x: (x.argmax(1), x >= 0.5), X),
    "conv1d": ("horizon", lambda op, _, rank: op == "Conv" and rank == 3, nn.Conv1d(4, 4, 3), IMAGE[:, :, 0]),
    "cumsum": ("horizon", lambda op, dtype, _: op == "CumSum" and dtype == INT64, lambda i: i.cumsum(1), INTS),
    "argmax": ("windows-ml", lambda op, dtype, _: op == "ArgMax" and dtype == INT64, lambda i: i.argmax(1), INTS),
}  # fmt: skip


@pytest.mark.parametrize("name", READ)
def test_only_what_the_documents_allow(name, tmp_path):
    flags, is_ruled_out, function, *inputs = READ[name]
    exported = Exported(tmp_path, function, *inputs, flags=["--profile", *flags.split()])
    assert not [operand for operand in inner_types(exported.model) if is_ruled_out(*operand)]
    exported.check(*inputs)


def test_tensorrt_refuses_float64(tmp_path, out):
    Exported(tmp_path, lambda x: ((x.double() + 1e9) - 1e9).float(), X)
    assert "f64" in run("export", tmp_path / "program.pt2", "-o", out, "--profile", "tensorrt", status=1).stderr
    assert not out.exists()
