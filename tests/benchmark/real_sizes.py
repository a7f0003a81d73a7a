"""The programs of cost.py. Each is (program, a function from a size to its inputs, the real size)."""

import torch
import torchvision
from torch import linalg, rand, randint, randn
from torch.nn import functional as F


def vector(program, size=1_000_000):
    return program, randn, size


def rows(program, size=2000):
    return program, lambda n: randn(n, 512), size


def square(program, size=128):
    return program, lambda n: randn(n, n), size


def image(program, size=128, channels=32):
    return program, lambda n: randn(1, channels, 2 * n, 2 * n + 2), size // 2


def photo(program):
    return program, lambda n: randint(256, (1, 3, 4 * n, 5 * n), dtype=torch.uint8), 250


def integers(program, size=1_000_000):
    return program, lambda n: randint(1, 1000, (n,)), size


def indexed(program):
    """Rows, and for each the row that it goes to. Row 0 gets many."""
    return program, lambda n: (randn(n, 32), (rand(n) ** 3 * n).long()), 20_000


def points(program):
    return program, lambda n: (randn(n, 128), randn(n + 1, 128)), 1000


def bags(mode):
    def inputs(n):
        lengths = randint(1, 11, (n,))
        lengths[0] = n // 8 + 1
        return randn(1000, 64), randint(1000, (int(lengths.sum()),)), lengths.cumsum(0) - lengths

    return lambda table, i, offsets: F.embedding_bag(i, table, offsets, mode=mode), inputs, 4096


def regions(program):
    """Most are small, and one covers the image."""

    def inputs(n):
        corners = rand(n, 2) * 80
        boxes = torch.cat([torch.zeros(n, 1), corners, corners + rand(n, 2) * 20], 1)
        boxes[0] = torch.tensor([0, 0, 0, 99, 99])
        return randn(1, 64, 100, 100), boxes

    return program, inputs, 300


def resized(mode, **options):
    return lambda x: F.interpolate(x, (224, 224), mode=mode, **options)


def written_by_rows(x):
    y = torch.zeros_like(x)
    for t in range(x.shape[1]):
        y[:, t] = x[:, t] + (y[:, t - 1] if t else 0)
    return y


def written_by_blocks(x):
    y = x.clone()
    for start in range(0, x.shape[1], 2):
        y[:, start : start + 2] *= 2
    return y


def spread(index, x):
    return index[:, None].expand_as(x)


def positive(a):
    return a @ a.mT + torch.eye(a.shape[0])


def adjacency(x, i):
    return torch.sparse_coo_tensor(torch.stack([i, i.flip(0)]), x[:, 0], (20_000, 20_000))


PROGRAMS = {
    "gelu": vector(F.gelu),
    "atan2": vector(lambda x: torch.atan2(x, x + 1)),
    "erfinv": vector(lambda x: x.tanh().erfinv()),
    "lgamma": vector(torch.lgamma),
    "igamma": vector(lambda x: torch.igamma(x.abs(), x * x), 100_000),
    "bessel": vector(torch.special.i0),
    "remainder": vector(lambda x: x % 0.3),
    "round": vector(lambda x: x.round(decimals=2)),
    "float_bits": vector(lambda x: x.view(torch.int32) + 1),
    "complex_product": vector(lambda x: (torch.complex(x, x) * torch.complex(x, -x)).abs()),
    "bitwise": integers(lambda i: (i & 77) ^ (i >> 3)),
    "floor_divide": integers(lambda i: i // 7),
    "gcd": integers(lambda i: torch.gcd(i, i.flip(0)), 100_000),
    "bincount": integers(torch.bincount),
    "unique": integers(lambda i: torch.unique(i, return_inverse=True), 200_000),
    "isin": integers(lambda i: torch.isin(i, i[::2] * 3), 50_000),
    "one_hot": integers(lambda i: F.one_hot(i, 1000), 5000),
    "repeat_interleave": integers(lambda i: i.repeat_interleave(i % 5), 200_000),
    "histc": vector(lambda x: torch.histc(x, 64)),
    "searchsorted": vector(lambda x: torch.searchsorted(x.exp().cumsum(0), x * 1000), 200_000),
    "bucketize": vector(lambda x: torch.bucketize(x, torch.linspace(-3, 3, 256))),
    "masked_select": vector(lambda x: x[x > 0]),
    "masked_scatter": vector(lambda x: x.masked_scatter(x > 0, x.flip(0))),
    "sort": rows(lambda x: x.sort()[0]),
    "top_k": rows(lambda x: x.topk(5)[1]),
    "median": rows(lambda x: x.median(1)[0]),
    "mode": rows(lambda x: x.round().mode(1)[0]),
    "quantile": rows(lambda x: x.quantile(0.3, 1)),
    "argmax": rows(lambda x: x.argmax(1)),
    "variance": rows(lambda x: x.var(0)),
    "logsumexp": rows(lambda x: x.logsumexp(1)),
    "cumsum": rows(lambda x: x.cumsum(0)),
    "cumprod": rows(lambda x: x.cumprod(0)),
    "cummax": rows(lambda x: x.cummax(0)[0]),
    "logcumsumexp": rows(lambda x: x.logcumsumexp(1)),
    "layer_norm": rows(lambda x: F.layer_norm(x, (512,))),
    "cross_entropy": rows(lambda x: F.cross_entropy(x, x.argmin(1))),
    "roll": rows(lambda x: x.roll(3, 1).flip(0)),
    "unfold": rows(lambda x: x.unfold(1, 8, 2) * 2),
    "as_strided": rows(lambda x: x.as_strided((x.shape[0] - 1, 512), (511, 1)) * 2),
    "strided_write": rows(lambda x: x.slice_scatter(x[:, 1::2], 1, 0, None, 2)),
    "row_of_writes": (written_by_rows, lambda n: randn(n, 256, 64), 64),
    "row_of_slice_writes": (written_by_blocks, lambda n: randn(n, 256, 64), 64),
    "triangle": square(torch.tril, 1000),
    "diagonal": square(lambda a: a.diagonal().diag_embed(), 1000),
    "kron": (lambda a: torch.kron(a, a), lambda _: randn(40, 40), 40),
    "einsum": square(lambda a: torch.einsum("ij,jk,kl->il", a, a, a), 400),
    "solve": square(lambda a: linalg.solve(a, a[:, :4])),
    "inverse": square(linalg.inv),
    "determinant": square(lambda a: linalg.slogdet(a)[1]),
    "cholesky": square(lambda a: linalg.cholesky(positive(a))),
    "qr": square(lambda a: linalg.qr(a)[1]),
    "singular_values": square(linalg.svdvals),
    "eigenvalues": square(linalg.eigvalsh),
    "matrix_exp": square(linalg.matrix_exp),
    "small_inverses": (linalg.inv, lambda n: randn(n, 4, 4), 10_000),
    "small_rotations": (lambda a: linalg.svd(a)[0].abs(), lambda n: randn(n, 3, 3), 10_000),
    "tall_pseudoinverse": (linalg.pinv, lambda n: randn(n, 6), 2000),
    "index_add": indexed(lambda x, i: torch.zeros_like(x).index_add(0, i, x)),
    "index_put": indexed(lambda x, i: x.index_put((i,), x, accumulate=True)),
    "scatter_max": indexed(lambda x, i: x.scatter_reduce(0, spread(i, x), x, "amax")),
    "scatter_mean": indexed(lambda x, i: x.scatter_reduce(0, spread(i, x), x, "mean")),
    "gather": indexed(lambda x, i: x.gather(0, spread(i, x)) + x[i]),
    "sparse_product": indexed(lambda x, i: torch.sparse.mm(adjacency(x, i), torch.ones(20_000, 32))),
    "bag_sum": bags("sum"),
    "bag_max": bags("max"),
    "cdist": points(torch.cdist),
    "cdist_manhattan": points(lambda a, b: torch.cdist(a, b, 1)),
    "pdist": points(lambda a, _: F.pdist(a)),
    "cosine_similarity": points(lambda a, b: F.cosine_similarity(a, b[1:])),
    "vmap": points(lambda a, b: torch.vmap(lambda row: (b @ row).softmax(0))(a)),
    "fft": vector(lambda x: torch.fft.rfft(x).abs(), 65_536),
    "fft_of_any_length": vector(lambda x: torch.fft.irfft(torch.fft.rfft(x)), 48_000),
    "fft_of_rows": rows(lambda x: torch.fft.rfft(x).abs()),
    "fft2": image(lambda x: torch.fft.rfft2(x).abs()),
    "stft": (
        lambda x: torch.stft(x, 400, 160, window=torch.hann_window(400), return_complex=True).abs(),
        lambda n: randn(100 * n),
        4800,
    ),
    "convolution": image(lambda x: F.conv2d(x, torch.ones(32, 32, 3, 3))),
    "transposed_convolution": image(lambda x: F.conv_transpose2d(x, torch.ones(32, 8, 4, 4), stride=2)),
    "max_pool": image(lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True)),
    "adaptive_average": image(lambda x: F.adaptive_avg_pool2d(x, 7)),
    "adaptive_max": image(lambda x: F.adaptive_max_pool2d(x, 7)),
    "group_norm": image(lambda x: F.group_norm(x, 8)),
    "reflection": image(lambda x: F.pad(x, (3, 3, 3, 3), "reflect")),
    "circular_padding": image(lambda x: F.pad(x, (3, 3, 3, 3), "circular")),
    "im2col": image(lambda x: F.unfold(x, 3, padding=1)),
    "fold": (lambda x: F.fold(x, (64, 64), 7, padding=3), lambda n: randn(n, 49, 64 * 64), 32),
    "grid_sample": image(lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False)),
    "nearest": image(resized("nearest")),
    "bilinear": image(resized("bilinear")),
    "bicubic": image(resized("bicubic")),
    "antialiased_bilinear": image(resized("bilinear", antialias=True), 1000, 3),
    "antialiased_bicubic": image(resized("bicubic", antialias=True), 1000, 3),
    "antialiased_bytes": photo(resized("bicubic", antialias=True)),
    "bilinear_bytes": photo(resized("bilinear")),
    "attention": (lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), lambda n: randn(1, 8, n, 64), 512),
    "roi_align": regions(lambda x, boxes: torchvision.ops.roi_align(x, boxes, 7, aligned=True)),
    "roi_pool": regions(lambda x, boxes: torchvision.ops.roi_pool(x, boxes, 7)),
    "nms": regions(lambda _, boxes: torchvision.ops.nms(boxes[:, 1:], boxes[:, 1], 0.5)),
}
