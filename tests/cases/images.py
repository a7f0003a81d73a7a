"""Pooling, resizing and sampling: each case runs at sizes on both sides of a rounding."""

import torch
from torch import randn
from torch.nn import functional as F

from yardstick.suites.programs import case

SIZES = [(2, 2, 9, 12), (3, 2, 10, 7), (2, 2, 14, 8)]


def at_open_sizes(program, dtype=torch.float32):
    return lambda: case(program, *(randn(size).to(dtype) for size in SIZES))


def at_fixed_size(program, dtype=torch.float32):
    return lambda: case(program, randn(SIZES[1]).to(dtype))


def max_pools(x):
    return (
        F.max_pool2d(x, 3, 2, ceil_mode=True),
        F.max_pool2d(x, (2, 3), (3, 2), 1, (2, 1), ceil_mode=True, return_indices=True),
        F.max_pool2d(x[0].round(), 2, 2, 1, ceil_mode=True, return_indices=True),
    )


def average_pools(x):
    return (
        F.avg_pool2d(x, 3, 2, ceil_mode=True),
        F.avg_pool2d(x, (2, 4), 3, 1, ceil_mode=True),
        F.avg_pool2d(x[0], 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5),
        F.avg_pool2d(x, 2, divisor_override=3),
        F.lp_pool2d(x, 2, 2),
    )


def adaptive_pools(x):
    return (
        F.adaptive_avg_pool2d(x, (5, 1)),
        F.adaptive_avg_pool2d(x, (None, 13)),
        F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
        F.adaptive_max_pool2d(x, 1),
    )


def nearest(x):
    ways = [{"scale_factor": (2, 3)}, {"scale_factor": (1.1, 2.1)}, {"scale_factor": 0.7}, {"size": (5, 21)}]
    return [F.interpolate(x, mode=mode, **way) for mode in ("nearest", "nearest-exact") for way in ways]


def blended(mode, antialias=False):
    ways = [
        {"scale_factor": 2},
        {"scale_factor": (1.1, 0.6)},
        {"size": (1, 17)},
        {"size": (4, 5), "align_corners": True},
    ]
    return lambda x: [F.interpolate(x, mode=mode, antialias=antialias, **way) for way in ways]


def sampled(modes):
    def program(x, grid):
        return [
            F.grid_sample(x, grid, mode, padding, corners)
            for mode in modes
            for padding in ("zeros", "border", "reflection")
            for corners in (False, True)
        ]

    return program


def affine_grids(theta):
    batch = theta.shape[0]
    return F.affine_grid(theta, [batch, 1, 4, 2], True), F.affine_grid(theta, [batch, 1, 1, 3], False)


CASES = {
    "max_pools": at_open_sizes(max_pools),
    "max_pools_fixed": at_fixed_size(max_pools),
    "average_pools": at_open_sizes(average_pools),
    "average_pools_fixed": at_fixed_size(average_pools),
    "average_pools_float64": at_open_sizes(average_pools, torch.float64),
    "adaptive_pools": at_open_sizes(adaptive_pools),
    "adaptive_pools_float16": at_fixed_size(adaptive_pools, torch.float16),
    "nearest": at_open_sizes(nearest),
    "nearest_fixed": at_fixed_size(nearest),
    "bilinear": at_open_sizes(blended("bilinear")),
    "bilinear_fixed": at_fixed_size(blended("bilinear")),
    "bilinear_float64": at_fixed_size(blended("bilinear"), torch.float64),
    "bicubic": at_open_sizes(blended("bicubic")),
    "bilinear_antialiased": at_open_sizes(blended("bilinear", antialias=True)),
    "bicubic_antialiased": at_fixed_size(blended("bicubic", antialias=True)),
    "grid_sample": lambda: case(
        sampled(["bilinear", "nearest", "bicubic"]),
        (randn(2, 2, 4, 5), randn(2, 3, 6, 2) * 2),
        (randn(3, 2, 6, 3), randn(3, 5, 4, 2) * 2),
    ),
    "grid_sample_volume": lambda: case(sampled(["bilinear", "nearest"]), (randn(2, 2, 3, 1, 4), randn(2, 2, 3, 4, 3))),
    "affine_grids": lambda: case(affine_grids, randn(2, 2, 3), randn(3, 2, 3)),
}
