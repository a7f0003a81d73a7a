"""Programs that hold the ONNX operators which have expansions, for test_expansions.py."""

import torch
from torch.nn import functional as F

from cases._calls import calls
from yardstick.suites.programs import case

# No built-in rule emits these ONNX operators, so a config maps an operator of our own to each.
LIBRARY = torch.library.Library("nodes", "FRAGMENT")
for signature, function in {
    "softsign(Tensor x)": F.softsign,
    "eye_like(Tensor x)": lambda x: torch.ones_like(x).triu(1).tril(1),
    "one_hot(Tensor x)": lambda x: F.one_hot(x % 4, 4).movedim(2, 1) * 3 + 2,
    "log_sum(Tensor x)": lambda x: x.sum(1, keepdim=True).log(),
    "log_sum_exp(Tensor x)": lambda x: x.logsumexp(1, keepdim=True),
    "sum(Tensor x)": lambda x: x.long().sum(1, keepdim=True).to(x.dtype),
    "product(Tensor x)": lambda x: x.long().prod(1, keepdim=True).to(x.dtype),
    "space_to_depth(Tensor x)": lambda x: F.pixel_unshuffle(x, 2).unflatten(1, (-1, 4)).transpose(1, 2).flatten(1, 2),
    "shift(Tensor x, Tensor count)": torch.bitwise_right_shift,
}.items():
    LIBRARY.impl(LIBRARY.define(f"{signature} -> Tensor"), function, "CompositeExplicitAutograd")


def foreign(x, unit, counts, places, image):
    nodes = torch.ops.nodes
    yield nodes.softsign(x), nodes.eye_like(x), nodes.one_hot(places - 2), nodes.log_sum(unit)
    yield nodes.shift((counts * 40).byte(), places.byte()), nodes.log_sum_exp(x * 100), nodes.space_to_depth(image)
    yield nodes.sum(counts.to(torch.uint64)), nodes.product(counts.to(torch.uint64))


def functions(x, unit, large):
    yield unit.acos(), unit.asin(), unit.atanh(), large.acosh(), x.asinh(), x.atan()
    yield x.cos(), x.tan(), x.cosh(), x.sinh(), (x * 3).floor(), x**5, x**-4, x.reciprocal()


def choices(ints, counts, mask):
    yield torch.where(mask, ints, counts), torch.where(mask, ints > 0, counts > 2)


def reductions(x):
    yield x.argmax(1), x.argmin(0), x.norm(1, 1), x.norm(2, 0), x.mean(1), x.var(1)


def layers(x, y, v, w, image, places):
    yield F.batch_norm(image, v, w.exp(), w, v), F.rms_norm(x, [4], v), x.repeat(2, 1, 2)
    yield x.scatter(1, places[:, :2], y)


def signals(image, x, ints, counts):
    signal, kernel = image.flatten(2), x.new_ones(image.size(1), 1, 2)
    yield F.conv1d(signal, kernel, groups=image.size(1), padding=1), F.conv_transpose1d(signal, kernel, stride=2)
    yield F.max_pool1d(signal, 3, 2), F.avg_pool1d(signal, 2), x.softmax(1), x.log_softmax(0)
    yield ints @ counts.T, ints.div(counts + 1, rounding_mode="trunc"), ints.to(torch.uint8)
    yield torch.fft.rfft(signal[..., :1].expand(-1, -1, 4103) + torch.arange(4103) % 3).abs() / 4103


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = torch.nn.LSTM(4, 3), torch.nn.GRU(4, 3, bidirectional=True)

    def forward(self, x):
        return self.lstm(x), self.gru(x)


CASES = {program.__name__: calls(program) for program in (foreign, functions, choices, reductions, layers, signals)}
CASES["recurrent"] = lambda: case(Recurrent(), torch.randn(5, 2, 4))
