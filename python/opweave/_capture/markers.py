"""Operators that give a graph its structure. plugins/readers/pt2/markers.cpp reads them, and none reaches a rule.

- `input` and `weights` stand for an input and for weights of those names. The sizes of a state, such as a cache, are
  not checked against those of the other inputs.
- `layer_repeat` stands for the nodes between the `layer_begin` and the `layer_end` with its id, on other inputs.
- The nodes between `scan_begin` and `scan_end` run once for each row of the sequences, and hand their states on.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

_LIBRARY = torch.library.Library("weave", "FRAGMENT")
Tensors = Sequence[torch.Tensor]

weight_types: dict[str, torch.Tensor] = {}
"""A meta tensor for each name that `weights` may be given."""
layer_outputs: dict[int, Tensors] = {}
"""By the id of a layer, during a capture."""


def _define(schema: str, fake: Callable[..., Any], real: Callable[..., Any] | None = None) -> Any:
    name = _LIBRARY.define(schema)
    _LIBRARY.impl(name, real or fake, "CompositeExplicitAutograd")
    torch.library.register_fake(f"weave::{name}", fake, lib=_LIBRARY)
    return torch.fx.node.has_side_effect(getattr(torch.ops.weave, name).default)


def _empty(_anchor: Any, _name: str, size: Sequence[int], dtype: torch.dtype, _is_state: bool) -> torch.Tensor:
    return torch.empty(size, dtype=dtype)


def _made_up_input(_anchor: Any, name: str, size: Sequence[int], dtype: torch.dtype, *_: Any) -> torch.Tensor:
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    if dtype.is_floating_point:
        return torch.randn(size, dtype=dtype, generator=generator)
    return torch.ones(size, dtype=dtype) if "mask" in name else torch.randint(2, size, generator=generator).to(dtype)


def _empty_weights(_anchor: Any, names: Sequence[str]) -> list[torch.Tensor]:
    return [torch.empty(weight_types[name].shape, dtype=weight_types[name].dtype) for name in names]


def _made_up_weights(_anchor: Any, names: Sequence[str]) -> list[torch.Tensor]:
    """The matrices share one buffer, so that a trial run takes no more memory than the largest."""
    likes, starts = [weight_types[name] for name in names], 1024
    noise = torch.randn(max(map(torch.numel, likes)) + starts, generator=torch.Generator().manual_seed(0)).mul_(0.05)

    def made_up(name: str, like: torch.Tensor) -> torch.Tensor:
        if not like.is_floating_point():
            return torch.zeros(like.shape, dtype=like.dtype)
        weight = noise[zlib.crc32(name.encode()) % starts :][: like.numel()].view(like.shape)
        return weight + 1 if like.dim() < 2 else weight

    return list(map(made_up, names, likes))


def _like(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)


def _first_rows(states: Tensors, sequences: Tensors) -> list[torch.Tensor]:
    shapes = [*(state.shape for state in states), *(sequence.shape[1:] for sequence in sequences)]
    return [tensor.new_empty(shape) for tensor, shape in zip([*states, *sequences], shapes, strict=True)]


def _stacked(states: Tensors, rows: Tensors, length: int) -> list[torch.Tensor]:
    return [*(state.new_empty(state.shape) for state in states), *(row.new_empty(length, *row.shape) for row in rows)]


def _only_row(states: Tensors, sequences: Tensors) -> list[torch.Tensor]:
    """On real tensors a graph's nodes run once, which is right for sequences of one row."""
    return [*map(torch.clone, states), *(sequence.view(sequence.shape[1:]).clone() for sequence in sequences)]


# The anchor is any tensor of the capture. It is taken out afterwards.
input_ = _define(
    "input(Tensor? anchor, str name, SymInt[] size, ScalarType dtype, bool is_state) -> Tensor", _empty, _made_up_input
)
weights = _define("weights(Tensor? anchor, str[] names) -> Tensor[]", _empty_weights, _made_up_weights)
reshape = _define(
    "reshape_input(Tensor x, SymInt[] size) -> Tensor",
    lambda x, size: x.new_empty(size),
    lambda x, size: x.reshape(size).clone(),
)
"""Becomes aten::reshape. PyTorch would conclude from that one that the sizes before and after are equal."""
layer_begin = _define("layer_begin(int id, str path, Tensor[] inputs) -> ()", lambda *_: None)
layer_end = _define("layer_end(int id, Tensor[] outputs) -> ()", lambda *_: None)
layer_repeat = _define(
    "layer_repeat(int id, str path, Tensor[] inputs) -> Tensor[]",
    lambda id, *_: [_like(output) for output in layer_outputs[id]],
)
scan_begin = _define("scan_begin(Tensor[] states, Tensor[] sequences) -> Tensor[]", _first_rows, _only_row)
scan_end = _define(
    "scan_end(Tensor[] states, Tensor[] rows, SymInt length) -> Tensor[]",
    _stacked,
    lambda states, rows, _: [*map(torch.clone, states), *(row[None].clone() for row in rows)],
)
