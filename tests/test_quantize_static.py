"""--quantize static-int8, and the calibration data."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import opweave
from helpers import op_types, run
from quantizing import (
    SESSION_OPTIONS,
    LanguageModel,
    Residual,
    error_of,
    fused_operators,
    metrics,
    quantized,
    saved,
    weights,
)
from toolchains import Toolchain

pytestmark = pytest.mark.usefixtures("seeded")
IMAGES = np.random.default_rng(0).normal(size=(9, 3, 12, 12)).astype(np.float32)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    torch.manual_seed(0)
    module, folder = Residual(), tmp_path_factory.mktemp("network")
    np.savez(folder / "data.npz", x=IMAGES)
    program = saved(module, folder / "m.pt2", torch.ones(2, 3, 12, 12))
    return module, program, f"--calibration={folder / 'data.npz'}"


def static(module, folder, data, *flags):
    np.savez(folder / "data.npz", data.numpy())
    program = saved(module, folder / "m.pt2", data[:2])
    return quantized(program, folder / "m.onnx", "static-int8", "--calibration", folder / "data.npz", *flags)


@pytest.mark.parametrize("opset", [10, 13, 18, 21, 23])
def test_every_layer_is_fused_and_right_in_each_kind_of_session(opset, network, out):
    module, program, data = network
    model, report = quantized(program, out, "static-int8", data, f"--opset={opset}")
    assert "BatchNormalization" not in op_types(model)
    fused = fused_operators(out)
    assert fused.count("QLinearConv") == 4 and {"QLinearAdd", "QGemm"} <= set(fused)
    assert not {"Conv", "Gemm", "Add", "Relu", "GlobalAveragePool"} & set(fused)
    assert weights(model)["last.weight_scale"].size == 24 if opset >= 13 else "last.weight_scale" not in weights(model)
    for option in (None, *SESSION_OPTIONS):
        assert error_of(out, module, torch.randn(5, 3, 12, 12), option=option) < 0.01
    assert 0 < metrics(report, "output error")["output"] < 0.01


def test_no_weights_can_overflow_a_kernel_without_vnni(network, out):
    for name, levels in weights(quantized(network[1], out, "static-int8", network[2])[0]).items():
        if name.endswith(".weight"):
            assert levels.dtype == np.int8
            rows = np.moveaxis(levels.astype(int), 1, -1).reshape(len(levels), -1)
            assert 126 <= max(np.abs(rows[:, 1:] + rows[:, :-1]).max(), np.abs(rows).max()) <= 128


def test_tensorrt_gets_symmetric_int8_and_float_biases(network, out):
    module, program, data = network
    model, _ = quantized(program, out, "static-int8", data, "--profile=tensorrt")
    stored = weights(model)
    for node in model.graph.node:
        if node.op_type.endswith("uantizeLinear"):
            assert stored[node.input[2]].dtype == np.int8 and not stored[node.input[2]].any()
    for option in (None, *SESSION_OPTIONS):
        assert error_of(out, module, torch.randn(3, 3, 12, 12), option=option) < 0.02


def test_openvino_runs_it(network, out):
    module, program, data = network
    model, _ = quantized(program, out, "static-int8", data, "--profile=openvino")
    x = torch.randn(3, 3, 12, 12)
    got = Toolchain("openvino", SimpleNamespace(folder=out.parent, path=out, model=model)).run(None, {"x": x.numpy()})
    want = module(x).detach().numpy()
    assert np.linalg.norm(got[0] - want) < 0.02 * np.linalg.norm(want)


class Mixed(nn.Module):
    """Has operators that runtimes fuse with the pairs around them, and others that they do not."""

    def __init__(self):
        super().__init__()
        self.first, self.branch, self.joined = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 1), nn.Conv2d(16, 8, 1)
        self.up = nn.Sequential(nn.ConvTranspose2d(8, 6, 2, 2), nn.ReLU(), nn.ConvTranspose2d(6, 6, 1), nn.ReLU6())
        self.after = nn.Sequential(
            nn.ConvTranspose2d(6, 6, 1), nn.Conv2d(6, 6, 1), nn.AvgPool2d(3, 2, 1), nn.Conv2d(6, 6, 1)
        )
        self.tail = nn.Sequential(nn.Conv1d(6, 6, 1), nn.SiLU(), nn.Linear(100, 20), nn.ReLU(), nn.Linear(20, 7))

    def forward(self, x):
        x = nn.functional.leaky_relu(self.first(x), 0.1)
        y = self.branch(x)
        return self.tail(self.after(self.up(self.joined(torch.cat([y, x + y], 1)))).flatten(2))


@pytest.mark.parametrize("flags", [[], ["--opset=21"], ["--pack-option=quantize.activations=int8"]])
def test_a_mixed_network_is_right_in_each_kind_of_session(flags, tmp_path):
    module = Mixed()
    for name, parameter in module.named_parameters():
        nn.init.normal_(parameter, std=0.05 if "bias" in name else 0.3)
    static(module, tmp_path, torch.randn(16, 3, 12, 12), *flags)
    for option in (None, *SESSION_OPTIONS):
        assert error_of(tmp_path / "m.onnx", module, torch.randn(3, 3, 12, 12), option=option) < 0.06


@pytest.mark.parametrize("mode", ["static-int8", "dynamic-int8"])
def test_layers_that_share_a_weight_are_right_in_each_kind_of_session(mode, tmp_path):
    convolution, linear = nn.Conv1d(8, 8, 3, padding=1), nn.Linear(20, 20)
    module = nn.Sequential(convolution, nn.ReLU(), convolution, linear, nn.Tanh(), linear)
    model, _ = static(module, tmp_path, torch.randn(40, 8, 20), f"--quantize={mode}")
    assert [array.shape for array in weights(model).values()].count((20, 20)) == 1
    for option in (None, *SESSION_OPTIONS):
        assert error_of(tmp_path / "m.onnx", module, torch.randn(3, 8, 20), option=option) < 0.03


def test_a_tied_embedding_is_stored_once(tmp_path):
    module = LanguageModel()
    model, _ = static(module, tmp_path, torch.arange(300).view(60, 5))
    assert [array.dtype for array in weights(model).values() if array.size == 301 * 72] == [np.int8]
    assert error_of(tmp_path / "m.onnx", module, torch.randint(301, (3, 5))) < 0.04


def test_a_channel_with_tiny_weights_keeps_its_bias(tmp_path):
    module = nn.Conv1d(4, 3, 1)
    module.weight.data[0], module.weight.data[1], module.bias.data[:2] = 1e-12, 0, 1.5
    static(module, tmp_path, torch.randn(40, 4, 6))
    assert error_of(tmp_path / "m.onnx", module, torch.randn(3, 4, 6).clamp(-1, 1)) < 0.02


def test_the_bias_makes_up_for_what_rounding_adds(tmp_path):
    module = nn.Linear(64, 2)
    module.weight.data.fill_(0.003)[:, 0] = 1  # all but the first round to 0
    static(module, tmp_path, 1 + torch.rand(40, 64) / 10)
    assert error_of(tmp_path / "m.onnx", module, 1 + torch.rand(3, 64) / 10) < 0.01


@pytest.mark.parametrize(("ranges", "highest"), [("min-max", 1000), ("percentile", 1)])
def test_a_percentile_leaves_an_outlier_out(ranges, highest, tmp_path):
    data = torch.rand(2, 100_000, 2)
    data[0, 0, 0] = 1000
    model, _ = static(nn.Linear(2, 2), tmp_path, data, f"--pack-option=quantize.ranges={ranges}")
    scale = next(node.input[1] for node in model.graph.node if node.op_type == "QuantizeLinear")
    assert weights(model)[scale] * 255 == pytest.approx(highest, rel=0.02)


def test_an_excluded_layer_stays_float_in_the_runtime_too(network, out):
    quantized(network[1], out, "static-int8", network[2], "--pack-option=quantize.exclude=stem,last")
    assert fused_operators(out).count("QLinearConv") == 2
    assert error_of(out, network[0], torch.randn(3, 3, 12, 12)) < 0.01


def test_each_way_of_giving_the_same_data_gives_the_same_model(tmp_path, out):
    program = saved(Residual(), tmp_path / "m.pt2", torch.ones(1, 3, 12, 12), dynamic=())
    (folder := tmp_path / "folder").mkdir()
    (folder / "._0.npz").write_text("macOS adds such files")
    for number, image in enumerate(IMAGES):
        np.savez_compressed(folder / f"{number}.npz", image=image[None], label=3)
    np.savez(tmp_path / "joined.npz", image=IMAGES.astype(np.float64))
    np.savez(tmp_path / "stacked.npz", np.asfortranarray(IMAGES[:, None]))
    np.savez(tmp_path / "runs.npz", **{f"run{i}_in0": image[None] for i, image in enumerate(IMAGES)})
    loader = torch.utils.data.DataLoader([(image, 3) for image in IMAGES], batch_size=3)
    dicts = ({"image": torch.tensor(image[None])} for image in IMAGES)
    models = set()
    for data in (folder, *sorted(tmp_path.glob("*.npz")), loader, dicts, IMAGES):
        opweave.export(program, f=out, input_names=["image"], quantize="static-int8", calibration=data)
        models.add(out.read_bytes())
    assert len(models) == 1


def test_a_batch_that_the_model_needs_whole_is_not_cut(tmp_path):
    class NeedsSix(nn.Linear):
        def forward(self, x):
            return super().forward(x) + x[5, 0]

    module, data = NeedsSix(16, 4), torch.randn(8, 16)
    np.savez(tmp_path / "data.npz", data.numpy())
    program = saved(module, tmp_path / "m.pt2", data)
    quantized(program, tmp_path / "m.onnx", "static-int8", "--calibration", tmp_path / "data.npz")
    assert error_of(tmp_path / "m.onnx", module, data) < 0.02


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"images": IMAGES}, "it has no array for the input 'x', only images"),
        ({"x": IMAGES.transpose(0, 2, 3, 1)}, "but the data for it is f32[9, 12, 12, 3]"),
        ({"x": IMAGES.astype(np.uint8)}, "but the data for it is u8[9, 3, 12, 12]"),
        ({"x": IMAGES[:0]}, "the input 'x' is empty"),
        ({"x": np.array(["a.png"])}, "the array 'x' holds no numbers"),
        ({"x": IMAGES * np.nan}, "held NaN or infinity"),
        ({}, "it holds no arrays"),
    ],
)
def test_wrong_data_is_named(arrays, said, network, tmp_path, out):
    np.savez(tmp_path / "data.npz", **arrays)
    flags = "--quantize=static-int8", f"--calibration={tmp_path / 'data.npz'}"
    assert said in run("export", network[1], "-o", out, *flags, status=1).stderr
    assert not out.exists()


def test_missing_data_is_named(network, tmp_path, out):
    for data, said in [(out.parent, "holds no .npz file"), (tmp_path / "none.npz", "No such file"), ([], "no batch")]:
        with pytest.raises(opweave.ExportError, match=said):
            opweave.export(network[1], f=out, quantize="static-int8", calibration=data)
    assert "no effect without --quantize" in run("export", network[1], "-o", out, network[2]).stderr
    said = run("export", network[1], "-o", out, "--quantize=static-int8", network[2], "--opset=9", status=1).stderr
    assert "QuantizeLinear needs opset 10" in said
