"""Which nodes the layers become, and the operators that torch.export does not capture by itself."""

import numpy as np
import pytest
import torch

from helpers import built, check, op_types
from yardstick.case import Fn

FUSED = {"RMSNormalization", "RotaryEmbedding", "Attention"}


def exported(name, out, opset, *flags, suite="cases.layers"):
    return op_types(check(built(suite, [name])[name], out, *flags, opset=opset))


@pytest.mark.parametrize("name", ["spelled_out_layers", "spelled_out_layers_float16"])
def test_spelled_out_layers_fuse_only_where_they_mean_the_same(name, out):
    assert not FUSED & set(exported(name, out, 22))
    # With a name each, the tables' length could be 1 and broadcast.
    nodes = exported(name, out, 23, "--shape", "0=batch,2,length,8", "--shape", "2=1,length,4")
    assert nodes.count("RMSNormalization") == 1
    assert nodes.count("RotaryEmbedding") == 1  # the second table's halves differ


def test_attention_is_one_node_unless_it_broadcasts_or_is_denied(out):
    assert exported("attention", out, 23).count("Attention") == 4
    assert "Attention" not in exported("attention", out, 23, "--deny", "Attention")


@pytest.mark.parametrize(
    "denied", ["LayerNormalization", "RMSNormalization", "InstanceNormalization", "BatchNormalization"]
)
def test_a_denied_normalization_becomes_its_formula(denied, out):
    assert denied in exported("norms", out, 23)
    assert denied not in exported("norms", out, 23, "--deny", denied)


def test_attention_takes_heads_before_they_are_repeated(out):
    graph = check(built("cases.layers", ["repeated_heads"])["repeated_heads"], out, opset=23).graph
    keys = [node.input[1] for node in graph.node if node.op_type == "Attention"]
    assert sorted(key == graph.input[1].name for key in keys) == [False, True]


def test_bags_of_equal_length_need_no_offsets(out):
    assert exported("bags_of_rows", out, 18) == ["Gather", "ReduceMax"]


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize(
    ("shape", "arguments"), [((3, 3), ([6, 4, 2], [3, 0, 3], 0, 0, False)), ((9,), ([6, 5, 1], [4, 2, 3], 0, 1, True))]
)
def test_ctc_loss(shape, arguments, opset, out):
    """torch.export cannot trace it, so it is written over a node that has a result of the same type."""
    torch.manual_seed(0)
    inputs = torch.randn(6, 3, 4).log_softmax(2), torch.tensor([1, 1, 2, 3, 2, 1, 2, 3, 3]).view(shape)
    expected = torch.ops.aten.ctc_loss.IntList(*inputs, *arguments)
    program = torch.export.export(Fn(lambda x, _: x.sum((0, 2)) if expected.dim() else x.sum()), inputs)
    *placeholders, node, _ = program.graph.nodes
    node.target, node.args = torch.ops.aten.ctc_loss.IntList, (*placeholders, *arguments)
    saved = out.with_suffix(".pt2")
    torch.export.save(program, saved)
    np.savez(out.with_suffix(".npz"), run0_in0=inputs[0], run0_in1=inputs[1], run0_out0=expected)
    check(saved, out, opset=opset)
