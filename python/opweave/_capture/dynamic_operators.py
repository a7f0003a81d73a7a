"""Operators at which torch.export would fix a size, or fail: recurrent layers, packed sequences and linspace.

During a capture each is replaced by one of ours, with the same arguments and a shape function that keeps sizes
symbolic. The graph gets PyTorch's operator back afterwards.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch._subclasses import FakeTensor
from torch.nn.utils.rnn import PackedSequence

aten = torch.ops.aten
_LIBRARY = torch.library.Library("weave", "FRAGMENT")
_ORIGINALS: dict[Any, Any] = {}
_BATCH = "_opweave_batch"
"""An attribute of fake batch sizes: their first element."""


def _replacement(original: Any, shapes: Callable[..., Any]) -> Any:
    name = f"captured_{original.__name__.replace('.', '_')}"
    signature = "(" + str(original._schema).partition("(")[2]
    _LIBRARY.define(name + signature.replace("int steps", "SymInt steps").replace("int total", "SymInt total"))
    _LIBRARY.impl(name, original, "CompositeExplicitAutograd")
    torch.library.register_fake(f"weave::{name}", shapes, lib=_LIBRARY)
    operator = getattr(torch.ops.weave, name).default
    _ORIGINALS[operator] = original
    return operator


def _recurrent_shapes(x: Tensor, first: Any, bidirectional: bool) -> tuple[Tensor, ...]:
    state = first if isinstance(first, list | tuple) else [first]
    outputs = x.new_empty(*x.shape[:-1], state[0].shape[-1] * (2 if bidirectional else 1))
    return outputs, *(part.new_empty(part.shape) for part in state)


def _padded_shapes(*args: Any) -> tuple[Tensor, ...]:
    x, first, *_, bidirectional, batch_first = args
    if not batch_first:
        return _recurrent_shapes(x, first, bidirectional)
    outputs, *last = _recurrent_shapes(x.transpose(0, 1), first, bidirectional)
    return outputs.transpose(0, 1), *last


def _pack_shapes(x: Tensor, _lengths: Tensor, _batch_first: bool) -> tuple[Tensor, Tensor]:
    size = torch.library.get_ctx().new_dynamic_size
    return x.new_empty(size(), *x.shape[2:]), torch.empty(size(), dtype=torch.int64)


def _pad_shapes(data: Tensor, sizes: Tensor, batch_first: bool, _padding: Any, total: Any) -> tuple[Tensor, Tensor]:
    batch = getattr(sizes, _BATCH) if hasattr(sizes, _BATCH) else torch.library.get_ctx().new_dynamic_size()
    padded = data.new_empty(total, batch, *data.shape[1:])
    return padded.transpose(0, 1) if batch_first else padded, torch.empty(batch, dtype=torch.int64)


def _spaced_shape(start: Tensor, _end: Tensor, steps: Any, *_base: float, dtype: Any = None, **_: Any) -> Tensor:
    return start.new_empty(steps, dtype=dtype or torch.get_default_dtype())


_RECURRENT = {
    name: (
        _replacement(getattr(aten, name).input, _padded_shapes),
        _replacement(getattr(aten, name).data, lambda *args: _recurrent_shapes(args[0], args[2], args[-1])),
    )
    for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}
_SPACED = {name: _replacement(getattr(aten, name).Tensor_Tensor, _spaced_shape) for name in ("linspace", "logspace")}
_PACK = _replacement(aten._pack_padded_sequence.default, _pack_shapes)
_PAD = _replacement(aten._pad_packed_sequence.default, _pad_shapes)


def _recurrent(name: str, *args: Any) -> Any:
    is_packed = not isinstance(args[3], bool)
    return _RECURRENT[name][is_packed](*args)


def _pack(x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    data, batch_sizes = _PACK(x, lengths, batch_first)
    setattr(batch_sizes, _BATCH, x.shape[0 if batch_first else 1])
    return data, batch_sizes


def _with_first_state(forward: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch would read the size of the batch from the data."""

    @functools.wraps(forward)
    def wrapped(self: Any, input: Any, hx: Any = None) -> Any:
        if not isinstance(input, PackedSequence):
            return forward(self, input, hx)
        if hx is None and hasattr(input.batch_sizes, _BATCH):
            leading = self.num_layers * (2 if self.bidirectional else 1), getattr(input.batch_sizes, _BATCH)
            hx = input.data.new_zeros(*leading, self.proj_size or self.hidden_size)
            hx = (hx, input.data.new_zeros(*leading, self.hidden_size)) if isinstance(self, nn.LSTM) else hx
        with mock.patch.object(self, "check_forward_args", lambda x, _, sizes: self.check_input(x, sizes)):
            return forward(self, input, hx)

    return wrapped


def _spaced(name: str, original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def spaced(start: Any, end: Any, steps: Any, *base: float, **options: Any) -> Tensor:
        if not isinstance(steps, FakeTensor | torch.SymInt) or options.keys() - {"base", "dtype", "device"}:
            return original(start, end, steps, *base, **options)
        ends = [
            value
            if torch.is_tensor(value)
            else torch.scalar_tensor(value, dtype=torch.float64, device=options.get("device"))
            for value in (start, end)
        ]
        options.pop("device", None)
        return _SPACED[name](*ends, steps.item() if torch.is_tensor(steps) else steps, *base, **options)

    return spaced


@contextlib.contextmanager
def replaced() -> Iterator[None]:
    functions: dict[str, Any] = {name: functools.partial(_recurrent, name) for name in _RECURRENT}
    functions |= {"_pack_padded_sequence": _pack, "_pad_packed_sequence": _PAD}
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(vars(torch._VF), functions))
        for layer in (nn.LSTM, nn.GRU, nn.RNN):
            patches.enter_context(mock.patch.object(layer, "forward", _with_first_state(layer.forward)))
        for name in _SPACED:
            patches.enter_context(mock.patch.object(torch, name, _spaced(name, getattr(torch, name))))
        yield


def restore(node: torch.fx.Node) -> bool:
    """Returns whether it has changed the node."""
    original = _ORIGINALS.get(node.target) if node.op == "call_function" else None
    node.target = original or node.target
    return original is not None
