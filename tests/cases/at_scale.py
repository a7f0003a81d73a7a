"""Rules whose form is chosen for its cost, at sizes on both sides of each choice."""

import torch
from torch import rand, randint, randn
from torch.nn import functional as F

from cases._flat import case


def edges(nodes, count):
    """Node 0 gets many of them."""
    return randn(nodes, 3), (rand(count) ** 3 * nodes).long(), randn(count, 3)


def accumulations(x, targets, rows):
    spread = targets[:, None].expand_as(rows)
    yield x.index_add(0, targets, rows), x.T.index_add(1, targets, rows.T), x.long().index_add(0, targets, rows.long())
    yield [x.scatter_reduce(0, spread, rows, name) for name in ("sum", "prod", "amax", "amin")]
    yield torch.bincount(targets, minlength=2), torch.histc(rows, 40, -2, 2)


def bags(count, longest):
    lengths = randint(4, (count,))
    lengths[1] = longest
    indices = randint(20, (int(lengths.sum()),))
    return randn(20, 3), indices, lengths.cumsum(0) - lengths, rand(indices.shape)


def pooled_bags(table, indices, offsets, weights):
    yield [F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=3) for mode in ("sum", "mean", "max")]
    yield F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights)


def distances(a, b):
    return torch.cdist(a, b), torch.cdist(a, b, 1), F.pdist(a)


def rows_of_writes(x):
    """Forwards, backwards, in every other place, and over what was written before."""
    y = x.clone()
    for t in range(1, 44):
        y[:, t] = y[:, t - 1] * 0.5 + x[:, t]
    for t in range(44, 34, -2):
        y[:, t - 1 : t + 1] += y[:, t + 1 : t + 3].flip(1)
    for t in (3, 25, -1, 4):
        y[:, t] *= y.narrow(1, 6, 5).sum(1)
    y[:, 30:30] = 7
    return y


def photo(height, width):
    return randint(256, (1, 3, height, width), dtype=torch.uint8)


def resized_photos(x):
    for mode in ("bilinear", "bicubic"):
        yield [F.interpolate(x, (9, 14), mode=mode, antialias=smooth) for smooth in (False, True)]
        yield F.interpolate(x, scale_factor=1.5, mode=mode), F.interpolate(x, (5, 20), mode=mode, align_corners=True)


def sums_of_products(a, b):
    yield (a[:, :, None] * b[:, None]).sum(-1), (a[..., None] * b.mT[:, None]).sum(2, keepdim=True)
    yield (a[:, :, None] * b[:, None]).sum((0, -1)), (a[0, :, None] * b[:, None]).sum(3)
    yield (a[:, :, None] * b[:, None]).sum((1, 3)), (a[:, :, None] * b[:, None].double()).sum(-1)


def listed(program):
    return lambda *inputs: list(program(*inputs))


CASES = {
    "accumulations": lambda: case(listed(accumulations), edges(5, 9), edges(300, 2000), edges(1, 1), edges(4, 0)),
    "bags": lambda: case(listed(pooled_bags), bags(5, 3), bags(200, 700), bags(2, 1)),
    "distances": lambda: case(distances, *[(randn(n, 64), randn(m, 64)) for n, m in ((4, 6), (150, 90), (2, 26))]),
    "sums_of_products": lambda: case(
        listed(sums_of_products),
        *[(randn(b, n, k), randn(b, m, k)) for b, n, m, k in ((2, 3, 4, 5), (3, 20, 1, 9), (1, 2, 3, 0))],
    ),
    "rows_of_writes": lambda: case(rows_of_writes, randn(2, 48), randn(5, 48)),
    "photos": lambda: case(listed(resized_photos), photo(14, 17), photo(45, 8), photo(9, 14)),
    "fold": lambda: case(
        lambda x: F.fold(x, (9, 8), (3, 2), (1, 2), (2, 1), (2, 1)), randn(2, 12, 48), randn(3, 12, 48)
    ),
}
