"""Functions that are built from series or identities keep their digits over the whole domain, tails and poles too.

The yardstick's tolerance grows with a result's typical size, so it cannot see an error in a tail.
"""

from math import inf, nan

import mpmath
import pytest
import torch
from torch import special

from sessions import export_and_run, save_function

POSITIVE = torch.cat([torch.logspace(-30, 30, 121, dtype=torch.float64), torch.arange(1, 400) * 0.0731])
REAL = torch.cat([POSITIVE, -POSITIVE, torch.tensor([0.0, -0.0, 1, -1, 2, -2, 3, -3, inf, -inf, nan])])
UNIT = torch.cat([REAL.tanh(), 1 - POSITIVE.clamp(max=3)])
MODERATE = REAL[(REAL.abs() < 200) | ~REAL.isfinite()]
SPARSE = torch.cat([MODERATE[::5], MODERATE[-11:]])
SHAPES = torch.tensor([0, 1e-3, 0.5, 1, 2.5, 10, 100, 3000, 9e4, 2e5, 1e7, inf, nan, -1], dtype=torch.float64)[:, None]
NEAR_SHAPES = torch.cat([SHAPES * 1.01, SHAPES * 0.999, SHAPES, SHAPES + 2, SHAPES.T.expand(len(SHAPES), -1)], 1)
ORDERS = torch.tensor([0.5, 1, 1.001, 1.5, 2, 3, 8, 25], dtype=torch.float64)[:, None]
OFFSETS = torch.tensor([-20.3, -2, -0.75, 0, 0.05, 1, 2.5, 12, 40], dtype=torch.float64)

# Name: (whether the error is relative to at least 1, as around a zero of the function; the function; its arguments)
FUNCTIONS = {
    **{name: (False, getattr(torch, name), REAL) for name in ("log1p", "expm1", "erfc", "atan", "asinh")},
    **{name: (False, getattr(torch, name), MODERATE) for name in ("cos", "tan", "acosh")},
    **{name: (False, getattr(torch, name), MODERATE.clamp(-80, 80)) for name in ("sinh", "cosh", "i0")},
    **{name: (False, getattr(torch, name), UNIT) for name in ("asin", "acos", "atanh", "erfinv")},
    **{name: (False, getattr(special, name), REAL) for name in ("erfcx", "i0e", "i1e", "log_ndtr")},
    **{name: (True, getattr(special, name), MODERATE) for name in ("gammaln", "digamma", "spherical_bessel_j0")},
    "ndtri": (False, special.ndtri, UNIT),
    "i1": (False, special.i1, MODERATE.clamp(-80, 80)),
    "k0": (False, special.modified_bessel_k0, REAL),
    "k1": (False, special.modified_bessel_k1, REAL),
    "scaled_k0": (False, special.scaled_modified_bessel_k0, REAL),
    "scaled_k1": (False, special.scaled_modified_bessel_k1, REAL),
    "polygamma": (False, lambda x: torch.polygamma(3, x), MODERATE),
    **{name: (True, getattr(special, f"bessel_{name}"), SPARSE) for name in ("j0", "j1", "y0", "y1")},
    "airy_ai": (True, special.airy_ai, SPARSE.clamp(min=-20)),
    "erf": (False, torch.erf, REAL[:-1]),  # without NaN, which onnxruntime's own kernel loses
    "zeta": (False, special.zeta, ORDERS, OFFSETS),
}
# PyTorch's float64 results for these have only about five digits, so mpmath gives the finite ones.
EXACT = {
    "j0": mpmath.j0,
    "j1": mpmath.j1,
    "y0": lambda x: mpmath.bessely(0, x),
    "y1": lambda x: mpmath.bessely(1, x),
    "airy_ai": mpmath.airyai,
}
# PyTorch's are short of digits here too, and are the reference.
ROUGH_FUNCTIONS = {
    "trigamma": (False, lambda x: torch.polygamma(1, x), POSITIVE),
    "igamma": (True, torch.igamma, SHAPES, NEAR_SHAPES),
    "igammac": (True, torch.igammac, SHAPES, NEAR_SHAPES),
}


def reference(name, function, arguments):
    values = function(*(x.double() for x in arguments))
    if name in EXACT:
        finite = values.isfinite()
        values[finite] = arguments[0][finite].double().apply_(lambda x: float(EXACT[name](x)))
    return values


@pytest.mark.parametrize(
    ("functions", "dtype", "tolerance"),
    [
        (FUNCTIONS, torch.float64, 1e-12),
        (ROUGH_FUNCTIONS, torch.float64, 2e-6),
        (FUNCTIONS | ROUGH_FUNCTIONS, torch.float32, 2e-5),
    ],
    ids=["float64", "float64-rough", "float32"],
)
def test_accuracy(tmp_path, functions, dtype, tolerance):
    def program(*inputs):
        rest = iter(inputs)
        return [function(*(next(rest) for _ in arguments)) for _, function, *arguments in functions.values()]

    inputs = [argument.to(dtype, copy=True) for _, _, *arguments in functions.values() for argument in arguments]
    expected = [reference(name, f, [x.to(dtype) for x in arguments]) for name, (_, f, *arguments) in functions.items()]
    saved = save_function(tmp_path, program, *inputs)
    for opset in (9, 26):
        results, _ = export_and_run(saved, opset, *inputs)
        wrong = {}
        for (name, (absolute, *_)), got, exact in zip(functions.items(), results, expected, strict=True):
            want = exact.to(dtype)
            floor = tolerance if absolute else torch.finfo(dtype).tiny * 100
            off = ~got.isclose(want, rtol=tolerance, atol=floor, equal_nan=True)
            if off.any():
                wrong[name] = (off.nonzero()[:3].tolist(), got[off][:3].tolist(), want[off][:3].tolist())
        assert not wrong, f"opset {opset}"
