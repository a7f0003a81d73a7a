"""4-bit weights that PyTorch has packed for its CPU kernel, in an order that depends on the processor."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from unittest import mock

import torch
from torch.export import ExportedProgram

from .subclasses import weight_name

_LIBRARY = torch.library.Library("weave", "FRAGMENT")
_LIBRARY.define("int4_linear(Tensor x, Tensor pairs, int group, Tensor parameters) -> Tensor")
_PRODUCT = "aten._weight_int4pack_mm_for_cpu.default"


def _halves(packed: torch.Tensor) -> torch.Tensor:
    return torch.stack([packed & 15, packed >> 4], -1).flatten()


def _in_row_order(packed: torch.Tensor) -> torch.Tensor:
    """Packing the positions themselves, four bits at a time, shows where this processor puts each."""
    count = 2 * packed.numel()
    positions = torch.arange(count, dtype=torch.int32).view(len(packed), -1)
    origins = torch.zeros(count, dtype=torch.int32)
    for shift in range(0, count.bit_length(), 4):
        digits = torch.ops.aten._convert_weight_to_int4pack_for_cpu((positions >> shift) & 15, 1)
        origins |= _halves(digits).int() << shift
    levels = torch.empty(count, dtype=torch.uint8)
    levels[origins] = _halves(packed)
    return (levels[::2] | (levels[1::2] << 4)).view(packed.shape)


@contextlib.contextmanager
def reordered(program: ExportedProgram, weights: dict[str, torch.Tensor]) -> Iterator[None]:
    """Replaces those of `weights` that only the kernel reads, and meanwhile has weave::int4_linear read them."""
    products = [node for node in program.graph.nodes if str(node.target) == _PRODUCT]
    names = {node: weight_name(program, node) for node in program.graph.nodes} if products else {}
    with contextlib.ExitStack() as patches:
        for name in {names[node.args[1]] for node in products} & weights.keys():
            sources = [node for node, own in names.items() if own == name]
            users = [user for source in sources for user in source.users]
            if all(user in products and user.args[1] in sources for user in users):
                weights[name] = _in_row_order(weights[name])
                for user in users:
                    patches.enter_context(mock.patch.object(user, "target", torch.ops.weave.int4_linear.default))
        yield
