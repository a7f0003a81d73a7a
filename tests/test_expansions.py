"""Expansions are right alone and together, where each must avoid the others."""

import functools
import tempfile
from pathlib import Path

import onnx
import pytest

from helpers import built, op_types, outcome

ELEMENTWISE = "compare classify rounding clamps activations_f32 huge_integers bools bits_of_int16"
OPSET = 24
CONFIG = """
rules:
  - {op: "nodes::softsign", node: Softsign, inputs: [x]}
  - {op: "nodes::eye_like", node: EyeLike, inputs: [x], attributes: {k: 1}}
  - {op: "nodes::one_hot", node: OneHot, inputs: [x, 4, [2, 5]], attributes: {axis: 1}}
  - {op: "nodes::log_sum", node: ReduceLogSum, inputs: [x, [1]]}
  - {op: "nodes::log_sum_exp", node: ReduceLogSumExp, inputs: [x, [1]]}
  - {op: "nodes::sum", node: ReduceSum, inputs: [x, [1]]}
  - {op: "nodes::product", node: ReduceProd, inputs: [x, [1]]}
  - {op: "nodes::space_to_depth", node: SpaceToDepth, inputs: [x], attributes: {blocksize: 2}}
  - {op: "nodes::shift", node: BitShift, inputs: [x, count], attributes: {direction: RIGHT}}
"""
# For each group: the suite, its programs, and the operators that are denied. A slash stands before a condition.
GROUPS = {
    "logic": ("elementwise", ELEMENTWISE, "Not And Or Xor"),
    "orderings": ("elementwise", ELEMENTWISE, "Equal LessOrEqual GreaterOrEqual Less IsNaN IsInf"),
    "tests_alone": ("elementwise", ELEMENTWISE, "IsNaN Greater Max Min"),
    "signs": (
        "elementwise",
        ELEMENTWISE,
        "Abs Neg Not Or Reciprocal IsNaN Sign Round Ceil Clip Relu Pow Mod BitwiseAnd BitwiseNot",
    ),
    "activations": (
        "elementwise",
        ELEMENTWISE,
        "Gelu HardSwish HardSigmoid Mish Swish Celu Selu Elu LeakyRelu PRelu Softplus Sigmoid Erf",
    ),
    "foreign": ("_expanded", "foreign", "Softsign EyeLike OneHot ReduceLogSum ReduceLogSumExp SpaceToDepth BitShift"),
    "functions": ("_expanded", "functions", "Acos Asin Atanh Acosh Asinh Atan Cos Tan Cosh Sinh Floor Pow Reciprocal"),
    "choices": ("_expanded", "choices", "Where"),
    "reductions": ("_expanded", "reductions", "ArgMax ArgMin ReduceL1 ReduceL2 ReduceMean ReduceSumSquare"),
    "layers": ("_expanded", "layers", "BatchNormalization RMSNormalization Tile ScatterElements Scatter"),
    "signals": (
        "_expanded",
        "signals",
        "Conv,ConvTranspose,MaxPool,AveragePool/rank=3 Softmax LogSoftmax MatMul,Div/T=i64 "
        "Cast/T1=i64/T2=u8 DFT/T1=f64",
    ),
    "batches": ("_expanded", "recurrent", "GRU,LSTM/X.shape[1]!=1"),
}


@functools.cache
def check_group(group):
    """Returns the rules that were used, by opset."""
    suite, names, denied = GROUPS[group]
    used = set()
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch) / "config.yaml"
        config.write_text(CONFIG)
        flags = ["--config", config, *(word for op in denied.split() for word in ("--deny", op.replace("/", " ")))]
        for name, program in built(f"cases.{suite}", names.split()).items():
            out = Path(scratch) / f"{name}.onnx"
            verdict = outcome(program, out, OPSET, flags)
            assert verdict.kind == "pass", f"{name}: {verdict.detail}"
            assert not set(denied.split()) & set(op_types(onnx.load(out))), name
            used |= verdict.rules
    return {OPSET: used}


@pytest.mark.parametrize("group", GROUPS)
def test_denied_operators_are_expanded(group):
    check_group(group)
