"""Fake quantization by fused observers, whose scales follow from the ranges that they have seen."""

import torch
from torch import nn, randn, tensor

from yardstick.suites.programs import Holder, case

RANGES = tensor([[-1, 2], [-3, 0.5], [0.5, 2], [-2, -1], [0, 0], [-1e-5, 2e-5]])


class Observer(nn.Module):
    """Its scales are out of date, as after calibrating with fake quantization off."""

    def __init__(self, ranges, low, high, symmetric, quantizes=1):
        super().__init__()
        self.settings = 0.01, low, high, 1, len(ranges) > 1, symmetric
        state = tensor([0]), tensor([quantizes]), *ranges.T.contiguous(), torch.ones(len(ranges))
        for i, buffer in enumerate((*state, torch.zeros(len(ranges), dtype=torch.int32))):
            self.register_buffer(f"state_{i}", buffer.clone())

    def forward(self, x):
        return torch.fused_moving_avg_obs_fake_quant(x, *self.buffers(), *self.settings)


def observers():
    grids = (0, 255, False), (-128, 127, True), (0, 127, True), (-8, 7, False)
    layers = [Observer(ranges, *grid) for grid in grids for ranges in (RANGES, RANGES[:1])]
    layers.append(Observer(RANGES[:1], *grids[0], quantizes=0))
    model = Holder(lambda self, x: [layer(x) for layer in self.layers], layers=nn.ModuleList(layers))
    return case(model, randn(3, 6), randn(20, 6) * tensor([1, 1, 1, 1, 1, 0.01]))


CASES = {"observers": observers}
