"""x[index] = value, without the view that PyTorch takes of the value, which makes its sizes static."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def _is_basic(part: Any) -> bool:
    """In a trace a size is a tensor."""
    if torch.is_tensor(part):
        return torch.jit.is_tracing() and part.dim() == 0 and part.dtype == torch.int64
    return part is None or part is ... or (isinstance(part, int | torch.SymInt | slice) and not isinstance(part, bool))


def assigned(x: Tensor, index: Any, value: Tensor) -> bool:
    """Handles an index that gives a view, and one of slices and tensors. Returns whether it has."""
    parts = list(index) if isinstance(index, tuple) else [index]
    if all(map(_is_basic, parts)):
        if value.dim() > (view := x[index]).dim():
            return False
        view.copy_(value)
        return True
    tensors = [part for part in parts if torch.is_tensor(part) and part.dim()]
    others = [part for part in parts if part is ... or isinstance(part, slice)]
    if not tensors or len(tensors) + len(others) < len(parts) or any(each.dtype != torch.int64 for each in tensors):
        return False
    if value.dim() > x.dim() - len(tensors) + max(each.dim() for each in tensors):
        return False
    if (dots := next((i for i, part in enumerate(parts) if part is ...), None)) is not None:
        parts[dots : dots + 1] = [slice(None)] * (x.dim() - len(parts) + 1)
    view = x[tuple(part if isinstance(part, slice) else slice(None) for part in parts)]
    torch.ops.aten.index_put_(view, [None if isinstance(part, slice) else part for part in parts], value)
    return True
