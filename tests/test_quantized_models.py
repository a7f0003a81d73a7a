"""Models that torch.ao has quantized, or trained with fake quantization, and PyTorch's kernels for such weights."""

import onnx
import pytest
import torch
from torch import nn, rand, randint, randn, tensor
from torch.ao import quantization
from torch.ao.nn import quantized
from torch.ao.quantization import quantize_fx
from torch.ao.quantization._learnable_fake_quantize import _LearnableFakeQuantize
from torch.nn import functional as F
from torch.nn.utils import rnn

import opweave
from quantized_models import (
    INTEGERS,
    Layer,
    assert_matches,
    assert_within_a_step,
    dequantized_weights,
    export,
    nodes_in,
    weight_dtypes,
)

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("seeded")]


def images():
    return randn(2, 4, 8, 8), randn(3, 4, 9, 7)


def convolutions():
    return nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 2))


def step_of(model, x):
    """The distance between two levels of the result."""
    return model(x).unique().diff().min()


@pytest.mark.parametrize(
    ("convert", "how", "profile"),
    [
        (quantize_fx.convert_fx, "live", "onnxruntime"),
        (quantize_fx.convert_fx, "scripted", "onnx"),
        (quantize_fx.convert_to_reference_fx, "live", "onnxruntime"),
    ],
)
def test_fx(out, convert, how, profile):
    example, other = images()
    prepared = quantize_fx.prepare_fx(convolutions().eval(), quantization.get_default_qconfig_mapping(), (example,))
    prepared(example)
    model = convert(prepared)
    export(model, example, other, out, how, profile=profile)
    assert_within_a_step(out, model, other, step_of(model, other))
    assert dequantized_weights(out) == 2 and weight_dtypes(out, 256) <= INTEGERS


def learnable():
    weight = {"dtype": torch.qint8, "qscheme": torch.per_channel_symmetric, "channel_len": 8}
    return quantization.QConfig(
        _LearnableFakeQuantize.with_args(observer=quantization.MinMaxObserver),
        _LearnableFakeQuantize.with_args(
            observer=quantization.PerChannelMinMaxObserver, quant_min=-128, quant_max=127, **weight
        ),
    )


@pytest.mark.parametrize("kind", ["plain", "fused", "learnable"])
def test_fake_quantization_from_training(out, kind):
    example, other = images()
    model = quantization.QuantWrapper(convolutions())
    quantization.fuse_modules_qat(model.module, ["0", "1", "2"], inplace=True)
    model.qconfig = (
        learnable() if kind == "learnable" else quantization.get_default_qat_qconfig(version=kind == "fused")
    )
    quantization.prepare_qat(model, inplace=True)(example)
    model.eval().apply(quantization.disable_observer)
    for module in model.modules():
        if isinstance(module, _LearnableFakeQuantize):
            module.enable_param_learning()
            module.zero_point.data += 0.6
    export(model, example, other, out, state_outputs=False)
    assert_within_a_step(out, model, other, step_of(model, other))
    assert dequantized_weights(out) == 2 and weight_dtypes(out, 256) <= INTEGERS


def test_other_forms_of_fake_quantization(out):
    scales, zeros, on = rand(8) / 8 + 0.1, randint(5, (8,), dtype=torch.int32), tensor([1])

    def program(x):
        return (
            torch.fake_quantize_per_channel_affine(x, scales, zeros + 0.3, 1, 0, 15),
            torch.ops.aten.fake_quantize_per_tensor_affine_cachemask(x, 0.1, 3, 0, 15)[0],
            torch._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(x, scales[0], zeros[0], on, -8, 7)[0],
        )

    other = randn(5, 8)
    export(Layer(program), randn(3, 8), other, out)
    assert_matches(out, program, other)


class Functions(nn.Module):
    def __init__(self):
        super().__init__()
        self.quant, self.dequant = quantization.QuantStub(), quantization.DeQuantStub()
        self.conv = nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect", bias=False)
        self.relu6, self.ops = nn.ReLU6(inplace=True), quantized.FloatFunctional()

    def forward(self, x):
        h = self.conv(self.quant(x))
        larger = self.ops.add(h, self.ops.mul_scalar(h, 0.83))
        self.relu6(larger)
        return (
            self.dequant(self.ops.mul_scalar(self.ops.add_scalar(h, 0.1), -0.3)),
            self.dequant(self.ops.add_scalar(h, 3.0)),
            self.dequant(self.ops.add_scalar(h, -9.0)),
            self.dequant(torch.stack([larger, h])),
            self.dequant(F.pad(h, [1, 1], value=0.3)),
        )


@pytest.mark.parametrize("how", ["live", "scripted"])
def test_functions_of_quantized_tensors(out, how):
    example, other = images()
    model = Functions().eval()
    model.qconfig = quantization.get_default_qconfig()
    quantization.prepare(model, inplace=True)(example)
    quantization.convert(model, inplace=True)
    export(model, example, other, out, how)
    assert_matches(out, model, other)


def levels(x):
    return torch.quantize_per_tensor(x, 0.0371, 120, torch.quint8)


def test_more_operators_on_quantized_tensors(out):
    ops, norm = torch.ops.quantized, (*(rand(4, 4) + 0.5), 1e-5, 0.05, 100)

    def program(x):
        q = levels(x)
        return [
            each.dequantize()
            for each in (
                ops.batch_norm1d(q[..., 0], *norm),
                ops.batch_norm_relu(q, *norm),
                ops.add_scalar_relu(q, -0.5),
                ops.mul_scalar_relu(q, -2),
                ops.mul(q, 0),
                ops.add(0.7, q),
                F.hardtanh(levels(x * 2), inplace=True),
                F.leaky_relu(levels(x * 3), 0.13, inplace=True),
                F.pixel_unshuffle(F.pixel_shuffle(q, 2), 2),
                q.flip(1).unflatten(1, (2, 2)).unbind(1)[1],
                q.index_select(1, tensor([3, 0])),
            )
        ]

    other = randn(3, 4, 8, 8)
    export(Layer(program), randn(2, 4, 8, 8), other, out)
    assert_matches(out, program, other)


@pytest.mark.skipif("onednn" not in torch.backends.quantized.supported_engines, reason="only oneDNN has these kernels")
def test_layers_that_onednn_fuses(out, monkeypatch):
    monkeypatch.setattr(torch.backends.quantized, "engine", "onednn")
    fused = torch.ao.nn.intrinsic.quantized

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.tanh, self.leaky = fused.LinearTanh(8, 8), fused.LinearLeakyReLU(8, 8, 0.13)
            self.add, self.relu = fused.ConvAdd2d(4, 4, 1), fused.ConvAddReLU2d(4, 4, 1)
            for layer in self.children():
                layer.set_weight_bias(
                    torch.quantize_per_tensor(randn(layer.weight().shape) / 4, 0.013, 0, torch.qint8), None
                )
                layer.scale, layer.zero_point = 0.0417, 110

        def forward(self, x):
            q = levels(x)
            return [
                y.dequantize()
                for y in (self.tanh(q), self.leaky(q), self.add(q, levels(-x)), self.relu(q, levels(x / 2)))
            ]

    model, other = Model(), randn(3, 4, 8, 8)
    export(model, randn(2, 4, 8, 8), other, out)
    assert_matches(out, model, other)


class Packing(Layer):
    def forward(self, x, lengths):
        outputs, state = self.layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(outputs)[0], state


class Bags(Layer):
    def forward(self, indices, offsets):
        return self.layer(indices, offsets)


def dynamic(model, qconfig=quantization.per_channel_dynamic_qconfig):
    return quantization.quantize_dynamic(model.eval(), {"layer": qconfig})


SEQUENCES = {
    "linear": lambda: nn.Linear(16, 32),
    "lstm": lambda: nn.LSTM(16, 16, 2, bidirectional=True, batch_first=True),
    "gru": lambda: nn.GRU(16, 16, 2),
}


@pytest.mark.parametrize(("name", "how"), [("linear", "live"), ("lstm", "scripted"), ("gru", "live")])
def test_dynamic_layers(out, name, how):
    model, other = dynamic(Layer(SEQUENCES[name]())), randn(6, 3, 16)
    export(model, randn(4, 2, 16), other, out, how)
    for x in (other, other / 1000, other * 0):  # PyTorch has a smallest scale, and one for no range at all.
        assert_matches(out, model, x)
    assert dequantized_weights(out) == {"linear": 1, "lstm": 8, "gru": 4}[name]


@pytest.mark.parametrize("name", ["linear", "lstm"])
def test_float16_weights(out, name):
    model, other = dynamic(Layer(SEQUENCES[name]()), quantization.float16_dynamic_qconfig), randn(6, 3, 16)
    export(model, randn(4, 2, 16), other, out)
    assert_matches(out, model, other)
    assert weight_dtypes(out, 16 * 32) == {onnx.TensorProto.FLOAT16}
    assert nodes_in(out).count("LSTM") == 2 * (name == "lstm")


@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_dynamic_cells(out, cell):
    model, other = dynamic(Layer(cell(16, 8))), randn(5, 16)
    export(model, randn(2, 16), other, out)
    assert_matches(out, model, other)


def test_packed_sequences(out):
    model = dynamic(Packing(nn.GRU(16, 8, 2, bidirectional=True)))
    other = randn(6, 3, 16), tensor([3, 6, 1])
    export(model, (randn(4, 2, 16), tensor([2, 4])), other, out, "scripted")
    assert_matches(out, model, other)


@pytest.mark.parametrize(("name", "rank"), [("Conv1d", 1), ("Conv2d", 2), ("Conv3d", 3), ("ConvTranspose2d", 2)])
def test_dynamic_convolutions(out, monkeypatch, name, rank):
    monkeypatch.setattr(torch.backends.quantized, "engine", "fbgemm")  # oneDNN's transposed kernel is itself far off.
    layer, mapping = getattr(nn, name)(4, 8, 3), {getattr(nn, name): getattr(quantized.dynamic, name)}
    model = quantization.quantize_dynamic(
        Layer(layer).eval(), {"layer": quantization.default_dynamic_qconfig}, mapping=mapping
    )
    other = randn(3, 4, *[6] * rank)
    export(model, randn(2, 4, *[5] * rank), other, out)
    assert_within_a_step(out, model, other, step_of(model, other))


def test_embeddings(out):
    qconfig, indices = quantization.float_qparams_weight_only_qconfig, randint(50, (4, 5))
    model = dynamic(Layer(nn.Embedding(50, 16)), qconfig)
    export(model, indices[:2, :3], indices, out)
    assert_matches(out, model, indices)
    assert weight_dtypes(out, 256) <= INTEGERS

    model = dynamic(Bags(nn.EmbeddingBag(50, 16, mode="sum", include_last_offset=True)), qconfig)
    other = indices.flatten(), tensor([0, 3, 3, 9, 20])
    export(model, (indices[0], tensor([0, 2, 5])), other, out, "scripted")
    assert_matches(out, model, other)


def test_a_weight_with_two_readers_loads_in_each_session(out):
    levels, scales = randint(-128, 128, (48, 48), dtype=torch.int8), rand(48) / 100

    def program(x):
        return torch._weight_int8pack_mm(torch._weight_int8pack_mm(x, levels, scales), levels, scales)

    other = randn(5, 48)
    export(Layer(program), randn(2, 48), other, out, "saved")
    assert_matches(out, program, other)
    assert dequantized_weights(out) == 1


def test_float8_product(out):
    weight, scales = randn(32, 16).to(torch.float8_e4m3fn), rand(1, 32)

    def program(x):
        rows = x.abs().amax(1, keepdim=True) / 400
        return torch._scaled_mm((x / rows).to(weight.dtype), weight.T, rows, scales, out_dtype=torch.float32)

    other = randn(5, 16)
    export(Layer(program), randn(2, 16), other, out, "saved", opset_version=21)
    assert_matches(out, program, other)


class PackedInt4(nn.Module):
    def __init__(self):
        super().__init__()
        levels = randint(16, (80, 64), dtype=torch.int32)
        self.register_buffer("packed", torch.ops.aten._convert_weight_to_int4pack_for_cpu(levels, 1))
        self.register_buffer("grids", randn(2, 80, 2) / 16)

    def forward(self, x):
        return torch.ops.aten._weight_int4pack_mm_for_cpu(x, self.packed, 32, self.grids)


def test_int4_weights_need_the_processor_that_packed_them(out):
    model, example, other = PackedInt4(), randn(2, 64), randn(5, 64)
    with pytest.raises(opweave.ExportError, match="depends on the processor"):
        export(model, example, other, out, "saved")
    export(model, example, other, out)
    assert_matches(out, model, other)
    assert weight_dtypes(out, 80 * 32) <= INTEGERS
