"""Has transformers load a checkpoint whose tensors hold no data, and notes how it makes each weight from them."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
import transformers
from torch.utils import _pytree as pytree

from .._capture import markers
from .._report import failure
from .checkpoint import Checkpoint

_DTYPES = {
    "I64": torch.int64, "I32": torch.int32, "I16": torch.int16, "I8": torch.int8, "U8": torch.uint8, "BOOL": torch.bool
}  # fmt: skip
_aten = torch.ops.aten


@dataclass(eq=False)
class _Step:
    """A tensor of the checkpoint if `source` is a name, and otherwise one result of that operator."""

    source: Any
    like: torch.Tensor
    arguments: Any = None
    place: int = 0


class _Stored(torch.Tensor):
    step: _Step
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls: Any, step: _Step) -> Any:
        like = step.like
        self = torch.Tensor._make_wrapper_subclass(cls, like.shape, like.stride(), dtype=like.dtype, device="cpu")
        self.step = step
        return self

    @classmethod
    def __torch_dispatch__(cls, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is _aten.equal.default:  # tied weights that are both stored stay two
            return False
        if func in (_aten.detach.default, _aten.alias.default):
            return cls(args[0].step)
        if func._opname.endswith("_like") or func._opname.startswith("new_"):  # only the shape counts
            return func(torch.empty_like(args[0].step.like, device="cpu"), *args[1:], **kwargs or {})
        if func._schema.is_mutable:
            raise NotImplementedError(f"transformers changes a weight in place as it loads it, with {func}")
        arguments = pytree.tree_map_only(_Stored, lambda stored: stored.step, (args, kwargs or {}))
        args, kwargs = pytree.tree_map_only(_Step, lambda step: step.like, arguments)
        results = func(*args, **{key: "meta" if key == "device" else value for key, value in kwargs.items()})
        likes, spec = pytree.tree_flatten(results)
        return pytree.tree_unflatten([cls(_Step(func, like, arguments, i)) for i, like in enumerate(likes)], spec)


def _stored(name: str, shape: Any, dtype: torch.dtype) -> _Step:
    return _Step(name, torch.empty(shape, dtype=dtype, device="meta"))


def _made(step: _Step, known: dict[Any, Any]) -> torch.Tensor:
    if isinstance(step.source, str):
        return known[step.source]
    if id(step.arguments) not in known:
        args, kwargs = pytree.tree_map_only(_Step, lambda each: _made(each, known), step.arguments)
        known[id(step.arguments)] = pytree.tree_leaves(step.source(*args, **kwargs))
    return known[id(step.arguments)][step.place]


def _sources(step: _Step) -> Iterator[_Step]:
    if isinstance(step.source, str):
        yield step
    for each in pytree.tree_leaves(step.arguments):
        if isinstance(each, _Step):
            yield from _sources(each)


def _unshare(module: torch.nn.Module, seen: set[int]) -> None:
    """Gives each place its own module, with the same tensors. A capture could not tell the paths of a shared one."""
    for name, child in module._modules.items():
        if child is None:
            continue
        if id(child) in seen:
            module._modules[name] = child = copy.copy(child)
            vars(child).update({table: dict(vars(child)[table]) for table in ("_modules", "_parameters", "_buffers")})
        seen.add(id(child))
        _unshare(child, seen)


class Skeleton:
    """A model with its real buffers, whose stored weights are None except within `weights`."""

    def __init__(self, model: Any, missing: set[str]) -> None:
        _unshare(model, set())
        self.model = model
        self.places: list[tuple[dict[str, Any], str, _Step]] = []
        for path, module in model.named_modules():
            for table in (module._parameters, module._buffers):
                for name, tensor in table.items():
                    full_name = f"{path}.{name}".lstrip(".")
                    if isinstance(tensor, _Stored):
                        self.places.append((table, name, tensor.step))
                    elif full_name in missing:  # the converter names it, if an output needs it
                        self.places.append((table, name, _stored(full_name, tensor.shape, tensor.dtype)))
        self._fill(lambda _: None)

    def _fill(self, make: Callable[[_Step], Any]) -> None:
        for table, name, step in self.places:
            table[name] = make(step)

    @contextlib.contextmanager
    def weights(self, anchor: torch.Tensor) -> Iterator[None]:
        """The renames and merges become nodes, which the converter folds. `anchor` is any tensor of the capture."""
        types = {source.source: source.like for *_, step in self.places for source in _sources(step)}
        markers.weight_types.update(types)
        known = dict(zip(types, markers.weights(anchor, list(types)), strict=True))
        try:
            self._fill(lambda step: _made(step, known))
            yield
        finally:
            self._fill(lambda _: None)


def model_class(auto: str, config: Any, trusted: bool) -> tuple[Any, Any]:
    """With its config, which is the text part alone where only that is asked for."""
    with torch.device("meta"):
        model = getattr(transformers, auto).from_config(config, trust_remote_code=trusted)
    return type(model), model.config


def load(checkpoint: Checkpoint, kind: Any, config: Any) -> Skeleton:
    tensors = {
        name: _Stored(_stored(name, shape, _DTYPES.get(dtype, torch.float32)))
        for name, (dtype, shape) in checkpoint.tensors.items()
    }
    with mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"):
        model, found = kind.from_pretrained(
            None,
            config=config,
            state_dict=tensors,
            dtype=torch.float32,
            generation_config=transformers.GenerationConfig(),
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    for name, stored, wanted in sorted(found["mismatched_keys"]):
        raise failure(
            f"{checkpoint.weights}: the weight '{name}' has the shape {list(stored)}, "
            f"and config.json asks for {list(wanted)}"
        )
    return Skeleton(model.requires_grad_(False), set(found["missing_keys"]))
