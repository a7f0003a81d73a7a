"""Layers that a domain pack may fuse, with the shapes and masks on which fused kernels go wrong."""

import torch
from torch import inf, rand, randn
from torch.nn import functional as F
from torch.nn.functional import scaled_dot_product_attention as attend

from yardstick.suites.programs import case


def activations():
    def program(x, weight, bias):
        gelus = [
            F.gelu(y, approximate=form)
            for form in ("none", "tanh")
            for y in (x, x.sum(), x + bias, x + bias[:1], F.linear(x, weight, bias), F.linear(x[0], weight, bias))
        ]
        return gelus, F.silu(x), x * torch.sigmoid(1.702 * x), F.gelu(x.half())

    return case(program, *((randn(2, length, 8), randn(8, 8), randn(8)) for length in (3, 5)))


def residual_norms():
    def program(x, y, weight, bias):
        results = []
        for a, b in ((x, y), (x[:1], y), (x, y[:1]), (x, y[:, :1]), (x[0], y[0]), (x[None], y[None]), (x, bias)):
            total = a + b
            results += [F.layer_norm(total, [8], weight, bias), F.rms_norm(a + b, [8], weight, 1e-3), total * 2]
        return results, F.layer_norm(x + y, [8], weight)

    return case(program, *((randn(batch, 5, 8), randn(batch, 5, 8), randn(8), randn(8)) for batch in (2, 3)))


def on_heads(program, key_heads, more_keys):
    def run(batch, length):
        mask = rand(batch, 4, length, length + more_keys) > 0.3
        mask[0, :, 1] = False
        keys = (batch, key_heads, length + more_keys, 8)
        return randn(batch, 4, length, 8), randn(keys), randn(keys), mask

    return lambda: case(program, run(2, 3), run(3, 6))


def masked(q, k, v, mask):
    bias = torch.where(mask, q[..., :1] * k[:, :1, :, :1].mT, -inf)
    masks = (None, mask, mask[:, :1], mask[:, :1, 1:2], mask[0, 0], mask[0], bias, bias[:, :1].clamp(min=-1e38))
    return (
        [attend(q, k, v, each, enable_gqa=True) for each in masks],
        attend(q, k, v, is_causal=True, scale=0.5, enable_gqa=True),
        attend(q, k, v[..., :4], mask, enable_gqa=True),
        attend(q, k, v, scale=0.0, enable_gqa=True),
    )


def decoder(q, k, v, mask):
    """As transformers writes it, with a sequence that is padded on the left."""
    batch, _, length, width = q.shape
    at = torch.arange(length)
    angles = (at[None, :, None] + mask[:, 0, :, :1].cumsum(1)) * torch.linspace(0.1, 1, width // 2)

    def turned(x, angles):
        both = torch.cat([angles, angles], -1)
        halves = torch.cat([-x[..., width // 2 :], x[..., : width // 2]], -1)
        return x * both.cos().unsqueeze(1) + halves * both.sin().unsqueeze(1)

    def repeated(x):
        return x.unsqueeze(2).expand(batch, 2, 2, length, width).reshape(batch, 4, length, width)

    keys, queries = at.view(1, 1, 1, -1), at.view(1, 1, -1, 1)
    q, k = turned(q, angles), turned(k, angles[:1])
    orders = (keys <= queries, keys <= queries + 1, queries <= keys)
    padded = [attend(q, repeated(k), repeated(v), order & (keys > 0)) for order in orders]
    return padded, attend(q, k, v, is_causal=True, enable_gqa=True)


def triangles_and_samples():
    def program(x, grid):
        samples = [
            F.grid_sample(x, grid, mode, padding, align_corners=mode == "bilinear")
            for mode in ("bilinear", "nearest", "bicubic")
            for padding in ("zeros", "border", "reflection")
        ]
        return samples, x.tril(1), x.long().triu(-1), (x > 0).triu()

    return case(program, *((randn(batch, 2, 5, 6), randn(batch, 3, 4, 2)) for batch in (2, 3)))


CASES = {
    "activations": activations,
    "residual_norms": residual_norms,
    "self_attention": on_heads(masked, 4, 0),
    "cross_attention": on_heads(masked, 4, 2),
    "grouped_attention": on_heads(masked, 2, 0),
    "grouped_attention_with_cache": on_heads(masked, 2, 2),
    "decoder": on_heads(decoder, 2, 0),
    "triangles_and_samples": triangles_and_samples,
}
