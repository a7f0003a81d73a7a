"""Writes opset9/formulas/series.hpp: Chebyshev series for the special functions that ONNX lacks.

Each function is reduced to a factor that is smooth on a finite interval, which is interpolated at Chebyshev nodes in
high precision. Run `python scripts/fit_series.py` after changing one; it needs mpmath and clang-format.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

NODES = 80
TOLERANCE = 2.0**-56
HEADER = Path(__file__).resolve().parent.parent / "opset9" / "formulas" / "series.hpp"


class Fit(NamedTuple):
    name: str
    meaning: str
    low: float
    high: float
    function: Callable[[mp.mpf], mp.mpf]


def erfcx(u: mp.mpf) -> mp.mpf:
    x = 4 / u - 4
    return mp.erfc(x) * mp.exp(x * x) / u


def erfinv(v: mp.mpf) -> mp.mpf:
    w = mp.exp(v) - 3
    y = mp.sqrt(-mp.expm1(-w))
    log_tail = -w - mp.log(1 + y)  # log(1 - y), without the cancellation
    x = mp.findroot(lambda x: mp.log(mp.erfc(x)) - log_tail, mp.sqrt(w))
    return x / y / mp.exp(v / 2)


def bessel_i(order: int, u: mp.mpf) -> mp.mpf:
    x = 8 / u - 8
    return mp.besseli(order, x) * mp.exp(-x) / mp.sqrt(u) / (1 - u) ** order


def bessel_k_near(order: int, square: mp.mpf) -> mp.mpf:
    x = mp.sqrt(square)
    return (mp.besselk(order, x) + (-1) ** order * mp.log(x / 2) * mp.besseli(order, x)) * x**order


def bessel_k_far(order: int, u: mp.mpf) -> mp.mpf:
    return mp.besselk(order, 1 / u) * mp.exp(1 / u) / mp.sqrt(u)


def bessel_j_near(order: int, square: mp.mpf) -> mp.mpf:
    x = mp.sqrt(square)
    return mp.besselj(order, x) / x**order


def bessel_y_near(order: int, square: mp.mpf) -> mp.mpf:
    x = mp.sqrt(square)
    return (mp.bessely(order, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)) / x**order


def wave(part: str, cosine: mp.mpf, sine: mp.mpf, angle: mp.mpf, lag: mp.mpf) -> mp.mpf:
    """Writes the pair as modulus * (cos, sin)(angle - lag + phase / angle), and returns the part that is asked for."""
    slow = mp.mpc(cosine, sine) * mp.expj(lag - angle)
    return abs(slow) if part == "modulus" else mp.arg(slow) * angle


def bessel_far(part: str, order: int, u: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(u)
    return wave(
        part, mp.besselj(order, x) * mp.sqrt(x), mp.bessely(order, x) * mp.sqrt(x), x, (2 * order + 1) * mp.pi / 4
    )


def airy_right(u: mp.mpf) -> mp.mpf:
    x = mp.cbrt(1.5 / u) ** 2
    return mp.airyai(x) * mp.exp(1 / u) * mp.root(x, 4)


def airy_left(part: str, u: mp.mpf) -> mp.mpf:
    z = 1 / mp.sqrt(u)
    x = mp.cbrt(1.5 * z) ** 2
    return wave(part, mp.airyai(-x) * mp.root(x, 4), -mp.airybi(-x) * mp.root(x, 4), z, mp.pi / 4)


def bessel_fits(n: int) -> list[Fit]:
    wave_form = f"of 1 / x^2, where (J{n}, Y{n})(x) sqrt(x) = modulus (cos, sin)(x - {2 * n + 1} pi / 4 + phase / x)"
    return [
        Fit(f"i{n}", f"I{n}(x) exp(-x) / (sqrt(u) (1 - u)^{n}), of u = 8 / (x + 8)", 0, 1, partial(bessel_i, n)),
        Fit(f"k{n}_near", f"x^{n} (K{n}(x) {'+-'[n]} log(x / 2) I{n}(x)), of x^2", 0, 4, partial(bessel_k_near, n)),
        Fit(f"k{n}_far", f"K{n}(x) exp(x) sqrt(x), of 1 / x", 0, 0.5, partial(bessel_k_far, n)),
        Fit(f"j{n}_near", f"J{n}(x) / x^{n}, of x^2", 0, 25, partial(bessel_j_near, n)),
        Fit(
            f"y{n}_near",
            f"(Y{n}(x) - 2 (log(x) J{n}(x) - {n} / x) / pi) / x^{n}, of x^2",
            0,
            25,
            partial(bessel_y_near, n),
        ),
        Fit(f"modulus{n}", f"The modulus, {wave_form}", 0, 0.04, partial(bessel_far, "modulus", n)),
        Fit(f"phase{n}", "That phase", 0, 0.04, partial(bessel_far, "phase", n)),
    ]


def fits() -> list[Fit]:
    airy_form = "where Ai(-x) x^(1/4) = modulus cos(z - pi / 4 + phase / z)"
    return [
        Fit("erfcx", "erfc(x) exp(x^2) / u, of u = 4 / (x + 4)", 0, 1, erfcx),
        Fit(
            "erfinv", "erfinv(y) / (y sqrt(s)), of log(s), where s = 3 - log(1 - y^2)", float(mp.log(3)), 6.625, erfinv
        ),
        *bessel_fits(0),
        *bessel_fits(1),
        Fit("airy_near", "Ai(x), of x", -4, 2, mp.airyai),
        Fit("airy_right", "Ai(x) exp(z) x^(1/4), of 1 / z, where z = 2 x^(3/2) / 3", 0, 0.54, airy_right),
        Fit("airy_modulus", f"The modulus, of 1 / z^2, {airy_form}", 0, 0.036, partial(airy_left, "modulus")),
        Fit("airy_phase", "That phase", 0, 0.036, partial(airy_left, "phase")),
    ]


def coefficients(fit: Fit) -> list[float]:
    angles = [mp.pi * (j + 0.5) / NODES for j in range(NODES)]
    values = [fit.function(fit.low + (mp.mpf(fit.high) - fit.low) * (mp.cos(angle) + 1) / 2) for angle in angles]
    terms = [mp.fdot(values, [mp.cos(k * angle) for angle in angles]) * (2 if k else 1) / NODES for k in range(NODES)]
    floor = TOLERANCE * max(abs(term) for term in terms)
    count = 1 + max(k for k, term in enumerate(terms) if abs(term) > floor)
    if count > NODES - 4:
        raise ValueError(f"{fit.name} does not converge in {NODES} terms")
    return [float(term) for term in terms[:count]]


def declaration(fit: Fit) -> str:
    terms = ", ".join(map(repr, coefficients(fit)))
    return (
        f"/// {fit.meaning}.\ninline constexpr std::array {fit.name}_terms{{{terms}}};\n"
        f"inline constexpr Series {fit.name}{{{fit.low!r}, {fit.high!r}, {fit.name}_terms}};\n"
    )


def main() -> None:
    mp.mp.dps = 40
    tables = "\n".join(declaration(fit) for fit in fits())
    HEADER.write_text(
        "// Written by scripts/fit_series.py. Do not edit.\n#pragma once\n\n#include <array>\n\n"
        '#include "chebyshev.hpp"\n\n'
        "// NOLINTBEGIN(modernize-use-std-numbers): a coefficient may lie near a constant by chance\n"
        f"namespace opweave::common::series {{\n\n{tables}\n}}  // namespace opweave::common::series\n"
        "// NOLINTEND(modernize-use-std-numbers)\n"
    )
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
