"""Elementwise operators on what ordinary samples lack: NaN, infinities, signed zeros, huge integers, other dtypes."""

from math import inf, nan

import torch
from torch import randn, tensor
from torch.nn import functional as F

from yardstick.suites.programs import case

EDGES = [nan, inf, -inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, -7.25]
HUGE = [0, 1, -1, 5, -7, 2**31, 2**32 - 1, -(2**31) - 1, 2**53 + 1, -(2**53) - 3, 2**62 + 1, 2**63 - 1]


def pairs(values, dtype):
    """Every value against every other, by broadcasting."""
    row = tensor(values, dtype=dtype)
    return row[:, None].clone(), row


def on_edges(program, dtype=torch.float32):
    return lambda: case(program, tensor(EDGES, dtype=dtype))


def on_pairs(program, values=EDGES, dtype=torch.float32):
    return lambda: case(program, pairs(values, dtype))


def compare(a, b):
    return a == b, a != b, a < b, a <= b, a > b, a >= b, a >= 1, a.maximum(b), a.minimum(b), a.fmax(b), a.fmin(b)


def classify(x):
    tests = x.isnan(), x.isinf(), x.isposinf(), x.isneginf(), x.isfinite(), x.signbit(), x.logical_not(), x.bool()
    return *tests, x.sign(), x.nan_to_num(), x.nan_to_num(1, 2, 3), x.angle()


def rounding(x):
    return x.round(), x.floor(), x.ceil(), x.trunc(), x.frac(), x.round(decimals=1), (x * 10).round(decimals=-1)


def clamps(x):
    constant = x.clamp(-1, 1), x.clamp(min=0), x.clamp(max=0), x.clamp(2, 1), x.clamp(-inf, inf), x.clamp(nan, 1)
    return *constant, x.clamp(x.flip(0), x.roll(3)), x.clamp(x[0], x[7]), x.clamp(x[6], x[7])


def activations(x):
    kinked = F.relu(x), F.relu6(x), F.hardtanh(x), F.leaky_relu(x, 0.3), F.hardsigmoid(x), F.rrelu(x)
    shrunk = F.threshold(x, 0.5, 9), F.hardshrink(x), F.softshrink(x)
    smooth = F.elu(x, 0.7), F.selu(x), F.celu(x, 2), F.celu(x, -2), F.softplus(x, 2, 4), F.logsigmoid(x), x.sigmoid()
    x = x.nan_to_num(nan, 100, -100)
    gated = F.silu(x), F.mish(x), F.hardswish(x), F.gelu(x), F.gelu(x, approximate="tanh")
    return *kinked, *shrunk, *smooth, *gated, F.prelu(x, x[5:6])


def of_two_floats(a, b):
    signs = b.nan_to_num(1, inf, -inf)
    logs = a.logaddexp(b), a.logaddexp2(b), a.xlogy(b), torch.special.xlog1py(a, b)
    close = a.isclose(b), a.isclose(b, rtol=0.5, equal_nan=True)
    return *logs, *close, a.atan2(b), a.hypot(b), 1 / a.copysign(signs), a.pow(b), a.pow(0.5), a.heaviside(b)


def quotients(a, b):
    b = torch.where(b == 0, 3, b) if not b.is_floating_point() else b
    return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a // 2, a % -3, 7 % b


def float_quotients():
    dividends, divisors = (tensor([[1.0], [6.0], [1e10], [-3e30], [1e-30]]), tensor([0.1, -0.3, 7.0, 2e-5]))
    return case(lambda a, b: (a % b / b, a.fmod(b) / b, a % 6.25, a[:2] // b), (dividends, divisors))


def bits(a, b):
    return a & b, a | b, a ^ b, ~a, a & 15, a & 6, a | 1, a.gcd(b), (a // 4 % 11).lcm(b % 7)


def shifts(dtype):
    values, counts = (
        tensor(HUGE).to(dtype)[:, None],
        tensor([-1, 0, 1, 6, 7, 8, 30, 31, 32, 62, 63, 64, 100]).to(dtype),
    )
    return lambda: case(lambda x, n: (x << n, x >> n, x << 3, x >> 1, 1 << n), (values, counts))


def integer_powers():
    bases, exponents = (
        tensor([[0], [1], [-1], [2], [3], [-7], [2**31 + 1]]),
        tensor([-3, -2, 0, 1, 2, 39, 63, 64, 101]),
    )
    return case(lambda a, n: (a**n, a**0, a**2, a**39, 2**n, 3**n, a.square()), (bases, exponents))


def of_integers(a, b):
    return *compare(a, b), a.abs(), -a, a.sign(), a.relu(), a.clamp(1, 100), a.add(b, alpha=3), a * b, 3 - a


def of_bools(a, b):
    return *compare(a, b), a + b, a * b, a.add(b, alpha=False), a & b, a ^ b, torch.where(a, b, ~b), a + 1, a / 2


def float_parts(dtype):
    def program(x, y):
        mantissa, exponent = x.frexp()
        finite = x.nan_to_num(1, 1, 1)
        step = (x.nextafter(y).double() - x.double()).abs().log2()
        return mantissa, exponent, mantissa.ldexp(exponent) == x, step, finite.nextafter(y) > finite

    info = torch.finfo(dtype)
    limits = [info.max, -info.max, info.tiny, info.tiny * 2, -info.tiny / 8, info.tiny * info.eps, 1 - info.eps / 2]
    return on_pairs(program, EDGES + limits, dtype)


def whole_logarithms():
    twos, tens = 2.0 ** torch.arange(-40, 41), 10.0 ** torch.arange(11)
    return case(lambda a, b: (a.log2().floor().long(), a.log2().ceil().long(), b.log10().long()), (twos, tens))


def run_time_numbers(x, y):
    n, v = x.shape[0], y.item()
    by_size = (x / n, x // n, x % n, x**n, x.add(x, alpha=n), x.clamp(max=n), x.long() * n, x.long() & n, x < n)
    return *by_size, x * v, x.masked_fill(x > 0, v), torch.where(x > 0, v, x), x.clamp(min=v), x.lerp(-x, v)


def open_sizes(x, n):
    looped = n**n, n.gcd(n + 4), torch.special.legendre_polynomial_p(x, n), x.abs().igamma(n + 0.5)
    return *looped, n ^ 5, n**0, n.isnan(), F.glu(torch.cat([x, -x], 1)), x.abs().add(2).mvlgamma(3)


def half_with_wide_numbers(x):
    return x * 1e5 * 1e-4, x / 1e5, x + tensor(2.0, dtype=torch.float64), x.long() * 0.5, x.addcmul(x, x, value=3)


def writes_through_aliases(x):
    y = x * 2
    y.to(torch.float32).add_(1)
    y.type_as(x).mul_(3)
    F.dropout(y, 0.5, training=False).sub_(4)
    F.dropout(y, 0.5, training=False, inplace=True).neg_()
    y.to(torch.float32, copy=True).zero_()
    y.double().zero_()
    return y


def in_place_forms(x, n):
    x, n = x.abs() + 1, n.clone()
    x.pow_(2).div_(3, rounding_mode="floor").add_(1).polygamma_(1).lerp_(x * 2, 0.25).clamp_(max=x.mean()).xlogy_(
        3
    ).ldexp_(n)
    n <<= 2
    n ^= 5
    return x, n.remainder_(3).ge_(1)


CASES = {
    "in_place_forms": lambda: case(in_place_forms, (randn(4), torch.arange(4))),
    "compare": on_pairs(compare),
    "classify": on_edges(classify),
    "rounding": on_edges(rounding),
    "clamps": on_edges(clamps),
    "of_two_floats": on_pairs(of_two_floats),
    "of_two_doubles": on_pairs(of_two_floats, dtype=torch.float64),
    "quotients": on_pairs(quotients),
    "quotients_of_doubles": on_pairs(quotients, dtype=torch.float64),
    "quotients_of_huge_integers": on_pairs(quotients, HUGE, torch.int64),
    "quotients_of_bytes": on_pairs(quotients, [0, 1, 7, 200, 255], torch.uint8),
    "large_quotients": float_quotients,
    "huge_integers": on_pairs(of_integers, HUGE, torch.int64),
    "relu_of_huge_integers": lambda: case(torch.relu, tensor(HUGE).repeat_interleave(3)),
    "softplus_of_large_doubles": lambda: case(lambda x: (F.logsigmoid(x), F.mish(x)), tensor([-1e3, 1e3]).double()),
    "small_integers": on_pairs(of_integers, [-128, -5, 0, 3, 127], torch.int8),
    "bools": on_pairs(of_bools, [False, True], torch.bool),
    "bits_of_int64": on_pairs(bits, HUGE, torch.int64),
    "bits_of_int16": on_pairs(bits, [-32767, -6, -1, 0, 9, 32767], torch.int16),
    "bits_of_uint8": on_pairs(bits, [0, 6, 129, 255], torch.uint8),
    "shifts_of_int64": shifts(torch.int64),
    "shifts_of_int32": shifts(torch.int32),
    "shifts_of_uint8": shifts(torch.uint8),
    "integer_powers": integer_powers,
    "whole_logarithms": whole_logarithms,
    "run_time_numbers": lambda: case(run_time_numbers, (randn(3) * 5, tensor(0.25)), (randn(6) * 5, tensor(-2.0))),
    "open_sizes": lambda: case(open_sizes, (randn(2, 3), torch.arange(3)), (randn(4, 5), torch.arange(5))),
    "half_with_wide_numbers": lambda: case(half_with_wide_numbers, torch.rand(6).half() / 2),
    "writes_through_aliases": lambda: case(writes_through_aliases, randn(3)),
}
for label, dtype in {"f16": torch.float16, "f32": torch.float32, "f64": torch.float64}.items():
    CASES[f"activations_{label}"] = on_edges(activations, dtype)
    CASES[f"float_parts_{label}"] = float_parts(dtype)

FIRST_OPSET = {"quotients_of_doubles": 10}
