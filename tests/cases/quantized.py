"""The quantized_decomposed operators, and fake quantization. Scales that are powers of 2 make ties exact."""

import torch
import torch.ao.quantization.fx._decomposed
from torch import int8, int16, int32, rand, randint, randn, tensor, uint8
from torch.nn import functional as F

from yardstick.suites.programs import Holder, case

Q = torch.ops.quantized_decomposed
RANGES = [(-128, 127, int8), (0, 255, uint8), (0, 127, uint8), (-8, 7, int8), (-300, 900, int16), (-9999, 9999, int32)]


def with_ties(*shape):
    return (randn(shape) * 160).round() / 8


def on_rows(program):
    return lambda: case(program, with_ties(3, 8), with_ties(5, 8))


def per_tensor(x):
    results = []
    for levels in RANGES:
        q = Q.quantize_per_tensor(x, 0.25, 3, *levels)
        results += [q, Q.dequantize_per_tensor(q, 0.25, 3, *levels)]
    return results, Q.dequantize_per_tensor(q, 0.1, 0, *levels)


def per_tensor_at_run_time():
    def program(x, scale, zero, low, high):
        q = Q.quantize_per_tensor.tensor(x, scale, zero, -8, 7, int8)
        r = Q.quantize_per_tensor.tensor2(x, scale, zero, low, high, int8)
        return q, r, Q.dequantize_per_tensor.tensor(q, scale, zero, -8, 7, int8)

    return case(program, (with_ties(3, 8), tensor([0.5]).double(), tensor([-3]), tensor(-20), tensor(30)))


def per_channel(x):
    scales, zeros = 2.0 ** (torch.arange(8) % 3 - 2).double(), torch.arange(8) % 5
    results = []
    for levels in RANGES:
        q = Q.quantize_per_channel(x, scales, zeros, 1, *levels)
        results += [q, Q.dequantize_per_channel(q, scales, zeros, 1, *levels)]
    wrapping = Q.dequantize_per_channel(results[2], scales, zeros.to(uint8) + 9, 1, *RANGES[1])
    return results, wrapping, Q.dequantize_per_channel(q, scales, None, 1, *levels)


def per_group():
    def program(x, scales, zeros):
        q = Q.quantize_per_channel_group(x, scales, zeros, -8, 7, int8, 4)
        kinds = (zeros, zeros.to(int8), zeros + 0.5, None)
        return q, [Q.dequantize_per_channel_group(q, scales, z, -8, 7, int8, 4, torch.float32) for z in kinds]

    return case(program, (with_ties(5, 8), 2.0 ** randint(-2, 3, (5, 2)), randint(-4, 4, (5, 2))))


def per_token(x):
    x = x.view(1, -1, 8)
    results = []
    for choose in (Q.choose_qparams_per_token, Q.choose_qparams_per_token_asymmetric):
        scales, zeros = choose(x, int8)
        q = Q.quantize_per_token(x, scales, zeros, -128, 127, int8)
        results += [q, scales.float(), zeros.long(), Q.dequantize_per_token(q, scales, zeros, -128, 127, int8, x.dtype)]
    return results


def chosen(x):
    choices = (Q.choose_qparams.tensor, Q.choose_qparams_symmetric.tensor)
    return [choose(y, *levels[:2], 1e-4, levels[2]) for choose in choices for y in (x, x * 0) for levels in RANGES[:2]]


def fake(x):
    scales, zeros = 2.0 ** (torch.arange(8) % 3 - 2), torch.arange(8, dtype=int32) % 5
    return (
        [torch.fake_quantize_per_tensor_affine(x, 0.25, 3, low, high) for low, high, _ in RANGES],
        torch.fake_quantize_per_tensor_affine(x, scales[0], zeros[3], 0, 15),
        torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, -8, 7),
    )


def quantized_cnn():
    def requantized(x, scale, zero):
        return Q.dequantize_per_tensor(Q.quantize_per_tensor(x, scale, zero, 0, 127, uint8), scale, zero, 0, 127, uint8)

    def program(self, x):
        filters = Q.dequantize_per_channel(self.filters, self.scales, self.zeros, 0, -127, 127, int8)
        x = requantized(F.conv2d(requantized(x, 1 / 32, 64), filters, self.bias).relu(), 1 / 8, 0)
        weight = Q.dequantize_per_tensor(self.weight, 1 / 256, 0, -127, 127, int8)
        return requantized(F.linear(F.max_pool2d(x, 2).flatten(1), weight), 1 / 2, 60)

    members = {
        "filters": randint(-127, 128, (16, 3, 5, 5), dtype=int8),
        "scales": 2.0 ** randint(-9, -6, (16,)).double(),
        "zeros": torch.zeros(16, dtype=torch.int64),
        "bias": (rand(16) * 8).round() / 8,
        "weight": randint(-127, 128, (10, 144), dtype=int8),
    }
    return case(Holder(program, **members), randn(2, 3, 10, 10), randn(3, 3, 10, 10))


CASES = {
    "per_tensor": on_rows(per_tensor),
    "per_tensor_at_run_time": per_tensor_at_run_time,
    "per_channel": on_rows(per_channel),
    "per_group": per_group,
    "per_token": lambda: case(per_token, randn(3, 8), randn(5, 8)),
    "chosen": on_rows(chosen),
    "fake": lambda: case(fake, with_ties(5, 8)),
    "quantized_cnn": quantized_cnn,
}
