"""Each operator that takes complex tensors. Most of their rules call the real one, which is thus tested too."""

import torch

from cases._calls import as_written, calls, each, one, recorded

aten = torch.ops.aten


def reshapes(x, y, v, number, thin):
    yield each("alias alias_copy detach detach_copy ravel t_copy numpy_T", x), as_written("lift_fresh", x)
    yield each("view view_copy _unsafe_view _reshape_copy", x, [2, -1])
    yield each("_reshape_alias _reshape_alias_copy", x, [2, 6], [6, 1])
    yield each("view_as reshape_as", x, y.reshape(6, 2))
    yield each("atleast_1d atleast_2d atleast_3d", number), each("atleast_2d atleast_3d", v)
    yield each("broadcast_to expand expand_copy", thin, [2, 3, 4, 2]), one("expand_as", v, x)
    yield each("squeeze squeeze_copy", thin), each("squeeze.dim squeeze_copy.dim", thin, -1)
    yield each("squeeze.dims squeeze_copy.dims", thin, [0, 1]), each("unsqueeze unsqueeze_copy", x, -1)
    yield one("flatten.using_ints", thin, -2), one("unflatten.int", x, -1, [2, 2]), one("contiguous", x.t())
    yield one("view_as_real_copy", x), one("view_as_complex_copy", torch.view_as_real(x))


def permutations(x, image):
    yield each("permute permute_copy", image, [2, 0, -1, 1])
    yield each("transpose.int transpose_copy.int swapaxes swapdims movedim.int moveaxis.int", image, -1, 1)
    yield each("movedim.intlist moveaxis.intlist", image, [0, -1], [2, 1])
    yield one("flip", x, [-1]), each("fliplr flipud rot90 adjoint matrix_H", x)
    yield each("pixel_shuffle pixel_unshuffle channel_shuffle", image, 2)
    yield recorded(aten.native_channel_shuffle.default, image.clone, image, 2)


def pieces(x, cube, index):
    yield each("narrow narrow_copy", x, -1, 1, 2), one("select_copy.int", x, -1, -2)
    yield one("slice_copy.Tensor", x, -1, 1, None, 2), one("unfold_copy", x, -1, 2, 1), one("unbind_copy.int", x, -1)
    yield each("chunk unsafe_chunk split.Tensor split_copy.Tensor unsafe_split.Tensor tensor_split.sections", x, 3, -1)
    yield each("split.sizes split_with_sizes split_with_sizes_copy unsafe_split_with_sizes", x, [1, 3], -1)
    yield one("tensor_split.indices", x, [1, 3], -1), as_written("split", x, [1, 3], -1)
    yield recorded(aten.narrow.Tensor, lambda: x[:, 2:], x, -1, index[0], 2)
    split_at = aten.tensor_split.tensor_indices_or_sections
    yield recorded(split_at, lambda: list(x.tensor_split([1, 3], -1)), x, torch.tensor([1, 3]), -1)
    yield each("hsplit.int vsplit.int dsplit.int", cube, 2), each("hsplit.array vsplit.array dsplit.array", cube, [1])


def joins(x, y, v, w, cube, image, volume):
    yield each("concat concatenate stack", [x, y], -1), one("_chunk_cat", [x, y], 0, 2)
    yield each("hstack vstack dstack row_stack column_stack block_diag", [x, y])
    yield each("cartesian_prod meshgrid", [v, w[:3]]), one("meshgrid.indexing", [v, w[:3]], indexing="xy")
    yield one("pad_sequence", [x, y[:2]], True, 1.5), each("repeat tile", x, [2, 1, 2])
    yield one("repeat_interleave.self_int", x, 2, -1)
    yield each("reflection_pad1d replication_pad1d _pad_circular", cube, [1, 2])
    yield each("reflection_pad2d replication_pad2d", image, [1, 2, 0, 1])
    yield each("reflection_pad3d replication_pad3d", volume, [1, 0, 0, 2, 1, 1])


def diagonals(x, v):
    yield each("diag diagonal diagonal_copy tril triu", x, 1), each("diag diagflat diag_embed", v, -1)
    yield one("linalg_diagonal", x, offset=-1), one("diagonal_scatter", x, v[:3], 1), x.clone().fill_diagonal_(2)


def gathers(x, v, mask, index, places):
    yield as_written("index.Tensor_hacked_twin _unsafe_index.Tensor_hacked_twin", x, [index, index - 1])
    yield one("_unsafe_index.Tensor", x, [None, index])
    yield one("_unsafe_masked_index", x, mask[:2], [index], 2), one("embedding", x, index), one("take", x, index)
    yield one("gather", x, -1, places), one("take_along_dim", x, places, -1), one("masked_select", x, mask)
    yield one("repeat_interleave.self_Tensor", v[:2], index, 0)
    yield recorded(aten.combinations.default, lambda: v.new_empty(6, 2), v)


def scatters(x, y, v, number, mask, index, places):
    puts = "index_put index_put.hacked_twin _unsafe_index_put _unsafe_index_put.hacked_twin"
    yield as_written(puts, x, [index], v), as_written(puts, x, [index * 0], v, True)
    yield one("_unsafe_masked_index_put_accumulate", x, mask[:2], [index], y[:2])
    yield each("index_add index_copy", x, -1, index, y[:, :2]), one("put", x, index, v[:2])
    yield one("index_fill.int_Scalar", x, -1, index, 2), one("index_fill.int_Tensor", x, -1, index, number)
    yield each("scatter.src scatter_add", x, -1, places[:, :2], y), one("scatter.value", x, -1, places[:, :2], 2)
    yield one("masked_fill.Scalar", x, mask, 2), one("masked_fill.Tensor", x, mask, number)
    yield one("masked_scatter", x, mask, y), one("where.self", mask, x, y), one("where.ScalarSelf", mask, 2, y)


def writes_through_views(cube):
    views = [
        lambda z: z.permute(2, 0, 1),
        lambda z: z.transpose(0, 2),
        lambda z: z.mT,
        lambda z: z[0].T,
        lambda z: z.movedim(0, 2),
        lambda z: z.narrow(2, 1, 2),
        lambda z: z.view(4, 8),
        lambda z: torch.view_as_complex(torch.view_as_real(z)),
    ]
    for view in views:
        written = cube.clone()
        view(written)[1].mul_(2)
        yield written


def arithmetic(x, y, v, w, square, cube):
    yield each("absolute cos square reciprocal positive negative resolve_neg sum", x), one("trace", square)
    yield each("_conj _conj_copy conj_physical _conj_physical isfinite isinf isnan isreal", x)
    yield each("add.Scalar sub.Scalar subtract.Scalar", x, 2, 3), each("eq.Scalar ne.Scalar", x, 2)
    yield each("mul.Scalar multiply.Scalar div.Scalar divide.Scalar true_divide.Scalar", x, 2.5)
    yield each("multiply.Tensor divide.Tensor true_divide.Tensor subtract.Tensor rsub.Tensor ne.Tensor kron", x, y)
    yield one("pow.Scalar", 2, x), one("mean.dim", x, [-1]), one("tensordot", x, y, [0], [0])
    yield one("mm", x, square), one("bmm", cube, cube), one("mv", x, v), each("dot vdot outer", v, w)
    yield each("fft_fftn fft_ifft2", x)


PROGRAMS = (reshapes, permutations, pieces, joins, diagonals, gathers, scatters, writes_through_views, arithmetic)
CASES = {program.__name__: calls(program, complex_data=True) for program in PROGRAMS}
