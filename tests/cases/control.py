"""Scalars, control flow, blocks and the forms of operators that write."""

import torch
from torch import nn, randn, tensor
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.nn import functional as F

from yardstick.suites.programs import Holder, case


def python_rounding(x):
    n = x.shape[0]
    return x + (2 - n) // 3, x + (2 - n) % 3, x + n // -2, x + n % -4, x + (n * n + 1) // (n - 20), x + 7 % n


def float_sizes(x):
    n = x.shape[0]
    return x * (n / 4), x * n**-0.5, x + torch.sym_int(n / 2.5), x * torch.sym_max(n * 0.5, 3.0), x + n**2


def numbers_from_data(x, count, scale):
    n = count.item()
    torch._check(n >= 0)
    torch._check(n <= x.shape[0])
    return x[:n].sum(0), x.new_ones(n + 1), x * scale.item()


def nested_branches(x):
    def outer(t):
        return torch.cond(t.sum() > 10, lambda u: (u * 2, u.sum()), lambda u: (u + 1, u.amax()), (t,))

    return torch.cond(x.sum() > 0, outer, lambda t: (-t, t.amin()), (x,))


def branch_in_loop(x):
    def body(n, t):
        return n + 1, torch.cond(t.sum() > 0, lambda u: u - 3, lambda u: u * -0.5, (t,))

    return while_loop(lambda n, _: n < 4, body, (tensor(0), x))


def scan_backwards(x, w):
    def step(state, row):
        new = (state[0] @ w + row).tanh()
        return (new, state[1] + 1), (new * 2, row.sum())

    return scan(step, (torch.zeros(3), torch.zeros(())), x, dim=1, reverse=True)


def write_without_gradients(self, x):
    with torch.no_grad():
        self.total.add_(x.sum(0))
        view = self.total[1:]
    view.mul_(2)
    return x + self.total


def nested_autocast(self, x):
    with torch.autocast("cpu", torch.float16):
        narrow = self.layer(x).relu()
        with torch.autocast("cpu", enabled=False):
            wide = self.layer(x)
        return narrow, wide, F.mse_loss(narrow, wide), narrow @ wide.t()


def out_forms(x):
    buffer = x.new_zeros(2, 3)
    torch.add(x, 1, out=buffer[0])
    torch.mul(x, x, out=buffer[1])
    values, indices = x.new_empty(3), x.new_empty(3, dtype=torch.int64)
    torch.sort(x, out=(values, indices))
    return buffer, values, indices


def augmented(flags, counts, half):
    flags, counts, half = flags.clone(), counts.clone(), half.clone()
    flags &= counts > 1
    flags ^= True
    counts //= 2
    half += counts * 0.25
    return flags, counts, half


def reshaping_in_place(x):
    y = x + 1
    row = y[0]
    y.t_().unsqueeze_(0)
    y[0, 1].zero_()
    return y, row


def write_through_expand(x):
    y = x + 1
    y.expand(4, 3)[2].add_(5)
    y.unfold(0, 2, 1)[1].mul_(2)
    return y


def tied_state():
    total = randn(3)
    return case(Holder(lambda m, x: (m.first.add_(x), m.second * 2)[1], first=total, second=total), randn(3))


CASES = {
    "python_rounding": lambda: case(python_rounding, randn(7), randn(12), randn(2)),
    "float_sizes": lambda: case(float_sizes, randn(7), randn(4)),
    "numbers_from_data": lambda: case(
        numbers_from_data, (randn(4, 2), tensor(3), tensor(0.5)), (randn(6, 2), tensor(0), tensor(-2.0))
    ),
    "nested_branches": lambda: case(nested_branches, tensor([9.0, 8]), tensor([1.0, 2, 3]), tensor([-4.0, 1])),
    "branch_in_loop": lambda: case(branch_in_loop, tensor([4.0, 1]), tensor([-1.0, -2])),
    "scan_backwards": lambda: case(scan_backwards, (randn(3, 4), randn(3, 3)), (randn(3, 6), randn(3, 3))),
    "map_two_results": lambda: case(lambda x: map_rows(lambda r: (r.sum(), r * 2), x), randn(4, 3), randn(2, 3)),
    "write_without_gradients": lambda: case(Holder(write_without_gradients, total=randn(3)), randn(2, 3)),
    "nested_autocast": lambda: case(Holder(nested_autocast, layer=nn.Linear(3, 3)), randn(2, 3)),
    "out_forms": lambda: case(out_forms, randn(3)),
    "augmented": lambda: case(augmented, (tensor([True, True, False]), tensor([1, -7, 5]), randn(3).half())),
    "reshaping_in_place": lambda: case(reshaping_in_place, randn(2, 3)),
    "write_through_expand": lambda: case(write_through_expand, randn(3)),
    "tied_state": tied_state,
    "half_with_large_number": lambda: case(lambda x: (x * 1e5, x / 1e-6), tensor([0.001, -0.02]).half()),
}
