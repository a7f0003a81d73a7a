"""Operators that move data: dynamic sizes, empty tensors, negative indices, and writes through each kind of view."""

from math import inf, nan

import torch
from torch import randn, tensor
from torch.nn import functional as F

from yardstick.suites.programs import case

aten = torch.ops.aten


def integers(*shape):
    return torch.randint(-9, 9, shape)


def reshapes(x):
    n, m = x.shape[:2]
    return (
        x.reshape(m, n, 4),
        x.view(n, -1),
        x.flatten(0, 1).unflatten(0, (m, -1)),
        x.reshape(1, n, 1, m, 4),
        x[:, :, :1].squeeze(2).expand(2, -1, -1),
        x.movedim((0, 2), (2, 1)).ravel(),
        *torch.meshgrid(x[0, :, 0], x[:, 0, 0], indexing="xy"),
        *torch.broadcast_tensors(x[:1], x[:, :1]),
    )


def reshapes_of_nothing(x, y):
    a, b = x[x[:, 0] > 0], y[y > 0]
    n, m = a.shape[0], b.shape[0]
    grid = a[:, None, :] * b[:, None]
    return (
        a.reshape(2, n, 2),
        a.t().reshape(n, 4),
        grid.reshape(2, m, 2, n),
        grid.reshape(n, m * 4),
        a.flatten(),
    )


def moves_of_nothing(x):
    a = x[x[:, 0] > 0]
    return (
        a.flip(0, 1),
        a[:, ::2],
        a.repeat(2, 2),
        a.repeat_interleave(2, 0),
        torch.cat([a, x, a]),
        F.pad(a, (1, -1, 1, 2), value=3.0),
        a.tril(),
        a.gather(1, a.long().abs().clamp(max=3)),
        a.scatter_add(1, a.long().abs().clamp(max=3), a),
        torch.arange(a.shape[0]),
        a.new_ones(a.shape[0], 2),
        *a.split([1, 3], 1),
    )


def slices(x):
    n = x.shape[0]
    return (
        x[1:-1],
        x[-2:, ::3],
        x[n // 2 :],
        x[: n - 1, 1::2],
        x[-1],
        x[n - 2, -1],
        x.narrow(0, -3, 2),
        x.unfold(0, 2, 2),
        x.flip(0),
        x.roll((2, -9), (0, 1)),
        x.roll(n // 2),
        x.rot90(-1),
        *x.tensor_split(2),
        *x.chunk(2),
        *x.split([1, n - 1]),
    )


def slice_by_data(x, start):
    first = start.item()
    torch._check(first >= 0)
    torch._check(first <= x.shape[0] - 2)
    return x[first:], x.narrow(0, first, 2), x[first]


def pads(x):
    n = x.shape[-1]
    modes = ("constant", "reflect", "replicate", "circular")
    fixed = [F.pad(x, amounts, mode) for mode in modes for amounts in ((2, 1, 0, 3), (-1, 2, 1, -1))]
    return (
        *fixed,
        *(F.pad(x, (0, n // 2, 1, 0), mode) for mode in modes),
        F.pad(x, (0, 6 - n), value=7),
    )


def negative_indices(x, i, j):
    return (
        x[i],
        x[:, i],
        x[i, j],
        x[:, i, j],
        x[i, :, j],
        x[:, i[:, None], j],
        x[i[:, None], :, j],
        x[i[:, None, None, None], j[None, :, None]],
        x[i, j[:, None]],
        x[:, i[:1], j],
        x.take(i),
        x.index_fill(1, i, 5.0),
        x.put(i, x[0, 0, :2], accumulate=True),
        x.index_put((i, j), x[0, 0]),
        aten.index_put(x, [None, i, j], x[:, 0, :2], True),
        aten.index_put(x, [i, None, j], x[0, :, 0]),
        aten.index_put(x, [None, None, j], tensor(2.0)),
    )


def masks(x):
    rows, cells = x[:, 0, 0] > 0, x[0] > 0
    y, z = x.clone(), x.clone()
    y[rows] = x[0, 0]
    z[:, cells] = x[:, cells] * 2
    return (
        y,
        z,
        x[rows, :, 1],
        x.masked_select(cells),
        x.masked_scatter(cells, x.flip(0)),
        x.index_put((rows,), x[0], accumulate=True),
        x.nonzero_static(size=7),
        *torch.where(cells),
    )


def reductions(x, index, source):
    names = ("sum", "prod", "mean", "amax", "amin")
    spread = index[:, None].expand(-1, 2)
    return [x.scatter_reduce(0, spread, source, name, include_self=own) for name in names for own in (True, False)]


def reduction_run(places):
    source = tensor([[nan, 1], [2, inf], [3, -inf], [-inf, 4], [5, 6], [0.5, -2]])
    return randn(places, 2), tensor([0, 0, 2, 3, 3, 3]), source


def joins(x, y):
    return (
        torch.cat([x, torch.empty(0), y.long()], -2),
        torch.stack([x, x > 0], -1),
        torch.block_diag(x, y, x[0]),
        torch.cartesian_prod(x[:, 0], y[:, 0]),
        torch.column_stack([x, x[:, 0]]),
        torch.nn.utils.rnn.pad_sequence([x, torch.cat([x, y])], padding_value=-1.0),
        x.tile(y.shape[0], 2),
        x.repeat_interleave(y.shape[0], 1),
    )


def diagonals(x):
    return (
        x.diagonal(1),
        x.diagonal(-1, 1, 0),
        torch.diag_embed(x, -1, 2, 0),
        (x / 0).triu(1),
        (x > 0).tril(x.shape[0] - 4),
        x.int().triu(),
        torch.eye(*x.shape),
    )


def factories(x):
    n = x.shape[0]
    return (
        torch.arange(n),
        torch.arange(n, -3, -2),
        torch.arange(1, n, 0.5),
        torch.arange(2, n, dtype=torch.float64),
        torch.linspace(-1, x[0], 5),
        torch.arange(0, 3.1, dtype=torch.int64),
        torch.arange(0, 3.1, dtype=torch.int32),
        torch.full((n, 2), n),
        torch.ones_like(x, dtype=torch.bool),
        F.one_hot(x.long().abs() % 3, 4),
    )


def shuffles(x):
    small = F.pixel_shuffle(x, 2)
    return (
        small,
        F.pixel_shuffle(x.long(), 2),
        F.pixel_shuffle(x[0], 2),
        F.pixel_unshuffle(small, 2),
    )


def moves_in_any_dtype(x):
    index, mask = tensor([2, -1, 0]), x != 1
    return (
        F.pad(x, (1, -1, 2, 0), value=1.0),
        F.pad(x[None], (2, 1), "reflect"),
        F.pad(x[None], (2, 1), "circular"),
        x.repeat(2, 2).flip(1)[:, ::2],
        x.tril(-1),
        torch.diag_embed(x),
        x[index, index],
        x.index_put((index, index), x[0, :3], accumulate=True),
        x.scatter_reduce(1, index.abs()[None], x, "amin"),
        x.masked_scatter(mask, x.t()),
        F.pixel_shuffle(x.reshape(1, 4, 1, 3), 2),
        *x.split(3, 1),
    )


def dtypes_case(*dtypes):
    x = torch.arange(12).reshape(3, 4) % 5
    return case(lambda *xs: [moves_in_any_dtype(x) for x in xs], tuple(x.to(dtype) for dtype in dtypes))


def reshaped_in_place(x):
    y = x + 1
    row = y[0]
    y.unsqueeze_(0).transpose_(0, 2).squeeze_(2).t_()
    y[0, 1] = 5
    return y, row


def written_through(*views):
    def program(x):
        results = [x + i for i in range(len(views))]
        for view, y in zip(views, results, strict=True):
            view(y).mul_(-2)
        return results

    return program


write_whole_views = written_through(
    lambda y: y.view(-1)[1:5],
    lambda y: y.flatten(1)[:, ::5],
    lambda y: y.unflatten(2, (2, 2))[..., 1],
    lambda y: y.permute(1, 2, 0)[1],
    lambda y: y.transpose(0, -1)[2],
    lambda y: y.mT[:, 1],
    lambda y: y[0].T[1:],
    lambda y: y.movedim(0, 2)[0, 1],
    lambda y: y.movedim((0, 1), (2, 0))[1],
    lambda y: y[:, :1].squeeze(1).unsqueeze(0),
    lambda y: torch.atleast_3d(y[0]).detach()[1],
)

write_partial_views = written_through(
    lambda y: y[-1],
    lambda y: y[1:, :, ::3],
    lambda y: y.narrow(0, -2, 1),
    lambda y: y.diagonal(1, 2, 1),
    lambda y: torch.linalg.diagonal(y),
    lambda y: y.unfold(2, 2, 2)[..., 0],
    lambda y: y.split([1, 3], 2)[1],
    lambda y: y.chunk(2, 2)[0],
    lambda y: y.unbind(1)[2],
    lambda y: y.expand(1, -1, -1, -1)[0, 1],
)

write_view_or_copy = written_through(
    lambda y: y[:, 1:].reshape(2, 8),
    lambda y: y[:, 1:].reshape(4, 4),
    lambda y: y[..., ::2].reshape(-1),
    lambda y: y[..., ::2].ravel(),
    lambda y: y.transpose(0, 1).flatten(1),
    lambda y: y.permute(2, 0, 1).flatten(1),
    lambda y: y.mT.contiguous(),
    lambda y: y[:1].transpose(0, 1).reshape_as(y[0].t()),
    lambda y: y[1].as_strided((2, 2), (5, 2), 13),
)


def complex_moves(re, im):
    z = torch.complex(re, im)
    written = z.clone()
    written[1:, 0] = re[1:, 1]
    moved = (
        z.t().reshape(-1),
        torch.cat([z, re]),
        z[:, tensor([-1, 0])],
        F.pad(z, (1, 0), value=2),
        written,
    )
    return [torch.view_as_real(each) for each in (*moved, torch.ones_like(z), *z.unbind(1))]


def writes_to_many_pieces(x):
    y = x + 1
    rows, pairs = y.unbind(0), y.split(2)
    rows[3].mul_(2)
    pairs[1].add_(rows[30])
    return y, rows[2], pairs[1]


CASES = {
    "writes_to_many_pieces": lambda: case(writes_to_many_pieces, randn(40, 3)),
    "reshapes": lambda: case(reshapes, randn(2, 3, 4), randn(5, 2, 4), randn(1, 1, 4)),
    "reshapes_of_nothing": lambda: case(
        reshapes_of_nothing,
        *[(randn(3, 4).abs() * a, randn(5).abs() * b) for a, b in ((1, 1), (-1, 1), (1, -1), (-1, -1))],
    ),
    "moves_of_nothing": lambda: case(moves_of_nothing, randn(3, 4).abs() * 2, -randn(5, 4).abs()),
    "fixed_empty": lambda: case(
        lambda x: (
            x.reshape(0, 6),
            x.flip(1),
            x.repeat(2, 1, 1),
            x[:, :, 1],
            F.pad(x, (0, 0, 1, 1)),
            *x.chunk(2, 1),
        ),
        randn(2, 0, 3),
    ),
    "slices": lambda: case(slices, randn(6, 7), randn(9, 4)),
    "slice_by_data": lambda: case(slice_by_data, (randn(5, 2), tensor(1)), (randn(5, 2), tensor(3))),
    "float_pads": lambda: case(pads, randn(1, 2, 5, 4), randn(1, 2, 6, 5)),
    "integer_pads": lambda: case(pads, integers(1, 2, 5, 8), integers(1, 2, 6, 9)),
    "negative_indices": lambda: case(
        negative_indices,
        (randn(3, 4, 5), tensor([-1, 0]), tensor([1, -2])),
        (randn(4, 5, 5), tensor([-4, -2]), tensor([-1, -5])),
    ),
    "masks": lambda: case(masks, randn(3, 2, 4), randn(5, 2, 4), -randn(2, 2, 4).abs()),
    "reduce_into_few": lambda: case(reductions, reduction_run(5)),
    "reduce_into_any": lambda: case(reductions, reduction_run(5), reduction_run(40)),
    "reduce_other_types": lambda: case(
        lambda x, i: (
            x.index_add(0, i, x),
            x.scatter_reduce(0, i, x, "amax"),
            (x > 0).index_add(0, i, x < 0),
            x.half().sign().index_add(0, i, x.half().sign()),
        ),
        (tensor([2**53 + 1, -3, 2**40]), tensor([1, 1, 0])),
    ),
    "other_floats": lambda: dtypes_case(torch.float16, torch.float64),
    "small_integers": lambda: dtypes_case(torch.int8, torch.uint8, torch.int16),
    "reshaped_in_place": lambda: case(reshaped_in_place, randn(2, 3), randn(4, 3)),
    "joins": lambda: case(joins, *[(randn(n, 3), randn(m, 3)) for n, m in ((2, 4), (5, 2), (1, 1))]),
    "diagonals": lambda: case(diagonals, randn(7, 3), randn(9, 4), randn(1, 1)),
    "fill_diagonal": lambda: case(
        lambda x: [x.clone().fill_diagonal_(3, wrap) for wrap in (False, True)],
        randn(7, 3),
    ),
    "factories": lambda: case(factories, randn(4) * 3, randn(7) * 3),
    "shuffles": lambda: case(shuffles, randn(2, 8, 3, 2) * 9, randn(3, 8, 2, 5) * 9),
    "write_whole_views": lambda: case(write_whole_views, randn(3, 3, 4), randn(5, 3, 4)),
    "write_partial_views": lambda: case(write_partial_views, randn(3, 3, 4), randn(5, 3, 4)),
    "write_view_or_copy": lambda: case(write_view_or_copy, randn(2, 3, 4)),
    "resize": lambda: case(lambda x: ((y := x + 1).resize_(2, 2).neg_(), y * 2), randn(2, 3)),
    "complex_moves": lambda: case(complex_moves, (randn(3, 2), randn(3, 2)), (randn(4, 2), randn(4, 2))),
    "reinterpret_bits": lambda: case(lambda x: x.view(torch.int32), randn(3)),
}

FIRST_OPSET = {"reinterpret_bits": 26}
