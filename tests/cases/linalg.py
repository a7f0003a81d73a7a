"""Linear algebra on dynamic sizes and batches, and on the matrices that need pivoting, scaling or a rank decision."""

import torch
from torch import linalg, randn, tensor

from yardstick.case import Case, Fn

from ._flat import case, flat


def on_squares(program, *runs):
    """A case whose batch and whose size are dynamic, with both sides of a matrix the same."""
    size = torch.export.Dim("size")
    return Case(Fn(flat(program)), [(run,) for run in runs], (({0: torch.export.Dim("batch"), 1: size, 2: size},),))


def doubles(*shape):
    return randn(*shape, dtype=torch.float64)


def solutions(a):
    lu, pivots = linalg.lu_factor(a)
    return (
        linalg.inv(a),
        linalg.solve(a, a.sin(), left=False),
        linalg.lu_solve(lu, pivots, a.cos(), adjoint=True),
        linalg.det(a),
        linalg.slogdet(a),
        pivots,
    )


def indefinite(a):
    factors, pivots, info = linalg.ldl_factor_ex(a)
    return factors, pivots, info, linalg.ldl_solve(factors, pivots, a.cos())


def spectra(a, largest=None):
    return linalg.svdvals(a)[..., :largest], linalg.pinv(a), linalg.matrix_rank(a), linalg.matrix_norm(a, "nuc")


def failures(a):
    return linalg.lu_factor_ex(a), linalg.cholesky_ex(a).info, linalg.slogdet(a), linalg.det(a), torch.geqrf(a)


def singular():
    return tensor([[[4.0, 2, 2], [2, 1, 1], [0, 0, 0]], [[0.0] * 3] * 3, [[0, 1, 0], [1, 0, 0], [0, 0, -2]]])


def positive(a):
    factor = linalg.cholesky(a @ a.mT + 1, upper=True)
    return factor, torch.cholesky_solve(a, factor, upper=True)


def repeated_values():
    return torch.stack([torch.eye(4), torch.ones(4, 4), torch.zeros(4, 4), torch.eye(4).flip(0)])


CASES = {
    "solutions": lambda: on_squares(
        solutions, doubles(2, 4, 4), doubles(3, 17, 17), doubles(1, 1, 1), doubles(0, 2, 2)
    ),
    "singular": lambda: case(failures, singular()),
    "cholesky": lambda: on_squares(positive, doubles(2, 3, 3), doubles(1, 12, 12)),
    "indefinite": lambda: on_squares(indefinite, doubles(9, 6, 6), doubles(20, 11, 11), doubles(5, 2, 2)),
    "rectangular": lambda: case(lambda a: (linalg.qr(a), linalg.lu(a), linalg.qr(a.mT, "complete")), randn(2, 7, 3)),
    "qr_of_extreme_sizes": lambda: case(linalg.qr, randn(4, 3) * 1e25),
    "spectra": lambda: case(spectra, randn(2, 5, 3), randn(3, 40, 24)),
    "spectra_of_low_rank": lambda: case(lambda a: spectra(a, 2), doubles(6, 2) @ doubles(2, 7) * 1e170),
    "repeated_values": lambda: case(lambda a: (spectra(a), linalg.eigvalsh(a)), repeated_values()),
    "eigenvalues": lambda: on_squares(lambda a: linalg.eigvalsh(a, "U"), randn(2, 3, 3), randn(1, 31, 31)),
    "exponential": lambda: case(linalg.matrix_exp, doubles(4, 3, 3) * tensor([0, 1e-3, 1, 20]).view(4, 1, 1)),
}
