"""The expansions of elementwise operators are right alone and together, where each must avoid the others."""

import pytest

from helpers import built, check, op_types

PROGRAMS = ["compare", "classify", "rounding", "clamps", "activations_f32", "huge_integers", "bools", "bits_of_int16"]
DENIED = {
    "logic": "Not And Or Xor",
    "orderings": "Equal LessOrEqual GreaterOrEqual Less IsNaN IsInf",
    "tests_alone": "IsNaN Greater Max Min",
    "signs": "Abs Neg Not Or Reciprocal IsNaN Sign Round Ceil Clip Relu Pow Mod BitwiseAnd BitwiseNot",
    "activations": "Gelu HardSwish HardSigmoid Mish Swish Celu Selu Elu LeakyRelu PRelu Softplus Sigmoid Erf",
}


@pytest.mark.parametrize("group", DENIED)
def test_denied_operators_are_expanded(group, out):
    denied = DENIED[group].split()
    flags = [word for op in denied for word in ("--deny", op)]
    for name, program in built("cases.elementwise", PROGRAMS).items():
        assert not set(denied) & set(op_types(check(program, out, *flags, opset=24))), name
