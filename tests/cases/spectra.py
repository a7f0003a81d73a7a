"""Singular vectors, eigenvectors and least squares, in results that the vectors' signs do not reach."""

import torch
from torch import linalg, randn

from cases._calls import least_squares
from cases._flat import case

aten = torch.ops.aten


def rebuilt(a):
    u, values, vh = linalg.svd(a, full_matrices=False)
    return (u * values[..., None, :]) @ vh, values, u.abs()


def full_bases(a):
    u, _, vh = linalg.svd(a)
    left, _, right = torch.svd(a)
    return u @ u.mT + 1, vh.mT @ vh + 1, left @ right.mT, aten._linalg_svd(a)[2].square()


def of_low_rank(a):
    u, values, vh = linalg.svd(a)
    return (u * values[..., None, :]) @ vh + 1, u @ u.mT + 1, vh.mT @ vh + 1


def principal_axes(points):
    covariance = points.mT @ points
    values, vectors = linalg.eigh(covariance)
    upper = aten._linalg_eigh(covariance.triu(), "U")[1]
    return values, vectors * vectors[..., :1, :].sign(), upper.abs()


def nearest_rotations(a):
    """Each form of the determinant's correction that is in common use."""
    u, values, vh = linalg.svd(a)
    turn = (linalg.det(u) * linalg.det(vh)).sign()
    scales = torch.stack([turn * turn, turn * turn, turn], -1)
    written = torch.eye(3).unsqueeze(0).repeat(a.shape[0], 1, 1)
    written[:, -1, -1] *= turn
    flipped = vh.clone()
    flipped[:, 2] *= turn[:, None]
    completed = linalg.cross(u[..., 0], u[..., 1])[..., None] * linalg.cross(vh[:, 0], vh[:, 1])[:, None]
    return (
        u @ torch.diag_embed(scales) @ vh,
        u @ (written @ vh),
        torch.where(turn[:, None, None] < 0, flipped, vh).mT @ u.mT,
        torch.einsum("bik,bk,bkj->bij", u, values, vh),
        completed,
    )


def whitened(points):
    values, vectors = linalg.eigh(points.T @ points)
    order = values.argsort(descending=True)
    leading, last = vectors[:, order][:, :2], vectors.flip(1).unbind(1)[0]
    largest = leading.gather(0, leading.abs().argmax(0, keepdim=True))
    return (
        points @ vectors @ torch.diag(values.rsqrt()) @ vectors.T,
        points @ (leading * largest.sign()),
        torch.outer(last, vectors[:, -1]),
        last / last[0],
        (points @ leading).var(0),
        (points @ vectors).norm(dim=1),
    )


def null_vector(rows):
    """With at least as many rows as columns less one, which the model checks, the last vector is unique."""
    solution = linalg.svd(rows)[2][-1]
    return solution / solution[-1]


def truncated(a):
    u, values, vh = linalg.svd(a)
    return (u[:, :2] * values[:2]) @ vh[:2]


def fits(a, b):
    tall = [least_squares(a, sides, driver) for sides in (b, b[..., 0]) for driver in ("gelsy", "gelsd", "gels")]
    return tall, least_squares(a.mT, b[..., :3, :], "gels")[0], least_squares(a[..., [0, 1, 1]], b, "gelsy")[::2]


CASES = {
    "rebuilt": lambda: case(rebuilt, randn(2, 5, 3), randn(3, 40, 24), randn(1, 6, 2)),
    "full_bases": lambda: case(lambda a: (full_bases(a), full_bases(a.mT)), randn(2, 5, 3), randn(7, 5, 3)),
    "low_rank": lambda: case(of_low_rank, torch.stack([torch.ones(3, 3), torch.zeros(3, 3), torch.eye(3).flip(0)])),
    "principal_axes": lambda: case(principal_axes, randn(2, 9, 4), randn(5, 30, 4)),
    "nearest_rotations": lambda: case(nearest_rotations, randn(4, 3, 3), randn(20, 3, 3)),
    "whitened": lambda: case(whitened, randn(9, 4), randn(30, 4)),
    "null_vector": lambda: case(null_vector, randn(9, 4), randn(30, 4), randn(3, 4)),
    "truncated": lambda: case(truncated, randn(9, 4), decompose=True),
    "least_squares": lambda: case(fits, (randn(2, 7, 3), randn(2, 7, 2))),
    "line_through_points": lambda: case(
        lambda a, b: least_squares(a, b, "gelsy")[0], *[(randn(n, 3), randn(n, 2)) for n in (7, 200, 4)]
    ),
}
