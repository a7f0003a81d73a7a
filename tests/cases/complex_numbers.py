"""The functions, layers and linear algebra of complex tensors."""

import torch
from torch import linalg, randn

from cases._calls import calls, each, least_squares, one
from cases._flat import case


def functions(x, y, mask):
    yield each("rsqrt exp2 expm1 log2 log10 log1p sigmoid tan sinc sinh cosh tanh", x)
    yield each("asin arcsin acos arccos atan arctan asinh arcsinh acosh arccosh atanh arctanh", x * 2)
    yield each("expm1 log1p asin atanh", x * 1e-5), each("sigmoid tanh", x + 200), each("sigmoid tanh", x - 60)
    yield (
        one("where.ScalarSelf", mask, 2, x),
        one("where.ScalarOther", mask, x, 1j),
        one("masked_fill.Scalar", x, mask, 2),
    )
    yield one("masked_fill.Tensor", x, mask, y[0, 0]), one("lerp.Scalar", x, y, 0.3), one("lerp.Tensor", x, y, x)
    yield each("addcmul addcdiv", x, y, x + 3, value=0.5)


def reductions(x, y, index, places):
    yield one("cumprod", x, -1), one("prod", x), one("prod.dim_int", x, 0, True), one("diff", x, 1, -1, y)
    yield each("var std", x, True), each("var.dim std.dim", x, [0]), each("var.correction std.correction", x, [1])
    yield one("index_add", x, 0, index, y[:2]), one("scatter_add", x, 1, places // 2, y)
    yield one("inner", x, y), one("linalg_cross", x, y, dim=0), one("linalg_vecdot", x, y)


def layers(x, square, v, w, cube, image, volume):
    yield one("linear", x, square, v), one("addmm", v, x, square, beta=2, alpha=3), one("addmv", v, square, w)
    yield one("baddbmm", square, cube, cube, beta=0), one("addr", square, v, w)
    for axes, signal in enumerate((cube, image, volume), 1):
        weight = signal[(slice(1), slice(None)) + (slice(2),) * axes]
        yield one(f"conv{axes}d", signal, weight, v[:1]), one(f"conv{axes}d.padding", signal, weight, None, [1], "same")
        turned = f"conv_transpose{axes}d" + (".input" if axes > 1 else "")
        yield one(turned, signal, weight.transpose(0, 1), w[:1], [2])


def solutions(cube, square, v):
    a = cube + 3 * torch.eye(4)
    yield each("linalg_inv inverse linalg_inv_ex linalg_matrix_exp matrix_exp", a)
    yield each("linalg_det det linalg_slogdet slogdet", a), each("linalg_matrix_power matrix_power", a, -2)
    yield one("_linalg_det", a)[0], one("_linalg_slogdet", a)[:2], one("_linalg_solve_ex", a, cube)[::3]
    yield each("linalg_solve linalg_solve_ex", a, v), linalg.solve(a, square, left=False)
    yield [linalg.solve_triangular(a, cube, upper=flag, left=flag, unitriangular=not flag) for flag in (False, True)]
    positive = a @ a.mH
    factor = linalg.cholesky(positive)
    yield factor, linalg.cholesky_ex(positive, upper=True), torch.cholesky_solve(cube, factor)
    yield torch.cholesky_inverse(factor)


def factorizations(x, square):
    packed, factors = torch.geqrf(square)
    yield packed, factors, linalg.qr(x), linalg.qr(x.T, "complete"), torch.ormqr(packed, factors, x, False, True)
    u, values, vh = linalg.svd(x, full_matrices=False)
    yield values, (u * values) @ vh, linalg.pinv(x), linalg.matrix_norm(x, "nuc"), linalg.cond(square)
    values, vectors = linalg.eigh(square)
    yield values, (vectors * values) @ vectors.mH, least_squares(x.T, square, "gelsd")


def growing(pairs):
    z = torch.view_as_complex(pairs)
    gram = z.mH @ z + torch.eye(3)
    return [torch.view_as_real(y) for y in (z.cumprod(0), z.prod(0), linalg.inv(gram), linalg.det(gram))]


CASES = {
    program.__name__: calls(program, complex_data=True)
    for program in (functions, reductions, layers, solutions, factorizations)
} | {"growing": lambda: case(growing, randn(4, 3, 2), randn(9, 3, 2), randn(1, 3, 2))}
