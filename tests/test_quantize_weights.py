"""--quantize int4, int8 and dynamic-int8."""

import numpy as np
import onnx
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

pytestmark = pytest.mark.usefixtures("seeded")
MICROSOFT = "--pack=microsoft"
# Each with the operator that shows its form, and what rounding to that many bits may cost.
FORMS = {
    "int4 packed": (["int4", MICROSOFT], "MatMulNBits", 0.12),
    "int4 packed at opset 11": (["int4", MICROSOFT, "--opset=11"], "MatMulNBits", 0.12),
    "int4 in blocks of 128": (["int4", MICROSOFT, "--pack-option=quantize.block_size=128"], "MatMulNBits", 0.13),
    "int4 standard": (["int4", "--opset=21"], "DequantizeLinear", 0.12),
    "int8 packed": (["int8", MICROSOFT], "GatherBlockQuantized", 0.02),
    "int8 standard": (["int8", "--opset=23"], "DequantizeLinear", 0.02),
    "int8 by channel": (["int8", "--opset=13"], "DequantizeLinear", 0.02),
    "int8 with the kernel denied": (["int8", MICROSOFT, "--deny=com.microsoft::MatMulNBits"], "DequantizeLinear", 0.02),
    "dynamic": (["dynamic-int8"], "MatMulInteger", 0.03),
    "dynamic at opset 11": (["dynamic-int8", "--opset=11"], "MatMulInteger", 0.03),
}


@pytest.fixture(scope="module", params=["tied", "untied"])
def language_model(request, tmp_path_factory):
    torch.manual_seed(0)
    module = LanguageModel(tied=request.param == "tied")
    return module, saved(module, tmp_path_factory.mktemp("lm") / "m.pt2", torch.ones(2, 5).long(), dynamic=(0, 1))


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    """Large enough for the writer's threads, which then cut through its rows."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(2999, 3001))
    module[0].weight.data.normal_()
    return module, saved(module, tmp_path_factory.mktemp("linear") / "m.pt2", torch.ones(2, 2999))


@pytest.mark.parametrize("form", FORMS)
def test_a_language_model_keeps_its_results_at_other_sizes(form, language_model, out):
    (module, program), (flags, operator, allowed) = language_model, FORMS[form]
    model, report = quantized(program, out, *flags)
    assert operator in op_types(model)
    for shape in [(1, 1), (3, 17), (0, 4)]:
        assert error_of(out, module, torch.randint(301, shape)) < allowed
    stored = [name for name, array in weights(model).items() if array.size > 5000]
    assert len(stored) == len(metrics(report, "weight error")) == len([*module.parameters()]) - 1
    assert metrics(report, "weight bytes after")[""] < 0.4 * metrics(report, "weight bytes before")[""]


def test_int4_keeps_the_output_layer_at_8_bits(language_model, out):
    bits = metrics(quantized(language_model[1], out, "int4", MICROSOFT)[1], "weight bits")
    assert {name for name, count in bits.items() if count == 4} == {"up.weight", "down.weight"}


def test_the_search_beats_plain_rounding_and_the_reported_error_is_true(linear, out):
    model, report = quantized(linear[1], out, "int4", MICROSOFT)
    exact, stored = linear[0][0].weight.detach().double().numpy(), weights(model)
    levels = np.stack([stored["0.weight"] & 15, stored["0.weight"] >> 4], -1).reshape(3001, 94, 32) - 8.0
    rounded = (levels * stored["0.weight_scale"][..., None]).reshape(3001, -1)
    assert not rounded[:, 2999:].any()
    error = np.linalg.norm(rounded[:, :2999] - exact) / np.linalg.norm(exact)
    assert metrics(report, "weight error") == {"0.weight": pytest.approx(error, rel=1e-4)}

    blocks = exact[:, :2976].reshape(-1, 32)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1) / -8
    plain = np.linalg.norm(np.clip(np.round(blocks / scales), -8, 7) * scales - blocks) / np.linalg.norm(blocks)
    assert error < 0.97 * plain

    standard = weights(quantized(linear[1], out, "int4", "--opset=21", "--external-data")[0])
    assert np.array_equal(standard["0.weight"].astype(int).T, levels.reshape(3001, -1)[:, :2999])
    assert np.array_equal(standard["0.weight_scale"].T, stored["0.weight_scale"])


def test_the_same_input_gives_the_same_bytes(linear, out):
    first = quantized(linear[1], out, "int4", MICROSOFT)[1], out.read_bytes()
    assert (quantized(linear[1], out, "int4", MICROSOFT)[1], out.read_bytes()) == first


def test_dynamic_weights_cannot_overflow_a_kernel_without_vnni(linear, out):
    levels = weights(quantized(linear[1], out, "dynamic-int8")[0])["0.weight"].astype(int)
    assert 126 <= np.abs(levels[1:] + levels[:-1]).max() <= 128
    assert fused_operators(out) == ["DynamicQuantizeMatMul"]
    for option in (None, *SESSION_OPTIONS):
        assert error_of(out, linear[0], torch.randn(3, 2999), option=option) < 0.02


class Unusual(nn.Module):
    """Gemm's factors, a weight that is stored the other way round, experts, a branch, a vector, and a row of zeros."""

    def __init__(self):
        super().__init__()
        self.other_way, self.bias = nn.Parameter(torch.randn(40, 48) / 6), nn.Parameter(torch.randn(48))
        self.experts, self.stacked = nn.Parameter(torch.randn(4, 48, 33) / 7), nn.Parameter(torch.randn(2, 33, 20) / 6)
        self.left, self.right = nn.Linear(20, 20), nn.Linear(20, 20)
        self.other_way.data[:, 3] = 0

    def forward(self, x):
        x = torch.addmm(self.bias, x, self.other_way, alpha=0.5, beta=2)
        x = (x[:, None] @ self.experts[torch.arange(x.shape[0]) % 4])[:, 0]
        x = (x @ self.stacked).sum(0)
        return torch.cond(x.shape[0] > 2, self.left, self.right, (x,)) + self.left(x[0])


@pytest.mark.parametrize("form", ["int4 packed", "int4 standard", "int8 packed", "int8 by channel", "dynamic"])
def test_unusual_layers(form, tmp_path, out):
    module, (flags, _, allowed) = Unusual(), FORMS[form]
    _, report = quantized(saved(module, tmp_path / "m.pt2", torch.ones(3, 40)), out, *flags)
    assert len(metrics(report, "weight error")) == (4 if form == "dynamic" else 5)
    for rows in (2, 7):
        assert error_of(out, module, torch.randn(rows, 40)) < 1.5 * allowed


def test_a_buffer_that_is_looked_up_stays_exact(tmp_path, out):
    class Rotary(nn.Linear):
        def forward(self, x):
            return super().forward(x) * self.angles[x.argmax(1)]

    module = Rotary(32, 32)
    module.register_buffer("angles", torch.randn(32, 32))
    model, _ = quantized(saved(module, tmp_path / "m.pt2", torch.ones(2, 32)), out, "int8")
    assert np.array_equal(weights(model)["angles"], module.angles)


def test_a_large_table_gets_4_bits(tmp_path, out):
    module = nn.Embedding(12000, 90)
    model, _ = quantized(saved(module, tmp_path / "m.pt2", torch.ones(3).long()), out, "int4", MICROSOFT)
    assert weights(model)["weight"].shape == (12000, 48)
    assert error_of(out, module, torch.tensor([0, 11999, 5, 5])) < 0.1


def test_convolutions_get_8_bits(tmp_path, out):
    module = Residual()
    model, _ = quantized(saved(module, tmp_path / "m.pt2", torch.ones(2, 3, 8, 8)), out, "int8")
    assert weights(model)["last.weight"].dtype == np.int8
    assert error_of(out, module, torch.randn(3, 3, 8, 8)) < 0.02


@pytest.mark.parametrize("form", ["int4 packed", "int8 standard", "dynamic"])
@pytest.mark.parametrize("way", ["--float16", "saved in float16"])
def test_16_bit_floats(form, way, tmp_path, out):
    module, (flags, operator, allowed) = LanguageModel(), FORMS[form]
    program = saved(module if way == "--float16" else module.half(), tmp_path / "m.pt2", torch.ones(2, 5).long())
    model, _ = quantized(program, out, *flags, *[way] * (way == "--float16"))
    assert operator in op_types(model)
    assert model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert error_of(out, module.float(), torch.randint(301, (3, 5))) < allowed


def test_excluded_layers_stay_float(language_model, out):
    model, _ = quantized(language_model[1], out, "int8", "--pack-option=quantize.exclude=u*, head")
    floats = {name for name, array in weights(model).items() if array.dtype == np.float32 and array.size > 5000}
    assert len(floats) == 2 and "up.weight" in floats
    assert weights(model)["down.weight"].dtype == np.int8


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["int3"], 2, "'int3' is none of the modes int4, int8, dynamic-int8, static-int8"),
        (["static-int8"], 2, "needs real inputs"),
        (["int8", "--disable=quantize"], 2, "switched off"),
        (["int4"], 1, "needs opset 21. Choose another opset or profile or, for onnxruntime, add --pack microsoft"),
        (["int8", "--opset=12"], 1, "needs opset 13"),
        (["int8", "--pack-option=quantize.block_size=64"], 1, "needs opset 21"),
        (["dynamic-int8", "--opset=10"], 1, "DynamicQuantizeLinear needs opset 11"),
        (["dynamic-int8", "--profile=tensorrt"], 1, "tensorrt has"),
        (["int4", MICROSOFT, "--pack-option=quantize.block_size=48"], 1, "must be 16, 32, 64, 128 or 256"),
        (["int8", "--pack-option=quantize.exclude=haed"], 1, "names 'haed', and the model has no such"),
        (["int8", "--pack-option=quantize.exclude=*"], 1, "has no layer that int8 can quantize"),
    ],
)
def test_what_cannot_be_done_is_refused(flags, status, said, linear, out):
    assert said in run("export", linear[1], "-o", out, "--quantize", *flags, status=status).stderr
    assert not out.exists()


def test_the_lowest_opset_is_one_that_holds_the_mode(language_model, out):
    assert quantized(language_model[1], out, "int4", "--opset=lowest")[1]["opset"] == 21


@pytest.mark.parametrize("number", [float("nan"), -float("inf")])
@pytest.mark.parametrize("form", ["int4 packed", "dynamic"])
def test_a_weight_that_is_not_finite_is_named(form, number, tmp_path, out):
    module = LanguageModel()
    module.down.weight.data[5, 149] = number
    out.write_text("older")
    program = saved(module, tmp_path / "m.pt2", torch.ones(2, 5).long())
    said = run("export", program, "-o", out, "--quantize", *FORMS[form][0], status=1).stderr
    assert "the weight 'down.weight' holds NaN or infinity" in said
    assert [file.read_text() for file in out.parent.iterdir()] == ["older"]


def test_a_damaged_weight_is_reported_as_such(linear, tmp_path, out):
    data = bytearray(linear[1].read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "m.pt2").write_bytes(data)
    said = run("export", tmp_path / "m.pt2", "-o", out, "--quantize=int8", status=1).stderr
    assert "OW005" in said and "checksum" in said


def test_python_measures_the_loss_and_verifies(out):
    module, batches = LanguageModel().eval(), [torch.randint(301, (2, 5)) for _ in range(3)]
    options = {"quantize": "int4", "packs": ["microsoft"], "reports": [out.with_suffix(".html")]}
    report = opweave.export(module, (batches[0],), out, calibration=iter(batches), verify=True, **options)
    figures = {(each.name, each.subject): each.value for each in report.metrics}
    assert figures["output error", "output"] == pytest.approx(
        np.mean([error_of(out, module, x) for x in batches]), rel=0.1
    )
    assert figures["layer error", "up"] > 3 * figures["layer error", "head"] > 0
    assert "<h3>layer error</h3>" in out.with_suffix(".html").read_text()
    assert report.comparisons[0].cosine > 0.99
    with pytest.raises(opweave.ExportError, match="below 0.99999"):
        opweave.export(module, (batches[0],), out, verify=True, verify_cosine=0.99999, **options)
