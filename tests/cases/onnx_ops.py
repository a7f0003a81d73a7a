"""torch.onnx.ops, against what PyTorch computes for them."""

import torch
from torch import rand, randint, randn
from torch.onnx.ops import attention, rotary_embedding

from yardstick.suites.programs import case

PACKED = {"q_num_heads": 4, "kv_num_heads": 2}


def on_heads(program):
    def run(batch):
        mask = rand(batch, 1, 3, 5) > 0.4
        mask[..., 0] = True
        return randn(batch, 4, 3, 8), randn(batch, 2, 5, 8), randn(batch, 2, 5, 8), mask

    return lambda: case(program, run(2), run(3))


def packed(x):
    return x.transpose(1, 2).flatten(2)


def plain(q, k, v, mask):
    for other in (k, v):
        torch._check(other.size(0) == q.size(0))
    return (
        attention(q, k, v, is_causal=True)[0],
        attention(q, k, v, mask & mask[:, :, :, 1:2], scale=0.2)[0],
        attention(packed(q), packed(k), packed(v), softcap=1.5, **PACKED)[0],
    )


def cached(q, k, v, _):
    return [attention(packed(q), packed(k), packed(v), None, v, k, is_causal=c, **PACKED)[:3] for c in (False, True)]


def scores(q, k, v, mask):
    return [attention(q, k, v, mask.float(), softcap=2.0, qk_matmul_output_mode=mode) for mode in range(4)]


def rotary():
    def program(x, cos, sin, positions):
        return (
            rotary_embedding(x, cos, sin, positions),
            rotary_embedding(x, cos[positions], sin[positions], interleaved=True),
            rotary_embedding(x, cos[:, :2], sin[:, :2], positions, interleaved=True, rotary_embedding_dim=4),
            rotary_embedding(packed(x), cos[:, :2], sin[:, :2], positions, num_heads=3, rotary_embedding_dim=4),
        )

    return case(
        program, *((randn(batch, 3, 5, 8), randn(9, 4), randn(9, 4), randint(9, (batch, 5))) for batch in (2, 4))
    )


CASES = {"attention": on_heads(plain), "cached": on_heads(cached), "scores": on_heads(scores), "rotary": rotary}
