"""Reductions, scans and contractions: NaN, ties, open and empty sizes, huge integers and every float width."""

import torch
from torch import linalg, randn, tensor

from ._flat import case, down_to_empty

NAN, INF = float("nan"), float("inf")


def awkward():
    return tensor([[1, NAN, 3, NAN, 3], [2, 7, 7, -INF, INF], [-INF] * 5, [NAN, 0, -1, -1, INF]])


def huge():
    return tensor([[2**60 + 1, 2**60 + 3, 2**60 + 2, -(2**60) - 1, 5], [0, 2**31, 1, 2**32 - 1, 3]])


def extremes(x):
    return x.max(1), x.min(0), x.amax((0, 1), True), x.min(), x.argmax(), x.argmin(1, True), x.aminmax(dim=-1)


def running(x):
    return x.cumsum(1), x.cumprod(-1), x.cummax(1), x.cummin(0)


def of_nothing(x):
    flags = x > 0
    return x.sum(0), x.mean(0), x.prod(0), x.var(0), x.norm(dim=0), x.logsumexp(0), flags.all(0), flags.any(), x.amax(1)


def spreads(x):
    return x.var(1), torch.std_mean(x, 0, correction=0, keepdim=True), x.var(correction=0.5), x.nanmean(1), x.mean()


def norms(x):
    return [linalg.vector_norm(x, p, 1) for p in (0, 1, 2, 3, -1.5, INF, -INF)]


def contractions(a, b, c):
    return (
        torch.einsum("...ij,...jk->...ik", a, b),
        torch.einsum("bij,bjk,Zk", a, b, c),
        torch.einsum("b i j, b j k -> k b", a, b),
        torch.einsum("bij,bij->j", a, a[:, :1]),
        torch.einsum("...ii->i...", b[:, :2]),
        torch.einsum("bij,zk->kibz", a, c),
        torch.tensordot(a, b, ([0, 2], [0, 1])),
        torch.kron(b, c),
    )


def contraction_inputs(batch, rows):
    return randn(batch, rows, 3), randn(batch, 3, 2), randn(4, 2)


def calculus(y, x):
    return (
        torch.gradient(y, spacing=(x,), dim=(1,), edge_order=2),
        torch.gradient(y, spacing=0.5),
        torch.trapezoid(y, x),
        torch.cumulative_trapezoid(y, dx=3, dim=0),
        y.diff(n=2, prepend=y[:, :1]),
    )


def segments(x, lengths):
    return [torch.segment_reduce(x, how, lengths=lengths, unsafe=True) for how in ("sum", "mean", "max", "min")]


CASES = {
    "extremes_with_nan": lambda: case(extremes, awkward(), randn(2, 40).index_fill(1, tensor([17]), NAN)),
    "extremes_of_huge_integers": lambda: case(extremes, huge()),
    "extremes_of_halves": lambda: case(extremes, awkward().half()),
    "sums_of_huge_integers": lambda: case(lambda x: (x.sum(1), x.prod(0), x.sum(0, dtype=torch.int8)), huge()),
    "running_with_nan": lambda: case(lambda x: (running(x), x.logcumsumexp(1), x.logsumexp(1)), awkward()),
    "running_open": lambda: case(running, randn(2, 5), randn(3, 17), randn(1, 1), randn(2, 0)),
    "running_huge_integers": lambda: case(running, huge()),
    "running_halves": lambda: case(lambda x: x.cumsum(0), torch.ones(3000).half()),
    "of_nothing": lambda: down_to_empty(of_nothing, randn(4, 3), randn(0, 3), randn(1, 3)),
    "spreads_far_from_zero": lambda: case(spreads, randn(3, 4).double() + 1e8, randn(5, 2).double()),
    "spreads_of_halves": lambda: case(spreads, (randn(3, 900) * 90 + 20).half()),
    "norms_with_nan": lambda: case(norms, awkward(), randn(2, 3)),
    "contractions": lambda: case(contractions, contraction_inputs(2, 5), contraction_inputs(2, 7)),
    "contraction_of_huge_integers": lambda: case(lambda x: torch.einsum("ij,kj->ki", x, x.sign()), huge()),
    "contraction_of_narrow_integers": lambda: case(
        lambda x: [torch.einsum("ij->i", x), torch.einsum("ij,ik->j", x, x[:, :1]), torch.einsum("ij,kl->ik", x, x)],
        tensor([[2**30, 2**30, 1], [1, -2, 3]]).int(),
    ),
    "calculus": lambda: case(calculus, (randn(4, 6), torch.arange(6.0) ** 2)),
    "segments": lambda: case(segments, (awkward().T.contiguous(), tensor([2, 0, 3]))),
}
