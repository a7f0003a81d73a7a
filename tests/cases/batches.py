"""One function over many items: vmap, associative_scan and the foreach operators."""

import torch
from torch import rand, randint, randn, vmap
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch.nn import functional as F

from cases._calls import calls, each
from cases._flat import case

UNARY = """abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 max neg reciprocal
    round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc zero clone norm.Scalar powsum.Scalar"""


def foreach(names, *arguments, **keywords):
    return each(" ".join(f"_foreach_{name}" for name in names.split()), *arguments, **keywords)


def lists(unit, large, x, y, number):
    first, second, third = [unit, unit[0]], [large, large[1]], [x, y[0]]
    yield foreach(UNARY, first), foreach("norm.Scalar powsum.Scalar", third, 1), foreach("copy", first, second)
    for name in ("add", "sub", "mul", "div", "clamp_min", "clamp_max", "maximum", "minimum", "pow"):
        yield foreach(f"{name}.Scalar", first, 0.4), foreach(f"{name}.ScalarList", first, [0.3, 2.0])
        yield foreach(f"{name}.List", first, third)
    yield (
        foreach("add.Tensor mul.Tensor div.Tensor", first, number),
        foreach("add.List sub.List", first, third, alpha=3),
    )
    yield foreach("pow.ScalarAndTensor", 2.0, third), foreach("lerp.List", first, second, third)
    yield foreach("lerp.Scalar", first, second, 0.3), foreach("lerp.ScalarList", first, second, [0.3, 0.9])
    yield foreach("addcmul.Scalar addcdiv.Scalar", third, first, second, 0.3)
    yield foreach("addcmul.ScalarList addcdiv.ScalarList", third, first, second, [0.3, 2.0])


def clipped_step(x, y):
    weights, slopes = [x * 2, y.clone()], [x.sin(), y.cos()]
    torch._foreach_div_(slopes, torch.stack(torch._foreach_norm(slopes)).norm())
    torch._foreach_add_([weights[0][1:], weights[1]], [slopes[0][1:], slopes[1]], alpha=-0.1)
    torch._foreach_zero_(slopes[:1])
    return weights, slopes


def whole_batch(item, shared, place):
    """An item is [3, 4], and `place` has rank 0."""
    row, places = item[0], place.expand(2)
    yield item * shared[1:] + row.sum(), torch.where(row > 0, item, place), shared.masked_fill(row > 0, 2.0)
    yield item @ shared, item @ row, row @ row, row @ item.T, F.linear(item, shared)
    yield torch.stack([row, shared[0]], -1), shared[place[None]], shared[places, places]
    yield item.reshape(2, -1), row.expand(2, -1), item.permute(1, 0), item.flatten(), row[None], item[1:, ::2]
    yield item.mean(), item.sum(0), item.amax(), item.var(1), item.max(0), item.argmax(1), item.softmax(0)
    yield torch.linalg.vector_norm(item), item.cumsum(0), item.unbind(), item.tril(), F.embedding(place, shared)
    yield item.new_ones(2) + item.shape[0], torch.zeros_like(row), row.sum().double() * shared, place.int() + place


def of_static_size(item, shared, place):
    """PyTorch fixes the batch for some of these. The first two are computed at once, and the others item by item."""
    yield F.layer_norm(item, [4]), torch.cat([item, shared])
    yield (
        item.argmax(),
        item.gather(1, place.expand(3, 1)),
        F.conv1d(item, shared[:2, :3, None]),
        item.roll(1),
        item.topk(2),
    )
    yield item.clone()[1].copy_(shared[0])


def over_batch(program, *sizes):
    def batched(x, shared, places):
        mapped = vmap(lambda *inputs: torch.utils._pytree.tree_leaves(list(program(*inputs))), (1, None, 0))
        return mapped(x, shared, places)

    return lambda: case(batched, *[(randn(3, n, 4), randn(4, 4), randint(4, (n,))) for n in sizes])


def over_pairs(function):
    """Each row of one matrix with each column of the other."""
    return lambda: case(
        vmap(vmap(function, (None, -1)), (0, None)), (randn(2, 3), randn(3, 4)), (randn(5, 3), randn(3, 1))
    )


def decayed_sums(decay, drive):
    def chain(early_decay, early, late_decay, late):
        return [early_decay * late_decay, early * late_decay + late]

    return associative_scan_op(chain, [decay, drive], ())


CASES = {
    "foreach": calls(lists),
    "foreach_in_place": lambda: case(clipped_step, (randn(3, 2), randn(4)), (randn(5, 2), randn(7))),
    "vmap": over_batch(whole_batch, 5, 2, 1),
    "vmap_in_a_loop": over_batch(of_static_size, 5),
    "vmap_in_a_dynamic_loop": over_batch(lambda item, *_: (item.argmax(), item.topk(2)), 5, 2),
    "vmap_nested": over_pairs(lambda a, b: (a - b).square().sum()),
    "vmap_nested_loop": over_pairs(torch.outer),
    "vmap_of_the_outer_item": over_pairs(lambda a, _: a * 2),
    "vmap_of_the_inner_item": over_pairs(lambda _, b: b.flip(0)),
    "associative_scan": lambda: case(decayed_sums, *[(rand(n, 3), randn(n, 3)) for n in (6, 1, 11)]),
}
