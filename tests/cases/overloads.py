"""The overloads, aliases and inner forms of operators that PyTorch's operator database does not reach."""

import operator

import torch
from torch import tensor
from torch._higher_order_ops.effects import _register_effectful_op
from torch._library.effects import EffectType
from torch.nn import functional as F

from cases._calls import calls, each, one, recorded

aten = torch.ops.aten

ORDERINGS = (operator.eq, operator.ne, operator.lt, operator.le, operator.ge)
POLYNOMIALS = [f"{shifted}chebyshev_polynomial_{kind}" for shifted in ("", "shifted_") for kind in "tuvw"]
POLYNOMIALS += ["hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"]


def prims(names, *arguments):
    return each(names, *arguments, space=torch.ops.prims)


def unary_prims(x, unit, large, ints):
    yield prims("abs asinh atan ceil cos cosh erf erfc erfcx exp exp2 expm1 floor isfinite neg reciprocal", x)
    yield prims("round sign sin sinh tan tanh trunc frexp spherical_bessel_j0", x * 3)
    yield prims("bessel_i0 bessel_i0e bessel_i1 bessel_i1e bessel_j0 bessel_j1", x)
    yield prims("acos asin atanh erf_inv ndtri", unit), prims("bitwise_not", ints)
    yield prims("acosh digamma lgamma log log10 log1p log2 rsqrt sqrt", large)
    yield prims("convert_element_type", x * 3, torch.int32)


def binary_prims(x, y, unit, large, ints, counts, mask):
    yield prims("add sub mul div fmod remainder atan2 hypot nextafter fmax fmin maximum minimum", x, y)
    yield prims("eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor", ints % 6, counts)
    yield prims("div fmod remainder gcd shift_left shift_right_arithmetic", ints, counts)
    yield prims("pow igamma igammac zeta", large, unit), prims("where", mask, x, y)


def aliases(x, y, unit, large, ints, counts):
    yield each("arcsinh arctan fix absolute negative resolve_neg adjoint _conj_physical", x * 3)
    yield each("arccos arcsin arctanh special_erfinv special_logit", unit), one("arctan2", x, y)
    yield each("arccosh special_digamma special_psi special_gammaln special_log1p", large)
    yield each("special_erf special_erfc special_exp2 special_expit special_expm1 special_i0 special_sinc", x)
    yield one("special_round", x, decimals=1), one("special_multigammaln", large, 3), one("special_logsumexp", x, [1])
    yield each("special_gammainc special_gammaincc special_xlogy", large, unit)
    yield each("special_softmax special_log_softmax _logcumsumexp", x, 0), each("_softmax _log_softmax", x, 0, False)
    for name in ("greater", "greater_equal", "less", "less_equal", "not_equal"):
        yield one(f"{name}.Scalar", counts, 3), one(f"{name}.Tensor", counts, ints % 6)
    yield one("clip", x, -0.5, 0.25), one("clip.Tensor", x, y, unit), one("clamp_max", x, 0.25)
    yield one("_add_relu.Tensor", x, y, alpha=2), one("_add_relu.Scalar", x, 0.5, 2)


def with_numbers(x, y, unit, large, ints, counts, mask):
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield one(f"{name}.Scalar", ints, -6), one(f"{name}.Scalar_Tensor", 5, ints)
    yield each("bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor_Scalar floor_divide.Scalar", ints, 3)
    yield one("bitwise_right_shift.Scalar_Tensor", -77, counts), one("le.Scalar", counts, 3)
    yield each("copysign.Scalar float_power.Tensor_Scalar", x, -2), one("float_power.Scalar", 2, ints)
    yield each("divide.Scalar true_divide.Scalar", ints, 3), each("divide.Tensor true_divide.Tensor", ints, counts)
    for mode in ("floor", "trunc", None):
        yield each("div.Scalar_mode divide.Scalar_mode", ints, -3, rounding_mode=mode)
        yield one("divide.Tensor_mode", x, y, rounding_mode=mode)
    yield each("xlogy.Scalar_Self special_xlogy.self_scalar special_xlog1py.self_scalar", 2, unit)
    yield each("special_xlogy.other_scalar special_xlog1py.other_scalar special_zeta.other_scalar", large, 2)
    yield one("special_zeta.self_scalar", 2, large), one("where.Scalar", mask, 1, 2.5)
    yield one("isin.Scalar_Tensor", 3, counts), one("isin.Tensor_Scalar", counts, 3, invert=True)
    yield one("bucketize.Scalar", 2, counts[0].cumsum(0), right=True)


def polynomials(x, counts):
    for name in POLYNOMIALS:
        yield one(f"special_{name}.n_scalar", x, 3), one(f"special_{name}.x_scalar", 0.3, counts)


def factories(x, y, ints, index):
    yield each("bartlett_window kaiser_window", 6), one("hamming_window.periodic_alpha", 6, False, 0.6)
    yield each("blackman_window.periodic hamming_window.periodic hann_window.periodic kaiser_window.periodic", 6, False)
    empty = [one("empty_like", x), one("empty_permuted", [3, 4], [1, 0]), one("empty_strided", [3, 4], [1, 3])]
    yield [made.copy_(x) for made in (*empty, one("new_empty_strided", x, [3, 4], [1, 3]))]
    yield one("to.other", x * 3, ints), one("to.dtype_layout", ints, dtype=torch.float64, layout=torch.strided)
    yield each("view.dtype view_copy.dtype", ints.to(torch.int8), torch.uint8)
    yield one("resize", x, [2, 5]), one("resize_as", x, y[:2]), x.clone().resize_as_(y[:, :2])
    yield one("as_strided_scatter", x, y[:2, :2], [2, 2], [1, 5], 2), one("vander", x[0], 3)
    yield one("repeat_interleave.Tensor", index), one("native_channel_shuffle", x[None], 3)


def reductions(x, y, v, counts, mask):
    yield each("_is_all_true _is_any_true", mask), one("nuclear_norm", x)
    yield one("norm.Scalar", x, 3), one("norm.ScalarOpt_dim", x, None, [1]), one("norm_except_dim", x, 2, 1)
    yield one("norm.ScalarOpt_dtype", x, 1, dtype=torch.float64), one("linalg__powsum", x, 3, [0])
    yield one("norm.ScalarOpt_dim_dtype", x, 1, [0], True, dtype=torch.float64)
    yield each("frobenius_norm.dim nuclear_norm.dim", x, [1, 0], True)
    yield one("_cdist_forward", x, y, 3.0, None), one("_euclidean_dist", x, y), one("_pdist_forward", x, 1.0)
    yield one("gradient.array", x, dim=[1, 0]), one("gradient.scalararray", x, spacing=2, dim=[1], edge_order=2)
    yield one("gradient.scalarrayint", x, spacing=[2.0, 0.5])
    yield one("gradient.tensorarrayint", x, spacing=[v.exp().cumsum(0)], dim=1)
    yield one("scatter.value_reduce", x, 1, counts % 4, 2, reduce="multiply")
    yield one("_unique", counts, True, True)


def histograms(x, v):
    points, edges = x.reshape(6, 2), [v.abs().cumsum(0) - 1, v.exp().cumsum(0) - 2]
    yield each("_histogramdd_bin_edges _histogramdd_from_bin_cts", points, [2, 3])
    yield each("_histogramdd_from_bin_tensors histogramdd.TensorList_bins", points, edges)
    yield one("histogramdd.int_bins", points, 2)


def linear_algebra(x, y, v, w, square, ints, number):
    regular, tolerance = square + 4 * torch.eye(4), number.abs() * 1e-4
    yield (
        each("det inverse slogdet", regular),
        one("matrix_power", regular, -2),
        one("linalg_cond.p_str", regular, "fro"),
    )
    yield one("_linalg_det", regular)[0], one("_linalg_slogdet", regular)[:2], one("_linalg_solve_ex", regular, x.T)[0]
    yield one("_cholesky_solve_helper", x.T, regular.tril(), False), one("orgqr", x.T, v[:2])
    yield [values for values, _ in each("linalg_eigh _linalg_eigh", square)]
    yield [values for _, values, _ in each("svd linalg_svd _linalg_svd", x)]
    yield each("linalg_matrix_rank linalg_pinv", x, 1e-4)
    yield each("linalg_matrix_rank.tol_tensor linalg_pinv.rcond_tensor", x, tolerance)
    yield one("linalg_matmul", x, v), one("chain_matmul", [x, square, y.T]), one("ger", v, w)
    yield one("_int_mm", ints.to(torch.int8), ints.T.to(torch.int8))
    yield one("_trilinear", x, square[None], y, [1, 3], [0], [1, 2], [2, 3])
    one("_linalg_check_errors", ints[0, 0].int() * 0, "solve", is_matrix=True)


def transforms(x, image):
    yield each("fft_ihfft fft_ihfftn fft_rfftn", x)
    yield one("stft.center", image.flatten(1), 8, 4, 8, torch.hann_window(8), return_complex=True)


def convolutions(cube, image, volume, v):
    weight = cube.reshape(4, 2, 2, 2)
    settings = (image, weight, v, [1, 2], [1, 0], [2, 1], False, [0, 0], 2)
    yield one("convolution", *settings), one("_convolution", *settings, False, False, True, True)
    yield one("_convolution.deprecated", *settings, False, False, True)
    yield one("_convolution_mode", image, weight, v, [1, 1], "same", [2, 2], 2), one("conv_tbc", cube, cube, v, 1)
    yield one("_adaptive_avg_pool2d", image, [3, 4]), one("_adaptive_avg_pool3d", volume, [2, 3, 2])
    yield one("max_pool1d", cube, [3], [2], [1]), one("max_pool3d", volume, [2, 2, 2])


def resizes(cube, image, volume):
    yield each("upsample_nearest1d _upsample_nearest_exact1d", cube, [7]), one("upsample_linear1d", cube, [7], True)
    yield each("upsample_nearest2d _upsample_nearest_exact2d", image, [3, 7])
    yield each("upsample_nearest3d _upsample_nearest_exact3d", volume, [4, 3, 7])
    filters = "upsample_bilinear2d upsample_bicubic2d _upsample_bicubic2d_aa _upsample_lanczos2d_aa"
    yield each(filters, image, [3, 7], False), one("_upsample_lanczos2d_aa.vec", image, None, False, [0.5, 1.5])
    yield one("upsample_trilinear3d", volume, [4, 3, 7], False)


def norms(x, v, w, image):
    statistics = (image, v, w, w * 0.5, v.exp())
    yield [
        results[0]
        for results in each("_batch_norm_no_update _native_batch_norm_legit_no_training", *statistics, 0.1, 1e-3)
    ]
    yield one("_native_batch_norm_legit", *statistics, False, 0.1, 1e-3)[0]
    updated = one("_batch_norm_with_update_functional", *statistics, 0.1, 1e-3)
    yield updated[:3], updated[4:], one("_fused_rms_norm", x, [4], v, None)
    yield each("_weight_norm _weight_norm_interface", x, v[None], 1)
    yield one("_prelu_kernel", x, v), one("log_sigmoid_forward", x)[0]


def at_rest(x, y):
    """Layers that are random only while training."""
    yield each("alpha_dropout feature_dropout feature_alpha_dropout native_dropout", x, 0.5, False)
    for name in ("alpha_dropout_", "feature_dropout_", "feature_alpha_dropout_"):
        yield one(name, x.clone(), 0.0, True), one(name, x.clone(), 1.0, True)
    yield one("rrelu_with_noise", x, y.clone()), one("rrelu_with_noise_functional", x, y)


def sequences(x, v, square, cube, image, index):
    yield one("rnn_relu_cell", x, x * 0.5, square, square.T, v, None)
    yield one("rnn_tanh.input", cube, square[None], [square, square.T], False, 1, 0.0, False, False, False)
    yield one("_scaled_dot_product_flash_attention_for_cpu", image, image * 0.5, image + 1, 0.0, True)[0]
    bags = (x, torch.cat([index, index // 2]), index.flip(0) // 2)
    yield [results[0] for results in each("embedding_bag _embedding_bag _embedding_bag_forward_only", *bags, False, 1)]


def losses(x, v, image, places):
    classes, pixels = places[:, 0], (image[:, 0] > 0) + 2 * (image[:, 1] > 0)
    yield each("nll_loss nll_loss_forward", x, classes, v.exp(), 1, 2)
    yield each("nll_loss2d nll_loss2d_forward", image, pixels, v.exp(), 1, 2)
    yield one("multilabel_margin_loss_forward", x, places - 1, 1)[0]


def gpu_kernels(x, square, cube, image):
    """They can be captured here but not run, so the expected values come from their equivalents."""
    qkv, halves = (image, image * 0.5, image + 1), (x.half(), square.half(), cube.half())
    if not torch.compiler.is_exporting():
        yield [F.scaled_dot_product_attention(*qkv, is_causal=True)] * 3
        yield halves[0].float() @ halves[1].float(), halves[2].float() @ halves[2].float()
        return
    for name in ("cudnn", "efficient"):
        yield one(f"_scaled_dot_product_{name}_attention", *qkv, None, False, 0.0, True)[0]
    yield one("_scaled_dot_product_flash_attention", *qkv, 0.0, True)[0]
    yield one("mm.dtype", halves[0], halves[1], torch.float32), one("bmm.dtype", halves[2], halves[2], torch.float32)


def beyond_export(x, v, cube, index, counts):
    yield [recorded(op, lambda: x.new_empty(3, 3), x) for op in (aten.cov.default, aten.corrcoef.default)]
    yield recorded(aten._grouped_mm.default, lambda: x.new_empty(3, 4), x, cube, (index.flip(0) + 1).int())
    scores, labels = cube.transpose(0, 1).log_softmax(2), counts[:2, :2] % 3 + 1
    for lengths, outer, inner in [
        (([4, 3], [2, 1]), aten.ctc_loss.IntList, aten._ctc_loss.default),
        ((tensor([4, 3]), tensor([2, 1])), aten.ctc_loss.Tensor, aten._ctc_loss.Tensor),
    ]:
        yield recorded(outer, lambda: x.new_empty(()), scores, labels, *lengths)
        yield recorded(inner, lambda: (x.new_empty(2), x.new_empty(2, 4, 5)), scores, labels, *lengths)[0]
    runs = (torch.stack([v, v, v + 1, v], 1), 1, True, True)
    yield recorded(aten.unique_dim_consecutive.default, lambda: (x.T + 0, index.repeat(2), index.new_empty(3)), *runs)


def numbers(x, y, number, counts, ints):
    a, b = counts[0, 0].item(), ints[0, 0].item()

    def unknown():
        return counts.new_empty(()).item()

    def whole(op, *arguments):
        return recorded(op, unknown, *arguments)

    def truth(op, *arguments):
        return whole(
            torch.sym_ite, recorded(op, lambda: counts.new_empty((), dtype=torch.bool).item(), *arguments), a, b
        )

    found = [whole(op, b, a) for op in (operator.and_, operator.or_, operator.lshift, operator.rshift)]
    found += [whole(operator.neg, b)]
    found += [truth(op, a, other) for op in ORDERINGS for other in (a, b)]
    found += [truth(op, x, other) for op in (aten.equal.default, aten.allclose.default) for other in (x, y)]
    found += [truth(torch.sym_not, a > b), truth(aten.is_nonzero.default, number)]
    found += [whole(aten._local_scalar_dense.default, ints[1, 1]), whole(torch.sym_int, torch.sym_sqrt(a) * 10)]
    found += [whole(aten.sym_stride.int, x.T, 1), whole(aten.sym_storage_offset.default, x[2])]
    found += [truth(aten.sym_is_contiguous.default, view) for view in (x[1:], x.T)]
    yield [torch.full((), value, dtype=torch.int64) for value in found]


def assertions(x, counts, mask):
    size = counts[0, 0].item()
    one("_assert_async", counts[0, 0]), one("_assert_async.msg", counts[0, 0], "not zero")
    one("_assert_tensor_metadata", x, dtype=torch.float32), one("_assert_scalar", size > 0, "positive")
    each("sym_constrain_range sym_constrain_range_for_size", size, min=0, max=9), one("_print", "checked")
    yield x * size + mask


def effects():
    """Decomposing threads a token through each call that has an effect."""
    _register_effectful_op(aten.cumsum.default, EffectType.ORDERED)  # The case is built in a process of its own.
    return calls(lambda x: [one("cumsum", x, 1), one("_print", "after")], decompose=True)()


PROGRAMS = (unary_prims, binary_prims, aliases, with_numbers, polynomials, factories, reductions, histograms)
PROGRAMS += (linear_algebra, transforms, convolutions, resizes, norms, at_rest, sequences, losses, gpu_kernels)
PROGRAMS += (beyond_export, numbers, assertions)
CASES = {program.__name__: calls(program) for program in PROGRAMS}
CASES["effects"] = effects
