"""The operators of backward passes: each by its name, and whole gradients at other sizes than the example's."""

import torch
from torch import rand, randint, randn, tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F

from cases._calls import calls, each, one
from yardstick.suites.field import layer_case
from yardstick.suites.programs import case

aten = torch.ops.aten


def activations(x, y, unit, mask, v):
    wide = y * 3
    yield each("silu_backward mish_backward hardswish_backward hardsigmoid_backward gelu_backward", x, wide)
    yield each("sigmoid_backward tanh_backward logit_backward", x, unit), one("logit_backward", x, unit, 0.3)
    yield each("threshold_backward hardshrink_backward softshrink_backward", x, y, 0.4)
    yield one("gelu_backward", x, wide, approximate="tanh"), one("hardtanh_backward", x, y, -0.5, 0.7)
    yield one("leaky_relu_backward", x, y, 0.2, False), one("softplus_backward", x, wide, 2, 3)
    yield [one("rrelu_with_noise_backward", x, y, unit, 0.1, 0.3, training, False) for training in (False, True)]
    yield [one("elu_backward", x, 1.5, 1.1, 0.7, is_result, y) for is_result in (False, True)]
    yield one("glu_backward", x[:, :2], y, -1), one("log_sigmoid_backward", x, y, (-y.abs()).exp())
    yield one("native_dropout_backward", x, mask, 2.0), one("_prelu_kernel_backward", x, y, v)
    yield one("_softmax_backward_data", x, y.softmax(0), 0, x.dtype)
    yield one("_log_softmax_backward_data", x, y.log_softmax(-1), -1, x.dtype)


def losses(x, y, unit, number, v, places, image):
    for reduction, g in enumerate((y.sin(), number, number)):
        yield each("mse_loss_backward soft_margin_loss_backward", g, x, y, reduction)
        yield each("huber_loss_backward smooth_l1_loss_backward", g, x, y, reduction, 0.7)
        yield one("binary_cross_entropy_backward", g, unit, y.sigmoid(), v, reduction)
        yield one("nll_loss_backward", number if reduction else y[:, 0], x, places[:, 0], v, reduction, 1, unit[0, 0])
    yield one("nll_loss2d_backward", number, image, image.argmax(1), None, 1, -100, unit[0, 0])
    for order in (0.5, 1.0, 2.0, 3.0, float("inf")):
        yield one("_cdist_backward", unit[:, :3].contiguous(), x, y, order, torch.cdist(x, y, order))
    yield one("_pdist_backward", v[:3], x, 2.0, F.pdist(x))


def movements(x, v, cube, image, volume, places, mask):
    yield one("slice_backward", x, [3, 9], 1, 1, 9, 2), one("select_backward", x, [3, 2, 4], 1, -1)
    yield one("diagonal_backward", v, [4, 5], 1, 0, 1), one("masked_scatter_backward", x, mask, [2, 7])
    yield one("unfold_backward", cube, [2, 11], 1, 4, 2), one("unfold_backward", cube, [20, 4], 0, 4, 9)
    rows = image[0, :3, :, :5]
    yield [one("embedding_dense_backward", rows, places // 2, 5, *rest) for rest in ((-1, False), (1, True))]
    for axes, padded in enumerate((cube, image, volume), 1):
        amounts = [1, 0, 0, 1, 1, 0][: 2 * axes]
        inner = F.pad(padded, [-amount for amount in amounts])
        yield each(f"reflection_pad{axes}d_backward replication_pad{axes}d_backward", padded, inner, amounts)


def pools(image, volume):
    for axes, x in ((2, image), (3, volume)):
        kernel, strides, ones = [3] * axes, [2] * axes, [1] * axes
        y, indices = one(f"max_pool{axes}d_with_indices", x, kernel, strides, ones, ones, True)
        yield one(f"max_pool{axes}d_with_indices_backward", y, x, kernel, strides, ones, ones, True, indices)
        yield one(f"adaptive_max_pool{axes}d_backward", y, x, indices)
        y, indices = one(f"max_pool{axes}d_with_indices", x, strides, ones)
        yield one(f"fractional_max_pool{axes}d_backward", y, x, strides, y.shape[2:], indices)
        yield one(f"_adaptive_avg_pool{axes}d_backward", y, x)
        for options in ((False, True, None), (True, False, None), (True, True, None), (False, True, 5)):
            y = one(f"avg_pool{axes}d", x, kernel, strides, ones, *options)
            yield one(f"avg_pool{axes}d_backward", y, x, kernel, strides, ones, *options)


def resizes(cube, image, volume):
    for axes, (g, linear) in enumerate(((cube, "linear"), (image, "bilinear"), (volume, "trilinear")), 1):
        sizes = list(g.shape[2:]), [*g.shape[:2], *(3, 9, 2)[:axes]]
        yield each(f"upsample_nearest{axes}d_backward _upsample_nearest_exact{axes}d_backward", g, *sizes)
        yield [one(f"upsample_{linear}{axes}d_backward", g, *sizes, corners) for corners in (False, True)]
    smooth = "upsample_bicubic2d_backward _upsample_bilinear2d_aa_backward _upsample_bicubic2d_aa_backward"
    yield each(smooth, image, [4, 6], [2, 4, 9, 5], False)
    yield each(smooth + " upsample_bilinear2d_backward", image, [4, 6], [2, 4, 3, 9], False, 1.5, 0.7)
    yield one("upsample_nearest2d_backward", image, [4, 6], [2, 4, 3, 9], 1.5, 0.7)


def samplings(image, volume):
    for axes, x in ((2, image), (3, volume)):
        grid = (x.flatten()[: x.shape[0] * 6 * axes] * 1.3).view(x.shape[0], *(2, 3, 1)[:axes], axes)
        for mode, padding, corners in ((0, 0, False), (0, 1, True), (0, 2, False), (1, 2, True)):
            g = one(f"grid_sampler_{axes}d", x, grid, 0, 1, False)
            yield one(f"grid_sampler_{axes}d_backward", g, x, grid, mode, padding, corners, [True, True])


def norms(image, v, w, x, y):
    g, every = image.sin(), [True] * 3
    weight = image[0, 0]
    _, mean, factor = one("native_layer_norm", image, [4, 6], weight, weight, 1e-5)
    yield one("native_layer_norm_backward", g, image, [4, 6], mean, factor, weight, weight, every)
    _, mean, factor = one("native_group_norm", image, v, w, 2, 4, 24, 2, 1e-5)
    yield one("native_group_norm_backward", g, image, mean, factor, v, 2, 4, 24, 2, every)
    mean, factor = image.mean((0, 2, 3)), image.var((0, 2, 3), False).rsqrt()
    for training in (False, True):
        yield one("native_batch_norm_backward", g, image, v, w, w.exp(), mean, factor, training, 1e-3, every)
    yield one("_weight_norm_interface_backward", x, y, x[:, :1].contiguous(), y.norm(dim=1, keepdim=True), 0)


def convolutions(image, cube):
    weight = image.flatten()[:48].view(4, 2, 3, 2)
    for transposed, extra in ((False, [0, 0]), (True, [1, 0])):
        settings = [2, 1], [1, 0], [1, 2], transposed, extra, 2
        g = one("convolution", image, weight, None, *settings).sin()
        yield one("convolution_backward", g, image, weight, [4], *settings, [True] * 3)
    line = cube.transpose(0, 1).reshape(2, 4, 4)[:, :, :2].contiguous()
    g = F.conv1d(cube, line, stride=3)
    yield one("convolution_backward", g, cube, line, None, [3], [0], [1], False, [0], 1, [True, True, False])[:2]


def slopes_of(program):
    """The gradients of a sum over the program's result, by each of its float inputs."""

    def slopes(*inputs):
        with torch.enable_grad():
            inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
            return torch.autograd.grad(program(*inputs).sin().sum(), [x for x in inputs if x.requires_grad])

    return slopes


def gradients(program, *runs):
    return layer_case(make_fx(slopes_of(program), tracing_mode="symbolic")(*runs[0]), *runs)


def small_network(image, weight):
    features = F.avg_pool2d(F.silu(F.conv2d(image, weight, stride=2, padding=1)), 2)
    return F.max_pool2d(F.pad(features, (1, 1, 1, 1), "replicate"), 2).softmax(1)


def attention(query, key, bias):
    causal = F.scaled_dot_product_attention(query, key, key * 2, is_causal=True, enable_gqa=True)
    return causal + F.scaled_dot_product_attention(query, key, key, bias > 0, scale=0.3, enable_gqa=True)


def classifier(table, words):
    scores = F.layer_norm(F.embedding(words, table), [5])
    return F.cross_entropy(scores, words % 5)


def pooled_bags(table, indices, offsets, weights):
    modes = [F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")]
    bounds = torch.cat([offsets, torch.ones_like(indices).sum(0, keepdim=True)])
    weighted = F.embedding_bag(indices, table, bounds, mode="sum", per_sample_weights=weights, include_last_offset=True)
    return torch.cat([*modes, weighted])


def bags(*lengths):
    """Equal elements of the table test which row a maximum is credited to."""
    lengths = tensor(lengths)
    count = int(lengths.sum())
    return randint(4, (6, 3)) / 2, randint(6, (count,)), lengths.cumsum(0) - lengths, rand(count)


def lstm(layers, ways, biases):
    """Only a trace with real tensors keeps the layers whole, and it fixes the sizes."""
    shapes = [
        shape
        for inputs in [3] * ways + [4 * ways] * (layers - 1) * ways
        for shape in [(16, inputs), (16, 4), (16,), (16,)][: 4 if biases else 2]
    ]

    def program(x, hidden, cell, *weights):
        results = torch.lstm(x, (hidden, cell), weights, biases, layers, 0.0, True, ways == 2, True)
        return torch.cat([y.flatten() for y in results[: 3 if biases else 1]])

    state = (layers * ways, 2, 4)
    runs = [tuple(randn(shape) / 2 for shape in [(2, 5, 3), state, state, *shapes]) for _ in range(2)]
    graph = make_fx(slopes_of(program))(*runs[0])
    return case(torch.enable_grad()(graph.forward), *runs)  # without gradients the kernel saves nothing


def jacobian():
    def program(x):
        return torch.func.jacrev(lambda v: v.tanh() * v.square().sum())(x)

    return layer_case(make_fx(program)(tensor([0.1, 0.2, 0.3])), randn(3), rand(3))


CASES = {
    program.__name__: calls(program)
    for program in (activations, losses, movements, pools, resizes, samplings, norms, convolutions)
} | {
    "of_images": lambda: gradients(
        small_network, (randn(2, 3, 13, 18), randn(4, 3, 3, 3)), (randn(3, 3, 20, 11), randn(4, 3, 3, 3))
    ),
    "of_attention": lambda: gradients(
        attention, *[(randn(1, 4, n, 8), randn(1, 2, n, 8), randint(4, (n, n))) for n in (5, 9)]
    ),
    "of_embeddings": lambda: gradients(classifier, *[(randn(50, 5), randint(50, (n,))) for n in (7, 300)]),
    "of_bags": lambda: gradients(pooled_bags, bags(2, 0, 3, 4), bags(0, 1, 30, 1, 7, 0)),
    "of_stacked_lstms": lambda: lstm(2, 2, biases=True),
    "of_an_lstm_without_biases": lambda: lstm(1, 1, biases=False),
    "jacobian": jacobian,
}
