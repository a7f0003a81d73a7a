"""Takes over the calls of torch.autograd.Function during a capture."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.autograd.function import Function, FunctionCtx, _SingleLevelFunction
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

from .nodes import Subgraph

_SIZED_BY_DATA = {"NonMaxSuppression", "NonZero", "Unique", "Compress"}


@contextlib.contextmanager
def intercepted(handler: Callable[..., Any]) -> Iterator[None]:
    """`handler` gets the class and the arguments. This also reaches an `apply` that was looked up before."""
    with contextlib.ExitStack() as patches:
        if isinstance(vars(Function)["apply"], classmethod):
            patches.enter_context(mock.patch.object(_SingleLevelFunction, "apply", classmethod(handler), create=True))
        else:  # PyTorch 2.16 has it in C++, so one that was looked up before is first seen in `forward`
            patches.enter_context(mock.patch.object(Function, "apply", classmethod(handler)))
            forwards = {each: _diverted(each, handler) for each in _subclasses(Function) if hasattr(each, "symbolic")}
            for function, diverted in forwards.items():
                patches.enter_context(mock.patch.object(function, "forward", staticmethod(diverted)))
        yield


def _subclasses(base: type) -> Iterator[type]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _takes_context(function: Any) -> bool:
    return function.setup_context is _SingleLevelFunction.setup_context


def _diverted(function: Any, handler: Callable[..., Any]) -> Callable[..., Any]:
    """A `forward` that hands the call to `handler`, which sees the class as it was."""
    own = function.forward

    @functools.wraps(own)
    def diverted(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(function, "forward", staticmethod(own)):
            return handler(function, *(args[1:] if _takes_context(function) else args), **kwargs)

    return diverted


def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
    """As if nothing were intercepted."""
    return super(_SingleLevelFunction, function).apply(*args, **kwargs)


def forward(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Without autograd, so that a trace holds the operators inside."""
    if not _takes_context(function):
        return function.forward(*args, **kwargs)
    context = FunctionCtx()
    context.needs_input_grad = (False,) * len(args)
    return function.forward(context, *args, **kwargs)


@dataclass(eq=False)
class Call:
    """A call that `nodes` stand for. It is one operator in the captured graph, whatever `run` does."""

    run: Callable[[list[Tensor]], Any]
    nodes: Subgraph
    description: list[str]
    results: Any = None

    def __call__(self, tensors: list[Tensor]) -> Any:
        _CALLS[id(self)] = self
        made = iter(torch.ops.weave.captured_call(tensors, id(self)))
        return pytree.tree_map_only(Tensor, lambda _: next(made), self.results)

    def tensors(self, inputs: list[Tensor]) -> list[Tensor]:
        self.results = self.run(inputs)
        found = [leaf for leaf in pytree.tree_leaves(self.results) if torch.is_tensor(leaf)]
        if len(found) != len(self.nodes.outputs):
            raise ValueError(f"forward returns {len(found)} tensors, and symbolic {len(self.nodes.outputs)}")
        return found


_CALLS: weakref.WeakValueDictionary[int, Call] = weakref.WeakValueDictionary()
_LIBRARY = torch.library.Library("weave", "FRAGMENT")
_LIBRARY.define("captured_call(Tensor[] inputs, int key) -> Tensor[]")
_LIBRARY.impl("captured_call", lambda x, key: [y.clone() for y in _CALLS[key].tensors(x)], "CompositeExplicitAutograd")


def call_of(node: torch.fx.Node) -> Call | None:
    return _CALLS[node.args[1]] if node.target is torch.ops.weave.captured_call.default else None


def _real(fake: Any) -> Tensor:
    if fake.real_tensor is not None:
        return fake.real_tensor.detach().clone()
    sizes = [size if isinstance(size, int) else size.node.hint for size in fake.shape]
    return torch.zeros(sizes, dtype=fake.dtype, device=fake.device)


@torch.library.register_fake("weave::captured_call", lib=_LIBRARY)
def _shapes(inputs: list[Tensor], key: int) -> list[Tensor]:
    """The sizes are those that forward gives on fake tensors. If it needs real ones, only the nodes tell any."""
    call, context = _CALLS[key], torch.library.get_ctx()
    trusted = not any(node.op in _SIZED_BY_DATA for node in call.nodes.nodes)
    try:
        with context._shape_env.ignore_fresh_unbacked_symbols():
            results = call.tensors(inputs)
    except Exception:  # as from NumPy or a compiled extension; the second run raises what is wrong
        trusted = False
        with unset_fake_temporarily():
            results = call.tensors([_real(fake) for fake in inputs])
    made = []
    for result, value in zip(results, call.nodes.outputs, strict=True):
        stated = value.shape if value.shape is not None and len(value.shape) == result.dim() else [None] * result.dim()
        sizes = [
            size if trusted and not free_unbacked_symbols(size) else context.new_dynamic_size() if own is None else own
            for size, own in zip(result.shape, stated, strict=True)
        ]
        made.append(torch.empty(sizes, dtype=result.dtype, device=result.device))
    return made
