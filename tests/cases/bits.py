"""A tensor's bytes, read as another dtype."""

from math import inf

import torch
from torch import randint, randn, tensor

from cases._flat import case

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOATS = (torch.float16, torch.float32, torch.float64)


def random_bytes(rows):
    return randint(256, (rows, 16), dtype=torch.uint8)


def between_integers(raw):
    return [raw.view(source).view(target) for source in INTEGERS[1:] for target in INTEGERS if target != source]


def floats_from_bytes(raw):
    """Their bytes are read again, so that the comparison is exact."""
    tame = raw & 0xBF  # no exponent is all ones
    return [(tame.view(dtype), tame.view(dtype).neg().view(torch.uint8)) for dtype in FLOATS]


def edges(dtype):
    limits = torch.finfo(dtype)
    least = limits.smallest_normal * limits.eps
    sizes = tensor([0, least, limits.smallest_normal - least, limits.smallest_normal, 1, limits.max, inf], dtype=dtype)
    return torch.cat([sizes, -sizes])


def words_of_edges(half, single, double):
    return half.view(torch.int16), single.view(torch.int32), double.view(torch.int64), double.view(torch.int16)


def pairs_and_writes(x):
    pairs = x.view(torch.complex64)
    written = x.clone()
    written.view(torch.int32)[1:].bitwise_and_(0x7FFF0000)
    return pairs.imag, (pairs * 1j).view(torch.float32), written, torch.ops.aten.view_copy.dtype(x, torch.int16)


CASES = {
    "between_integers": lambda: case(between_integers, random_bytes(3), random_bytes(40)),
    "floats_from_bytes": lambda: case(floats_from_bytes, random_bytes(3), random_bytes(200)),
    "special_floats_from_words": lambda: case(
        lambda words: words.view(torch.float32), tensor([0x7F800000, -0x800000, 0x7FC00000, 0x7F800001, 1]).int()
    ),
    "words_of_edges": lambda: case(words_of_edges, tuple(map(edges, FLOATS))),
    "pairs_and_writes": lambda: case(pairs_and_writes, randn(3, 4), randn(6, 4)),
}
