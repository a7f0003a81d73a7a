"""One run of a decoder on fake tensors, which shows what its cache holds and which modules use it."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._export.utils import _compiling_state_context
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from .._capture.preserving import attributes_preserved
from . import attention, rope
from .caches import State, get_state
from .loading import Skeleton

BATCH, LENGTH = 3, 2


@contextlib.contextmanager
def faked(skeleton: Skeleton) -> Iterator[None]:
    """transformers then takes the paths that it takes in a capture."""
    with (
        attributes_preserved(skeleton.model),
        FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv()),
        _compiling_state_context(),
        torch.no_grad(),
        skeleton.weights(torch.empty(0)),
        rope.without_branches(skeleton.model),
    ):
        yield


def _calling_module() -> torch.nn.Module:
    frame: Any = inspect.currentframe()
    while not isinstance(frame.f_locals.get("self"), torch.nn.Module):
        frame = frame.f_back
    return frame.f_locals["self"]


def callers(cache: Any, method: str) -> list[torch.nn.Module]:
    """Is filled with the modules that call it from now on."""
    found, original = [], getattr(cache, method)

    def watched(*args: Any, **kwargs: Any) -> Any:
        if (module := _calling_module()) not in found:
            found.append(module)
        return original(*args, **kwargs)

    setattr(cache, method, watched)
    return found


@dataclass
class Findings:
    states: list[State] = field(default_factory=list)
    recurrent: list[torch.nn.Module] = field(default_factory=list)
    fits_cached_attention: bool = False


def _held_tensors(model: torch.nn.Module) -> dict[str, Any]:
    items = ((path, name, value) for path, module in model.named_modules() for name, value in vars(module).items())
    return {f"{path}.{name}": value for path, name, value in items if torch.is_tensor(value)}


def examine(model: Any, cache: Any, run: Callable[[], Any]) -> Findings:
    """Call it within `faked`. `run` fills the empty `cache`."""
    recurrent, fits, before = callers(cache, "update_recurrent_state"), [], _held_tensors(model)

    def attend(*args: Any, **kwargs: Any) -> Any:
        fits.append(attention.fits_cached(cache, *args, **kwargs))
        return attention.plain(*args, **kwargs)

    with attention.replaced(attend, checks_masks=True):
        run()
    for name, tensor in _held_tensors(model).items():
        if tensor is not before.get(name) and tensor.shape[:1] == (BATCH,):
            raise NotImplementedError(f"it keeps the state {name} outside its cache")
    states = [get_state(layer) for layer in cache.layers]
    is_uniform = len({str([tensor.shape for tensor in state.values()]) for state in states}) == 1
    return Findings(states, recurrent, is_uniform and fits == [True] * len(states))
