"""The size of what a model computes, and the warnings where a low opset makes it large. benchmark/cost.py times it."""

import math
import re

import onnx
import pytest
import torch
from torch import randint, randn

from comparing import Exported


def spectrum(x):
    return torch.fft.rfft(x).abs()


@pytest.mark.parametrize(
    ("program", "example", "cure"),
    [
        (lambda i: torch.bincount(i, minlength=3), randint(9, (20,)), 16),
        (lambda x: x.index_add(0, x.argsort(), x), randn(20), 16),
        (lambda x: x.scatter_reduce(0, x.argsort(), x, "amax"), randn(20), 18),
        (lambda i: i & 77, randint(99, (20,)), 18),
        (spectrum, randn(20), 17),
        (lambda x: x.view(torch.int32) + 1, randn(20), 26),
    ],
)
def test_a_costly_form_names_its_line_and_its_cure(tmp_path, program, example, cure):
    exported = Exported(tmp_path, program, example, dynamic=[[0]], flags=["--opset", cure - 1])
    assert re.search(rf"costly.* opset {cure} .*\n *--> .*\.py:\d+", exported.said)
    exported.check(example, atol=1e-4)
    assert "is costly" not in exported.export("--opset", cure).said


def test_a_small_static_size_is_not_costly(tmp_path):
    def program(x):
        return spectrum(x), x.index_add(0, x.argsort(), x), x.view(torch.int32) & 77

    assert "is costly" not in Exported(tmp_path, program, randn(20), flags=["--opset", 11]).said


def test_a_product_that_is_only_summed_is_never_held_whole(tmp_path):
    exported = Exported(tmp_path, lambda x: (x[:, :, None] * x[:, None]).sum(-1), randn(2, 5, 4), dynamic=[[1]])
    assert "MatMul" in exported.ops and "Mul" not in exported.ops
    exported.check(randn(2, 50, 4))


@pytest.mark.parametrize("opset", [9, 18])
def test_a_row_of_writes_copies_each_element_a_few_times(tmp_path, opset):
    def running(x):
        y = x.clone()
        for t in range(1, len(x)):
            y[t] += y[t - 1]
        return y

    x = randn(100, 16)
    exported = Exported(tmp_path, running, x, flags=["--opset", opset])
    exported.check(x)
    values = onnx.shape_inference.infer_shapes(exported.model).graph.value_info
    assert sum(math.prod(dim.dim_value for dim in y.type.tensor_type.shape.dim) for y in values) < 10 * x.numel()
