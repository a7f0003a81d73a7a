"""Functions that a fake tensor lacks, or answers otherwise than a real one, or with a needless guard, or slowly."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._subclasses import FakeTensor
from torch._subclasses.fake_impls import get_fast_op_impls, op_implementations_dict
from torch.onnx import operators

from .assignment import assigned

_BATCH_NORM = torch.ops.aten._native_batch_norm_legit_no_training.default
_LEARNED_FAKE_QUANTIZATION = (
    torch.ops.aten._fake_quantize_learnable_per_tensor_affine.default,
    torch.ops.aten._fake_quantize_learnable_per_channel_affine.default,
)


def _contiguous(x: Tensor, memory_format: torch.memory_format = torch.contiguous_format) -> Tensor:
    """The method would ask whether each dynamic size is 1, and leave no node if the example needs no copy."""
    if all(isinstance(size, int) for size in x.shape):
        return Tensor.contiguous(x, memory_format=memory_format)
    return torch.ops.aten.contiguous.default(x, memory_format=memory_format)


def _squeezing(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A dynamic size that is 1 in the example is dropped, as in PyTorch, and so is static."""

    def squeeze(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        given = args or ([kwargs["dim"]] if "dim" in kwargs else range(input.dim()))
        for axis in torch.utils._pytree.tree_leaves(list(given)) if input.dim() else ():
            size = input.shape[axis]
            if isinstance(size, torch.SymInt) and size.node.hint == 1:
                int(size)
        return original(input, *args, **kwargs)

    return squeeze


def _shape_as_tensor(x: Tensor) -> Tensor:
    return torch.tensor(list(x.shape), dtype=torch.int64)


def _reshape_from_tensor(x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape(shape.tolist())


def _dim_arange(like: Tensor, dim: int) -> Tensor:
    return torch.arange(like.shape[dim], device=like.device)


def _set_item(x: Tensor, index: Any, value: Any) -> None:
    first = value.shape[0] if isinstance(value, FakeTensor) and value.dim() else None
    if not (isinstance(first, torch.SymInt) and first.node.hint == 1 and assigned(x, index, value)):
        Tensor.__setitem__(x, index, value)


def _set_data(_x: Tensor, _new: Tensor) -> None:
    raise NotImplementedError("torch.export would miss an assignment to .data")


def _one_hot(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The operator takes only a static number of classes."""

    def one_hot(tensor: Tensor, num_classes: Any = -1) -> Tensor:
        if not isinstance(num_classes, FakeTensor):
            return original(tensor, num_classes)
        count = torch.where(num_classes < 0, tensor.max() + 1, num_classes).item()
        return (tensor.unsqueeze(-1) == torch.arange(count, device=tensor.device)).long()

    return one_hot


def _batch_norm_shapes(mode: Any, x: Tensor, weight: Any, bias: Any, mean: Tensor, *rest: Any) -> Any:
    """With a dynamic size PyTorch would run the whole formula, which is a quarter of a convolutional net's capture."""
    with mode:
        if isinstance(x.shape[1], int) and x.shape[1] == mean.numel() and x.device.type == "cpu":
            return torch.empty_like(x), mean.new_empty(0), mean.new_empty(0)
        return decomposition_table[_BATCH_NORM](x, weight, bias, mean, *rest)


def _shaped_like_input(mode: Any, _op: Any, x: Tensor, *_rest: Any, **_keywords: Any) -> Tensor:
    """For operators that PyTorch has no shape function for."""
    with mode:
        return torch.empty_like(x)


@contextlib.contextmanager
def replaced() -> Iterator[None]:
    data = property(Tensor.detach, _set_data)
    methods: dict[str, Any] = {"contiguous": _contiguous, "data": data, "squeeze": _squeezing(Tensor.squeeze)}
    functions: dict[str, Any] = {each.__name__: each for each in (_shape_as_tensor, _reshape_from_tensor, _dim_arange)}
    with (
        mock.patch.multiple(FakeTensor, __setitem__=_set_item, squeeze_=_squeezing(Tensor.squeeze_), **methods),
        mock.patch.multiple(torch, squeeze=_squeezing(torch.squeeze), **functions),
        mock.patch.multiple(
            operators, shape_as_tensor=_shape_as_tensor, reshape_from_tensor_shape=_reshape_from_tensor
        ),
        mock.patch.object(torch.nn.functional, "one_hot", _one_hot(torch.nn.functional.one_hot)),
        mock.patch.dict(get_fast_op_impls(), {_BATCH_NORM: _batch_norm_shapes}),
        mock.patch.dict(op_implementations_dict, dict.fromkeys(_LEARNED_FAKE_QUANTIZATION, _shaped_like_input)),
    ):
        yield
