"""Captures one of a model's alike layers, and has the graph repeat it for the others.

Two layers are alike if they have the same classes and settings throughout, and are called with the same arguments but
for the values in tensors. Their weights and their part of the cache count as arguments. A layer is repeated only if its
capture has shown that it depends on nothing else and changes nothing else.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils import _pytree as pytree

from .._capture import markers
from .caches import Layers, get_state, set_state

_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.device)


class _Index:
    """Stands for a layer's `layer_idx`, and notes any use but that of finding the layer's part of the cache."""

    __slots__ = ("is_observed", "number")

    def __init__(self, number: int) -> None:
        self.number, self.is_observed = number, False

    def _seen(self, depth: int = 2) -> int:
        frame: Any = inspect.currentframe()
        for _ in range(depth):
            frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        self.is_observed |= module != "transformers.cache_utils" and not module.startswith("opweave.")
        return self.number

    def __getattribute__(self, name: str) -> Any:
        if name in ("number", "is_observed", "_seen"):
            return object.__getattribute__(self, name)
        return getattr(self._seen(), name)  # also __class__, for isinstance


def _as_int(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(self._seen(), name)(*(o._seen(3) if type(o) is _Index else o for o in others))


for _name in "index int float bool hash str repr format neg pos abs eq ne lt le gt ge".split():
    setattr(_Index, f"__{_name}__", _as_int(f"__{_name}__"))
for _name in "add sub mul floordiv truediv mod pow".split():
    _apply = getattr(operator, _name)
    setattr(_Index, f"__{_name}__", lambda self, other, apply=_apply: apply(self._seen(), other))
    setattr(_Index, f"__r{_name}__", lambda self, other, apply=_apply: apply(other, self._seen()))


def _described(value: Any, tensors: list[torch.Tensor]) -> Hashable:
    """All that a capture could learn from `value`. Its tensors are added to `tensors`."""
    if type(value) is _Index:
        return "index"
    if isinstance(value, torch.Tensor):
        first = next((i for i, other in enumerate(tensors) if other is value), None)
        if first is not None:
            return "the same as", first
        tensors.append(value)
        return value.dtype, str(value.shape), str(value.stride()), getattr(value, "window", None)
    if isinstance(value, (*_PLAIN, torch.SymInt)):
        return type(value), str(value)
    if isinstance(value, tuple | list):
        return type(value), *(_described(item, tensors) for item in value)
    if isinstance(value, dict):
        return type(value), *((key, _described(item, tensors)) for key, item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, torch.nn.Module):
        return type(value), _described({k: v for k, v in vars(value).items() if not hasattr(v, "replaces")}, tensors)
    if inspect.ismethod(value):
        return value.__func__, type(value.__self__)
    return id(value)


def _held_by(cache_layer: Any) -> Any:
    return get_state(cache_layer), getattr(cache_layer, "padding", None)


def _is_opaque(value: Any, cache: Any) -> bool:
    """Whether a layer could change it, or get something from it, unseen."""
    if isinstance(value, tuple | list | dict):
        return any(_is_opaque(item, cache) for item in (value.values() if isinstance(value, dict) else value))
    return not (value is cache or isinstance(value, (*_PLAIN, torch.Tensor, torch.SymInt)))


@dataclass
class _Captured:
    id: int
    spec: pytree.TreeSpec
    leaves: list[Any]
    """Of the result and the new state."""
    sources: dict[int, int]
    """For each leaf that is a tensor, its place among the inputs and then the outputs."""


def _stays_within(begin: torch.fx.Node) -> bool:
    """Whether the nodes from there on read only their own tensors and the declared ones, and no size from data."""
    own, node = {begin, *begin.all_input_nodes}, begin.next
    while node.op != "root":
        others = [each for each in node.all_input_nodes if each not in own]
        reads_others = any(not isinstance(each.meta.get("val"), torch.SymInt) for each in others)
        if node.meta.get("unbacked_bindings") or (reads_others and not isinstance(node.meta.get("val"), torch.SymInt)):
            return False
        own.add(node)
        node = node.next
    return True


class _Repeater:
    def __init__(self, cache: Any) -> None:
        self.cache = cache
        self.layers: Layers = Layers() if cache is None else cache.layers
        self.captured: dict[Hashable, _Captured | None] = {}
        self.is_inside = False

    def call(self, path: str, layer: torch.nn.Module, index: _Index, forward: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.is_inside or _is_opaque((args, kwargs), self.cache):
            return forward(*args, **kwargs)
        own = self.layers[index.number] if 0 <= index.number < len(self.layers) else None
        inputs: list[torch.Tensor] = []
        key = _described((layer, args, kwargs), inputs), type(own), _described(_held_by(own), inputs)
        if key not in self.captured:
            return self._capture(key, path, inputs, layer, index, own, lambda: forward(*args, **kwargs), args, kwargs)
        first = self.captured[key]
        if first is None:
            return forward(*args, **kwargs)
        values = [*inputs, *markers.layer_repeat(first.id, path, inputs)]
        leaves = [values[first.sources[i]] if i in first.sources else leaf for i, leaf in enumerate(first.leaves)]
        result, state = pytree.tree_unflatten(leaves, first.spec)
        set_state(own, state)
        return result

    def _capture(
        self,
        key: Any,
        path: str,
        inputs: list[torch.Tensor],
        layer: torch.nn.Module,
        index: _Index,
        own: Any,
        run: Callable[[], Any],
        *arguments: Any,
    ) -> Any:
        number = len(self.captured)
        markers.layer_begin(number, path, inputs)
        begin = next(iter(reversed(get_proxy_mode().tracer.graph.nodes)))
        self.layers.asked.clear()
        self.is_inside = True
        try:
            result = run()
        finally:
            self.is_inside = False
        leaves, spec = pytree.tree_flatten((result, get_state(own)))
        places = {id(tensor): i for i, tensor in enumerate(inputs)}
        outputs = list({id(leaf): leaf for leaf in leaves if torch.is_tensor(leaf) and id(leaf) not in places}.values())
        places |= {id(tensor): i for i, tensor in enumerate(outputs, len(inputs))}
        markers.layer_end(number, outputs)
        markers.layer_outputs[number] = outputs

        after: list[torch.Tensor] = []
        is_repeatable = (
            _described((layer, *arguments), after) == key[0]
            and all(map(operator.is_, after, inputs))
            and not index.is_observed
            and all(asked is index for asked in self.layers.asked)
            and bool(outputs)
            and not _is_opaque(leaves, self.cache)
            and _stays_within(begin)
        )
        sources = {i: places[id(leaf)] for i, leaf in enumerate(leaves) if torch.is_tensor(leaf)}
        self.captured[key] = _Captured(number, spec, leaves, sources) if is_repeatable else None
        return result


def replace_forward(module: torch.nn.Module, call: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
    """`call` gets the old forward, and then the arguments."""
    forward: Any = functools.partial(call, module.forward)
    forward.replaces = module.forward
    return mock.patch.object(module, "forward", forward)


def _stacks(model: torch.nn.Module, path: str = "") -> Iterator[tuple[str, torch.nn.Module]]:
    """The members of the outermost lists of modules."""
    for name, child in model.named_children():
        if isinstance(child, torch.nn.ModuleList) and len(child) > 1:
            yield from ((f"{path}{name}.{place}", layer) for place, layer in child.named_children())
        else:
            yield from _stacks(child, f"{path}{name}.")


@contextlib.contextmanager
def repeating(model: torch.nn.Module, cache: Any = None) -> Iterator[None]:
    repeater = _Repeater(cache)
    with contextlib.ExitStack() as patches:
        for path, layer in _stacks(model):
            holders = [part for part in layer.modules() if type(vars(part).get("layer_idx")) is int]
            numbers = {vars(part)["layer_idx"] for part in holders} or {-1}
            if len(numbers) > 1:
                continue
            index = _Index(numbers.pop())
            for part in holders:
                patches.callback(vars(part).__setitem__, "layer_idx", index.number)
                vars(part)["layer_idx"] = index
            patches.enter_context(replace_forward(layer, functools.partial(repeater.call, path, layer, index)))
        yield
