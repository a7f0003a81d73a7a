"""Which nodes the domain packs give. test_suites.py runs the same cases across opsets, with no pack named."""

from collections import Counter

import onnx
import pytest

from helpers import BUILD, assert_all_pass, built, check, op_types, run

MICROSOFT = ("--pack", "microsoft")
ATTENTION = {"MultiHeadAttention", "GroupQueryAttention"}


def program(suite, name):
    return built(suite, [name])[name]


@pytest.mark.parametrize("name", ["microsoft", "quantized", "torchvision"])
def test_pack_is_clean(name):
    run("packs", "--check", BUILD / f"lib/opweave/{name}.so")


@pytest.mark.parametrize("opset", [13, 18])
def test_detection_head(out, opset):
    nodes = op_types(check(program("cases.detection", "detection_head"), out, opset=opset))
    assert nodes.count("NonMaxSuppression") == 1
    assert nodes.count("RoiAlign") == (opset >= 16)


def test_deformable_convolution_is_one_node(out):
    assert op_types(check(program("cases.detection", "deform_conv2d"), out, opset=19)).count("DeformConv") == 2


def test_roi_pool_is_one_node(out):
    assert op_types(check(program("cases.detection", "roi_pool"), out, opset=9)) == ["MaxRoiPool"]


@pytest.mark.parametrize("opset", [13, 18])
def test_quantized_cnn_keeps_its_int8_weights(out, opset):
    model = check(program("cases.quantized", "quantized_cnn"), out, opset=opset)
    nodes = Counter(op_types(model))
    assert (nodes["QuantizeLinear"], nodes["DequantizeLinear"]) == (3, 5)
    matrices = [tensor.data_type for tensor in model.graph.initializer if len(tensor.dims) > 1]
    assert len(matrices) == 2 and set(matrices) <= {onnx.TensorProto.INT8, onnx.TensorProto.UINT8}


@pytest.mark.parametrize(("opset", "attribute"), [(13, "axis"), (21, "block_size")])
def test_groups_are_nodes(out, opset, attribute):
    model = check(program("cases.quantized", "per_group"), out, opset=opset)
    having = {node.op_type for node in model.graph.node if any(each.name == attribute for each in node.attribute)}
    assert {"QuantizeLinear", "DequantizeLinear"} <= having


def test_microsoft_is_off_until_named(out):
    assert {node.domain for node in check(program("cases.fusions", "activations"), out).graph.node} == {""}


def test_microsoft_kernels_match_pytorch():
    assert_all_pass(built("cases.fusions"), (9, 13, 18, 23), flags=MICROSOFT)


@pytest.mark.parametrize(
    ("name", "opset", "expected"),
    [
        ("activations", 18, {"Gelu", "FastGelu", "BiasGelu", "QuickGelu"}),
        ("residual_norms", 9, {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}),
        ("cross_attention", 18, {"MultiHeadAttention"}),
        ("grouped_attention_with_cache", 18, {"MultiHeadAttention"}),
        ("decoder", 9, {"RotaryEmbedding", *ATTENTION}),
        ("triangles_and_samples", 13, {"GridSample", "Trilu"}),
        ("triangles_and_samples", 16, set()),
    ],
)
def test_microsoft_nodes(out, name, opset, expected):
    model = check(program("cases.fusions", name), out, *MICROSOFT, opset=opset)
    assert {node.op_type for node in model.graph.node if node.domain} == expected


def test_only_causal_masks_get_the_causal_kernel(out):
    model = check(program("cases.fusions", "decoder"), out, *MICROSOFT)
    nodes = Counter(op_types(model))
    assert (nodes["GroupQueryAttention"], nodes["MultiHeadAttention"]) == (1, 3)
    # onnxruntime's CUDA kernel rejects the later input attention_bias.
    assert all(len(node.input) <= 7 for node in model.graph.node if node.op_type == "GroupQueryAttention")


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("name", ["bert", "llama"])
def test_each_attention_layer_is_one_node(out, name, opset):
    nodes = check(program("models", name), out, *MICROSOFT, opset=opset).graph.node
    producer = {output: node for node in nodes for output in node.output}
    layers = [node for node in nodes if node.op_type in ATTENTION]
    assert len(layers) == 2
    assert len({layer.input[-1] for layer in layers}) == 1, "the layers share one mask"

    def readers(node):
        return [other for other in nodes if node.output[0] in other.input]

    if name == "llama":
        return  # Heads that share their keys are rearranged around the node.
    for layer in layers:
        assert {producer[operand].op_type for operand in layer.input[:3]} <= {"MatMul", "Add"}
        [guard] = readers(layer)
        assert [node.op_type for node in (guard, *readers(guard))] == ["Mul", "MatMul"]
