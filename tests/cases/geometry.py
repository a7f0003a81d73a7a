"""Kernels, strides, paddings and storage that follow a dynamic size."""

import torch
from torch import randn
from torch.nn import functional as F

from cases._flat import case


def kernels_of_any_size(image, kernel):
    return (
        F.conv2d(image, kernel, kernel[:, 0, 0, 0], stride=(2, 1), padding=1),
        F.conv2d(image, kernel, padding="valid", dilation=(1, 2)),
        F.conv_transpose2d(image, kernel, stride=2, padding=(1, 0), output_padding=(0, 1)),
    )


def settings_from_length(wave, taps):
    share = wave.shape[2] // 4
    return (
        F.conv1d(wave, taps, stride=share, padding=share),
        F.conv1d(wave, taps, dilation=share),
        F.conv_transpose1d(wave, taps, taps[0, 0], stride=3, padding=share, output_padding=wave.shape[2] % 3),
        F.conv_transpose1d(wave, taps, stride=share),
    )


def diagonal_band(x):
    y = x * 2
    rows, columns = y.shape
    return y.as_strided((rows - 1, 2), (columns + 1, 1), columns - 4)


def shared_storage(x):
    first, second = x.neg(), x.cumsum(0)
    row = first[0]
    first.set_(second[1:])
    first[0] += 5
    second.mul_(2)
    row.add_(1)
    first.t_()
    return first + 0, second, row


CASES = {
    "kernels_of_any_size": lambda: case(
        kernels_of_any_size, (randn(1, 2, 9, 11), randn(2, 2, 3, 5)), (randn(1, 2, 7, 12), randn(2, 2, 4, 2))
    ),
    "settings_from_length": lambda: case(
        settings_from_length, *[(randn(1, 2, n), randn(2, 2, 2)) for n in (10, 21, 8)]
    ),
    "diagonal_band": lambda: case(diagonal_band, randn(4, 7), randn(5, 9)),
    "positions_along_axis": lambda: case(lambda x: x * torch._dim_arange(x, -1), randn(2, 5)),
    "shared_storage": lambda: case(shared_storage, randn(4, 2), randn(6, 3)),
}
