"""Models that torchao has quantized, or prepared for that, and its operators."""

import importlib

import onnx
import pytest
import torch
from torch import int4, int8, int32, nn, randint, randn, uint8

import opweave
from helpers import operators, run
from quantized_models import INTEGERS, Layer, assert_matches, dequantized_weights, export, nodes_in, weight_dtypes

ao = pytest.importorskip("torchao.quantization")
qat = importlib.import_module("torchao.quantization.qat")
pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("seeded")]

OPS = torch.ops.torchao
ASYMMETRIC = ao.MappingType.ASYMMETRIC
WEIGHT = 48 * 64


def quantized(*configs):
    model = nn.Sequential(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 48, bias=False)).eval()
    for config in configs:
        ao.quantize_(model, config)
    return model


def check(model, out, how="live", **options):
    """Also for a single token, at which torchao's Python code takes other branches."""
    other = randn(5, 7, 64)
    report = export(model, randn(2, 3, 64), other, out, how, **options)
    assert not report.conditions
    for x in (other, randn(1, 1, 64)):
        assert_matches(out, model, x)


def dynamic_int4():
    return ao.Int8DynamicActivationIntxWeightConfig(int4, ao.PerGroup(16))


DEQUANTIZED = {
    "int8": lambda: [ao.Int8WeightOnlyConfig()],
    "int8 in groups": lambda: [ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(16))],
    "int4 with zero points": lambda: [ao.IntxWeightOnlyConfig(int4, ao.PerGroup(16), ASYMMETRIC)],
    "int4 with int8 activations": lambda: [dynamic_int4()],
    "prepared for training": lambda: [qat.QATConfig(dynamic_int4(), step="prepare")],
    "converted after training": lambda: [qat.QATConfig(dynamic_int4(), step=step) for step in ("prepare", "convert")],
}
MULTIPLIED = {
    "dynamic": ao.Int8DynamicActivationInt8WeightConfig,
    "asymmetric": lambda: ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ASYMMETRIC),
    "one scale": lambda: ao.Int8DynamicActivationInt8WeightConfig(granularity=ao.PerTensor()),
    "static": lambda: ao.Int8StaticActivationInt8WeightConfig(
        act_quant_scale=torch.full((1, 1, 1), 0.03), granularity=ao.PerTensor()
    ),
}


@pytest.mark.parametrize("name", DEQUANTIZED)
def test_weights_are_dequantized_in_the_model(out, name):
    check(quantized(*DEQUANTIZED[name]()), out)
    assert dequantized_weights(out) == 2 and weight_dtypes(out, WEIGHT) <= INTEGERS


@pytest.mark.parametrize("name", MULTIPLIED)
def test_int8_activations_are_multiplied_as_integers(out, name):
    check(quantized(MULTIPLIED[name]()), out)
    assert nodes_in(out).count("MatMulInteger") == 2 and weight_dtypes(out, WEIGHT) <= INTEGERS


@pytest.mark.parametrize("opset", [9, 21])
def test_a_saved_program_has_the_parts_of_its_weights(out, opset):
    check(quantized(dynamic_int4()), out, "saved", opset_version=opset)
    assert "0.weight.qdata" in {each.name for each in onnx.load(out).graph.initializer}
    assert weight_dtypes(out, WEIGHT) <= INTEGERS


def test_a_saved_program_is_verified(tmp_path, out):
    torch.export.save(torch.export.export(quantized(dynamic_int4()), (randn(2, 64),)), tmp_path / "saved.pt2")
    assert "PyTorch" in run("export", tmp_path / "saved.pt2", "-o", out, "--verify").stderr


def test_a_weight_that_an_operator_takes_whole(out):
    model = nn.Sequential(nn.Embedding(48, 64), nn.Linear(64, 48)).eval()
    ao.quantize_(model, ao.Int8WeightOnlyConfig(), lambda module, _: hasattr(module, "weight"))
    example, other = randint(48, (2, 3)), randint(48, (4, 5))
    with pytest.raises(opweave.ExportError, match=r"'0\.weight' is a tensor subclass.*run_decompositions\(\{\}\)"):
        export(model, example, other, out, "saved")
    for how in ("live", "decomposed"):
        export(model, example, other, out, how)
        assert_matches(out, model, other)
        assert dequantized_weights(out) == 2


def test_the_drop_in_takes_subclasses(out):
    model, other = quantized(ao.Int8WeightOnlyConfig()), randn(5, 64)
    opweave.onnx.export(model, (randn(2, 64),), out, input_names=["x"], dynamic_axes={"x": [0]})
    assert_matches(out, model, other)


def test_float8_weights(out):
    model = quantized(ao.Float8WeightOnlyConfig())
    with pytest.raises(opweave.ExportError, match="opset 21"):
        check(model, out)
    check(model, out, opset_version=21)
    assert nodes_in(out).count("DequantizeLinear") == 2 and weight_dtypes(out, WEIGHT) == {
        onnx.TensorProto.FLOAT8E4M3FN
    }
    check(
        quantized(qat.QATConfig(ao.Float8DynamicActivationFloat8WeightConfig(), step="prepare")), out, opset_version=21
    )


def test_pt2e(out):
    flow = importlib.import_module("torchao.quantization.pt2e.quantize_pt2e")
    x86 = importlib.import_module("torchao.quantization.pt2e.quantizer.x86_inductor_quantizer")
    example, other = randn(2, 4, 8, 8), randn(3, 4, 8, 8)
    net = nn.Sequential(nn.Conv2d(4, 8, 3, bias=False), nn.ReLU(), nn.Conv2d(8, 8, 3, bias=False)).eval()
    graph = torch.export.export(net, (example,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]).module()
    quantizer = x86.X86InductorQuantizer().set_global(x86.get_default_x86_inductor_quantization_config())
    prepared = flow.prepare_pt2e(graph, quantizer)
    prepared(example)
    model = flow.convert_pt2e(prepared)
    export(model, example, other, out, profile="onnx")
    assert_matches(out, model, other, ["unoptimized", "x64quantprecision"])
    assert dequantized_weights(out) == 2


def round_trip(x, block, mapping, dtype, *bounds, **options):
    scale, zero_point = OPS.choose_qparams_affine(x, mapping, block, dtype, *bounds, **options)
    q = OPS.quantize_affine(x, block, scale, zero_point, dtype, *bounds)
    real = OPS.dequantize_affine(q, block, scale, zero_point, dtype, *bounds, output_dtype=x.dtype)
    return scale.float(), zero_point.float(), q, real.float()


@pytest.mark.parametrize(("opset", "dtype"), [(9, torch.float32), (18, torch.float32), (18, torch.bfloat16)])
def test_parameters_that_are_chosen_at_run_time(out, opset, dtype):
    def program(x):
        x = x.to(dtype)
        return (
            round_trip(x, [1, 1, 8], "SYMMETRIC", int8, keepdim=True),
            round_trip(x, [1, 3, 4], "ASYMMETRIC", uint8, 0, 15),
            round_trip(x, list(x.shape), "SYMMETRIC_NO_CLIPPING_ERR", int32, -8, 7, eps=1e-3),
            round_trip(x, [x.shape[0], 1, 8], "SYMMETRIC", uint8, scale_dtype=torch.float32, zero_point_dtype=int32),
        )

    other = randn(5, 6, 8)
    other[0] = 0
    export(Layer(program), randn(2, 6, 8), other, out, "saved", opset_version=opset)
    assert_matches(out, program, other)


@pytest.mark.parametrize("opset", [10, 13, 21])
def test_fixed_parameters_for_any_block(out, opset):
    blocks = [4, 6, 8], [4, 1, 8], [1, 1, 4], [1, 2, 1], [2, 3, 4]
    grids = [OPS.choose_qparams_affine(randn(4, 6, 8), "ASYMMETRIC", block, int8) for block in blocks]

    def program(x):
        for block, (scale, zero_point) in zip(blocks, grids, strict=True):
            yield (q := OPS.quantize_affine(x, block, scale, zero_point, int8, -100, 100))
            yield OPS.dequantize_affine(q, block, scale, zero_point, int8)
            yield OPS.dequantize_affine(q, block, scale, zero_point + 0.25, int8)

    model, x = Layer(lambda x: list(program(x))), randn(4, 6, 8)
    export(model, x, x, out, "saved", opset_version=opset)
    assert_matches(out, model, randn(4, 6, 8))
    assert nodes_in(out).count("DequantizeLinear") == {10: 1, 13: 3, 21: 4}[opset]


def test_float8_operators(out):
    def program(x):
        for block, dtype in ([1, 8], torch.float8_e4m3fn), ([1, 4], torch.float8_e5m2):
            scale = OPS.choose_scale_float8(x, block, dtype, hp_value_ub=2.0)
            q = OPS.quantize_affine_float8_non_decomposed(x, scale, dtype)
            yield scale, OPS.dequantize_affine_float8_non_decomposed(q, scale)

    model, other = Layer(lambda x: list(program(x))), randn(5, 8)
    export(model, randn(2, 8), other, out, "saved", opset_version=21)
    assert_matches(out, model, other)


def test_declared_schemas_are_torchaos():
    ours = [op for op in operators(26) if op["name"].startswith("torchao::")]
    assert len(ours) == 6
    for op in ours:
        theirs = str(getattr(OPS, op["name"].removeprefix("torchao::")).default._schema)
        # A schema of ours has no notation for a float8 dtype.
        assert op["schema"] == theirs.replace("ScalarType float8_dtype=24", "ScalarType? float8_dtype=None")
