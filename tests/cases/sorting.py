"""Sorting, searching and counting: NaN, ties, open and empty sizes, and integers that no float holds."""

import torch
from torch import randint, randn, tensor

from ._flat import case, down_to_empty

NAN, INF = float("nan"), float("inf")
LARGEST = torch.finfo(torch.float32).max


def awkward():
    return tensor([[LARGEST, INF, NAN, 3, NAN, 3], [2, 7, 7, -INF, INF, -0.0], [NAN] * 6, [-INF, 0, -1, -1, 4, -INF]])


def both_ways(x):
    return x.sort(stable=True), x.sort(stable=True, descending=True), x.argsort(dim=0, stable=True)


def middles(x):
    return x.median(1).values, x.nanmedian(1).values, x.median(), x.nanmedian(), x.kthvalue(2).values


def quantiles(x, q):
    return [f(x, q, 1, interpolation=how) for f in (torch.quantile, torch.nanquantile) for how in ("linear", "nearest")]


def with_gaps():
    return torch.cat([randn(2, 6), tensor([[1, NAN, 5, 2, NAN, 9], [NAN] * 6])])


def searches(sequence, values):
    return (
        torch.searchsorted(sequence, values),
        torch.searchsorted(sequence, values, right=True, out_int32=True),
        torch.bucketize(values, sequence[0]),
        torch.isin(values, sequence),
    )


def search_inputs(length, count):
    values = randint(-2, 12, (2, count)).float()
    values[0, :2] = tensor([NAN, INF])
    return randint(10, (2, length)).float().sort().values, values


def distinct(x):
    options = {"return_inverse": True, "return_counts": True}
    return x.unique(**options), x.unique(dim=0, **options), x.unique_consecutive(**options)


def histograms(x):
    return x.histc(5), x.histc(4, -1, 1)


def runs_along_the_last_axis(x):
    return x.unique_consecutive(True, True, -1), x[0].unique_consecutive(dim=-1)


CASES = {
    "runs_along_the_last_axis": lambda: case(runs_along_the_last_axis, randint(2, (2, 9)), randint(2, (2, 40))),
    "sort_with_nan": lambda: case(both_ways, awkward()),
    "sort_halves": lambda: case(both_ways, tensor([[6e-8, 0, NAN, 1.2e-7, 65504, INF, 6e-8]]).half()),
    "sort_huge_integers": lambda: case(
        both_ways, tensor([[2**60 + 1, -(2**62) - 1, 2**60, -(2**62), 2**31, -1, 2**60]])
    ),
    "sort_flags": lambda: case(both_ways, randn(3, 5) > 0),
    "sort_open": lambda: case(both_ways, randint(4, (3, 40)).double(), randn(2, 1).double()),
    "topk_of_no_rows": lambda: down_to_empty(lambda x: (x.topk(2), x.topk(3, largest=False)), randn(3, 5), randn(0, 5)),
    "middles_with_nan": lambda: case(middles, awkward()),
    "median_of_nothing": lambda: down_to_empty(torch.median, randn(4), randn(7), randn(0)),
    "mode": lambda: case(lambda x: x.mode().values, tensor([[3, 1, 3, 1, 2], [5, 5, 5, 5, 5], [4, 3, 2, 1, 4]])),
    "quantiles_with_nan": lambda: case(quantiles, (with_gaps(), tensor([0, 0.3, 0.5, 1]))),
    "search_short": lambda: case(searches, search_inputs(7, 9)),
    "search_open": lambda: case(searches, search_inputs(100, 70), search_inputs(1, 3), search_inputs(0, 4)),
    "distinct": lambda: case(distinct, randint(2, (9, 3))),
    "distinct_with_nan": lambda: case(lambda x: x.unique(return_counts=True), awkward()),
    "bincount": lambda: case(lambda x: x.bincount(minlength=3), tensor([5, 1, 1]), tensor([0, 0]), randint(1, (0,))),
    "histograms": lambda: case(histograms, randn(30), torch.ones(4)),
}
