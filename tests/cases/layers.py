"""Products, convolutions, normalizations, attention and recurrent layers: dynamic sizes, dtypes, odd arguments."""

from math import inf, nan

import torch
from torch import nn, randint, randn, tensor
from torch.nn import functional as F

from yardstick.suites.programs import Holder, case

aten = torch.ops.aten


def layer(module, *runs):
    return case(Holder(lambda m, *inputs: m.layer(*inputs), layer=module), *runs)


def softmaxes(x):
    return (
        x.softmax(0),
        x.log_softmax(-2),
        x[0, 0, 0].softmax(0),
        aten._safe_softmax(x.log().nan_to_num(-inf, neginf=-inf), 1),
    )


def products(x, w):
    ignored = torch.full((1,), nan, dtype=x.dtype)
    return (
        F.linear(x, w, w[:, 0]),
        F.linear(x[0], w[0]),
        torch.addmm(ignored, x, w.T, beta=0, alpha=2),
        torch.addmm(w[:, 1], x, w.T, beta=0.1, alpha=x.shape[0]),
        torch.inner(x, w[None]),
    )


def convolutions(x, w):
    return (
        F.conv2d(x, w, w[:, 0, 0, 0], stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
        F.conv2d(x[0], w, padding="same", groups=2),
        F.conv_transpose2d(x, w, None, stride=(2, 3), padding=(2, 1), output_padding=(1, 0), groups=2),
        F.conv_transpose2d(x, w, None, stride=2, output_padding=(2, 3), dilation=4),
    )


def convolution_runs(make):
    return (make(2, 4, 5, 6), make(4, 2, 2, 3)), (make(3, 4, 8, 7), make(4, 2, 2, 3))


def fold_what_was_unfolded(x):
    window = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 2), "stride": (1, 2)}
    columns = F.unfold(x, **window)
    return columns, F.fold(columns, (5, 6), **window), F.fold(columns[0], (5, 6), **window)


def norms(x, w):
    return (
        F.group_norm(x, 2, w, w.flip(0)),
        F.group_norm(x, 4, None, w),
        F.instance_norm(x, weight=w),
        F.batch_norm(x, w, w.abs() + 1, w),
        F.layer_norm(x.mT, [4], None, w),
        F.rms_norm(x.mT, [4], w),
    )


def norm_runs(dtype, scale=1):
    return [((randn(n, 4, n + 3) * scale).to(dtype), randn(4).to(dtype)) for n in (2, 3)]


def training_norms(self, x):
    y = F.instance_norm(x, self.mean, self.var, momentum=0.2)
    z = F.batch_norm(x, self.mean, self.var, training=True)
    return y, z, self.mean * 1, self.var * 1


def attentions(q, k, v, keep):
    attend = F.scaled_dot_product_attention
    added = torch.zeros_like(keep, dtype=q.dtype).masked_fill(~keep, -inf)
    return (
        attend(q, k, v, keep, enable_gqa=True),
        attend(q, k, v, added, scale=0.3, enable_gqa=True),
        attend(q, k, v, is_causal=True, enable_gqa=True),
        attend(q[:, :2], k, v, keep[0].expand(2, -1, -1)),
        attend(q[0], k[0, :1], v[0, :1], scale=-1.0),
    )


def attention_runs(dtype):
    def run(batch, queries, keys):
        keep = torch.arange(keys) < torch.arange(batch).view(-1, 1, 1, 1) * 2  # the first sample sees nothing
        shapes = (batch, 4, queries, 8), (batch, 2, keys, 8), (batch, 2, keys, 6)
        return *(randn(shape).to(dtype) for shape in shapes), keep

    return run(2, 3, 5), run(3, 7, 4)


def repeated_heads(q, k, v, keep):
    def repeat(x, axis):
        return x.unsqueeze(axis).expand(-1, 2, 2, -1, -1).reshape(x.shape[0], 4, *x.shape[2:])

    # Only along axis 2 does a head serve neighbouring queries.
    return [F.scaled_dot_product_attention(q, repeat(k, axis), repeat(v, axis), keep) for axis in (2, 1)]


def fused_encoder_layer(self, x, padding):
    a = self.layer.self_attn
    projections = a.in_proj_weight, a.in_proj_bias, a.out_proj.weight, a.out_proj.bias
    rest = [p for name in ("norm1", "norm2", "linear1", "linear2") for p in getattr(self.layer, name).parameters()]
    return (
        aten._transformer_encoder_layer_fwd(x, 8, 2, *projections, True, True, 1e-5, *rest, padding, 1),
        *aten._native_multi_head_attention(x, x, x, 8, 2, *projections, padding, True, True, 1),
    )


def rotate_half(x):
    return torch.cat((-x[..., 4:], x[..., :4]), -1)


def spelled_out(x, weight, angles):
    wide = x.to(torch.float32)
    x = weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)
    tables = torch.cat((angles, angles), -1), torch.cat((angles, angles * 2), -1)  # only the first may be fused
    return [x * t.cos().to(x.dtype).unsqueeze(1) + rotate_half(x) * t.sin().to(x.dtype).unsqueeze(1) for t in tables]


def spelled_out_runs(dtype):
    return [(randn(n, 2, n + 2, 8).to(dtype), randn(8).to(dtype), randn(1, n + 2, 4)) for n in (2, 3)]


def cells(self, x):
    return *self.lstm(x), self.gru(x), self.rnn(x[0])


def bags(weight, ids, offsets):
    return [F.embedding_bag(ids, weight, offsets, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")]


def losses(scores, target, weight):
    return (
        F.cross_entropy(scores, target, weight, ignore_index=1, label_smoothing=0.2),
        F.cross_entropy(scores, scores.flip(1).softmax(1), weight, label_smoothing=0.1),
        F.multi_margin_loss(scores, target, p=2, weight=weight),
        F.pdist(scores, 3),
        torch.cdist(scores, scores[:2] + 1, compute_mode="use_mm_for_euclid_dist"),
    )


CASES = {
    "softmaxes": lambda: case(softmaxes, randn(2, 2, 3), randn(3, 2, 4)),
    "products": lambda: case(products, (randn(2, 3), randn(4, 3)), (randn(5, 3), randn(4, 3))),
    "products_float64": lambda: case(products, (randn(2, 3).double(), randn(4, 3).double())),
    "convolutions": lambda: case(convolutions, *convolution_runs(randn)),
    "convolutions_float64": lambda: case(convolutions, *convolution_runs(lambda *n: randn(n).double())),
    "convolutions_beyond_2_53": lambda: case(convolutions, *convolution_runs(lambda *n: randint(2**29, n))),
    "fold": lambda: case(fold_what_was_unfolded, randn(2, 3, 5, 6), randn(3, 3, 5, 6)),
    "norms": lambda: case(norms, *norm_runs(torch.float32)),
    "norms_float16": lambda: case(norms, *norm_runs(torch.float16, 300)),
    "norms_float64": lambda: case(norms, *norm_runs(torch.float64)),
    "norms_in_training": lambda: case(
        Holder(training_norms, mean=randn(3), var=torch.ones(3)), randn(2, 3, 4), randn(4, 3, 5)
    ),
    "attention": lambda: case(attentions, *attention_runs(torch.float32)),
    "attention_float16": lambda: case(attentions, *attention_runs(torch.float16)),
    "attention_float64": lambda: case(attentions, *attention_runs(torch.float64)),
    "repeated_heads": lambda: case(repeated_heads, attention_runs(torch.float32)[1]),
    "fused_encoder_layer": lambda: case(
        Holder(fused_encoder_layer, layer=nn.TransformerEncoderLayer(8, 2, 8).requires_grad_(False)),
        (randn(2, 3, 8), tensor([[False, False, True], [False, False, False]])),
    ),
    "spelled_out_layers": lambda: case(spelled_out, *spelled_out_runs(torch.float32)),
    "spelled_out_layers_float16": lambda: case(spelled_out, *spelled_out_runs(torch.float16)),
    "lstm_with_projections": lambda: layer(nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2), randn(3, 2, 3)),
    "gru_float64": lambda: layer(nn.GRU(3, 4, bias=False).double(), randn(3, 2, 3).double(), randn(3, 4, 3).double()),
    "gru_with_an_empty_batch": lambda: layer(nn.GRU(3, 4), randn(3, 2, 3), randn(3, 0, 3)),
    "rnn_unbatched": lambda: layer(nn.RNN(3, 4, 2, "relu", bidirectional=True), randn(3, 3)),
    "cells": lambda: case(
        Holder(cells, lstm=nn.LSTMCell(3, 4), gru=nn.GRUCell(3, 4), rnn=nn.RNNCell(3, 4)), randn(2, 3), randn(4, 3)
    ),
    "bags_with_empty_ones": lambda: case(
        bags,
        (randn(5, 3), tensor([1, 2, 4, 4, 0]), tensor([0, 0, 3])),
        (randn(5, 3), tensor([2, 3, 1]), tensor([0, 1, 1, 3])),
    ),
    "bags_of_rows": lambda: layer(nn.EmbeddingBag(5, 3, mode="max"), randint(5, (2, 3)), randint(5, (3, 4))),
    "losses": lambda: case(
        losses, (randn(3, 4), tensor([0, 1, 3]), torch.rand(4)), (randn(5, 4), tensor([2, 2, 1, 0, 3]), torch.rand(4))
    ),
}
