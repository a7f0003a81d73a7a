"""Programs for torch.jit.script. Each takes a matrix of three columns."""

import torch
from torch import Tensor, nn


def if_on_data(x):
    if x.sum() > 0:
        y, scale = x.relu(), 2
    else:
        y, scale = x[:1] - 1, 3
    return y * scale


def early_return(x):
    if x.sum() > 0:
        return x + 1
    y = x * 2
    if y.min() < -5:
        return y.abs()
    return y


def for_over_rows(x):
    total = torch.zeros(3)
    for i in range(x.size(0)):
        total = total * 0.5 + x[i] * i
    return total


def while_with_break(x):
    turns = 0
    while turns < 10:
        x = x * 1.5
        if x.abs().max() > 20:
            break
        turns += 1
    return x + turns


def return_from_a_loop(x):
    for i in range(x.size(0)):
        if x[i].sum() > 1:
            return x[i] * 2
    return x.sum(0)


def writes_in_a_loop(x):
    y = torch.zeros_like(x)
    first = y[0]
    total = torch.ones(3)
    for i in range(x.size(0)):
        total += x[i]
        y[i] = total + first
        if total.sum() > 3:
            y[i, 1:].mul_(-1)
    return y + first + total


def writes_in_a_branch(x):
    y = x.clone()
    column = y[:, 0]
    if x.sum() > 0:
        column.add_(1)
    else:
        y.mul_(2)
    return y + column[:, None]


def growing_tensor(x):
    y = x[:1]
    for row in x:
        y = torch.cat([y, row[None] + y.sum()])
    return y


def fixed_lists(x):
    parts: list[Tensor] = []
    for i in range(3):
        parts.append(x * i)
    nested = [parts]
    nested[0].append(x + 1)
    parts[1].add_(5)
    last = parts.pop()
    named = {"a": last, f"b{len(parts)}": torch.cat(parts[::-1])}
    a, b, c = x.unbind(1)
    return named["a"] + named["b3"].sum() + (a * b - c)[:, None]


def optionals_and_checks(x):
    bias: Tensor | None = None
    if x.size(1) == 3:
        bias = x[0]
    if x.dim() != 2 or x.dtype != torch.float32:
        raise ValueError("needs a matrix of floats")
    assert x.size(0) < 100, "too many rows"
    if bias is not None and torch.promote_types(x.dtype, torch.int64) == torch.float32:
        x = x + bias
    rows = x.size(0)
    return x.to(torch.promote_types(x.dtype, torch.float64)).to(x.dtype)[: (rows + 1) // 2] / (
        float(rows) ** 0.5
    ) + max(rows % 3, 1)


def append_in_a_loop(x):
    state = torch.zeros(3)
    states = [state]
    for i in range(x.size(0)):
        state = torch.tanh(state + x[i])
        states.append(state)
    return torch.stack(states)


def append_in_a_branch(x):
    kept = [x[0]]
    for i in range(x.size(0)):
        if x[i].sum() > 0:
            kept.append(x[i, :2] + kept[-1].sum())
    return torch.cat(kept) * len(kept)


# The lowest opset of each
def numbers_of_a_tensor(x):
    sums: list[list[float]] = torch.stack([x.sum(0), x[0]]).tolist()
    places: list[int] = x.argmax(0).tolist()
    flags: list[bool] = (x[0] > 0).tolist()
    return x[places[1]] * sums[1][2] + len(sums[0]) + (sums[0][0] if flags[0] else 2.0)


def numbers_of_any_count(x):
    rows: list[list[float]] = x.tolist()
    places: list[int] = x.argmax(1).tolist()
    flags: list[bool] = (x[:, 0] > 0).tolist()
    total = 0.0
    for i, place in enumerate(places):
        total = total * 0.5 + (rows[i][place] if flags[i] else 2.0)
    counted = len(rows) + sum(places[1:]) + max(places) - min(places) + int(any(flags)) + int(all(flags))
    return torch.tensor(rows[-1]) * total + counted, torch.tensor(places)


def pieces_of_listed_lengths(x):
    lengths: list[int] = (x > 0).sum(1).tolist()
    total = torch.zeros(())
    for piece in x[x > 0].split(lengths):
        total = total * 0.5 + piece.sum()
    return total


def nearest_rotation(x):
    u, _, vh = torch.linalg.svd(x.T @ x.cos() + torch.eye(3))
    return u @ vh


def pieces_of_any_count(x):
    rows = x.unbind(0)
    total = torch.zeros(3)
    for row in rows:
        total = total * 0.5 + row
    for piece in x.split(2):
        total = total * 0.5 + piece.sum(0)
    for piece in x.chunk(3):
        total = total * 0.5 + piece.sum(0)
    return total * len(rows)


def changes_to_a_sequence(x):
    rows = [x[i] * 2 for i in range(x.size(0))]
    rows.insert(-1, x[0] * 2)
    rows.insert(100, x[0] * 3)
    rows.insert(-100, x[0] * 4)
    del rows[-2]
    last, second = rows.pop(), rows.pop(1)
    return torch.stack(rows) + last * second


def filled_in_a_loop(x):
    seen = torch.zeros(0)
    for i in range(x.size(0)):
        seen = x[i : i + 1] if len(seen) == 0 else torch.cat([seen * 2, x[i : i + 1]])
    return seen


PROGRAMS = {
    numbers_of_a_tensor: 9,
    numbers_of_any_count: 9,
    pieces_of_listed_lengths: 11,
    nearest_rotation: 9,
    filled_in_a_loop: 9,
    pieces_of_any_count: 11,
    changes_to_a_sequence: 11,
    if_on_data: 9,
    early_return: 9,
    for_over_rows: 9,
    while_with_break: 9,
    return_from_a_loop: 9,
    writes_in_a_loop: 9,
    writes_in_a_branch: 9,
    growing_tensor: 9,
    fixed_lists: 9,
    optionals_and_checks: 9,
    append_in_a_loop: 11,
    append_in_a_branch: 14,
}


def write_to_either(x):
    a, b = x + 1, x + 2
    either = a if x.sum() > 0 else b
    either.add_(1)
    return a + b


def write_after_append(x):
    y = x + 1
    seen: list[Tensor] = []
    for _ in range(x.size(0)):
        seen.append(y)
        y.add_(1)
    return torch.stack(seen)


def write_in_the_first_turn(x):
    start = x + 1
    y = start
    total = torch.zeros_like(x)
    for _ in range(x.size(0)):
        total = total + start
        y.add_(1)
        y = y * 2
    return total + y


def write_to_a_piece(x):
    y = x + 1
    y.unbind(0)[0].add_(1)
    return y


UNCLEAR = [write_to_a_piece, write_to_either, write_after_append, write_in_the_first_turn]


def of_a_list(features: list[Tensor], scale: Tensor):
    features.append(features[0] * scale)
    return torch.cat([feature.sum(1) for feature in features]) * len(features)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, bias: Tensor | None = None):
        if bias is not None:
            x = x + bias
        if self.calls > 0:
            x = x * 2
        self.calls += 1
        return x


class History(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.seen = torch.zeros(shape)

    def forward(self, x):
        self.seen = torch.cat([self.seen, x])
        return self.seen.mean(0)


class Streaming(nn.Module):
    """Its state is empty at first, and again whenever the batch changes."""

    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(5, 4)
        self.state, self.context, self.batch = torch.zeros(0), torch.zeros(0), 0

    def forward(self, x):
        if self.batch != 0 and self.batch != x.size(0):
            self.state, self.context = torch.zeros(0), torch.zeros(0)
        if len(self.context) == 0:
            self.context = torch.zeros(x.size(0), 2)
        frame = torch.cat([self.context, x], 1)
        if self.state.numel() > 0:
            hidden, memory = self.cell(frame, (self.state[0], self.state[1]))
        else:
            hidden, memory = self.cell(frame)
        self.state, self.context, self.batch = torch.stack([hidden, memory]), frame[:, -2:], x.size(0)
        return hidden


class AsksForRank(History):
    def forward(self, x):
        rank = self.seen.dim()
        self.seen = x
        return x * rank
