"""Leaves a module as it was, whatever its forward assigns or writes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .subclasses import plain_parts


def _containers(model: Any) -> Iterator[Any]:
    """The attribute tables of all submodules, and the lists, dicts and sets in them."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    waiting: list[Any] = [vars(module) for module in modules]
    seen: set[int] = set()
    while waiting:
        container = waiting.pop()
        if id(container) in seen:
            continue
        seen.add(id(container))
        yield container
        items = container.values() if isinstance(container, dict) else container
        waiting += [item for item in items if isinstance(item, dict | list | set)]


def _items(container: Any) -> list[Any]:
    return [*container.keys(), *container.values()] if isinstance(container, dict) else list(container)


def _put_back(container: Any, before: list[Any]) -> None:
    now = _items(container)
    if len(now) == len(before) and all(a is b for a, b in zip(now, before, strict=True)):
        return
    container.clear()
    if isinstance(container, list):
        container.extend(before)
    elif isinstance(container, set):
        container.update(before)
    else:
        container.update(zip(before[: len(before) // 2], before[len(before) // 2 :], strict=True))


@contextlib.contextmanager
def attributes_preserved(model: Any) -> Iterator[None]:
    """Also the state of the random number generator."""
    saved = [(container, _items(container)) for container in _containers(model)]
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for container, before in saved:
            _put_back(container, before)


@contextlib.contextmanager
def values_preserved(model: Any) -> Iterator[None]:
    """For a run on real tensors, which may write to them. It takes a copy of each."""
    found = [item for container in _containers(model) for item in _items(container) if torch.is_tensor(item)]
    if isinstance(model, torch.nn.Module):
        found += [*model.parameters(), *model.buffers()]  # those of a ScriptModule are in no table
    parts = (part for tensor in found for _, part in plain_parts("", tensor))
    dense = {id(each): each for each in parts if each.layout == torch.strided and not each.is_meta}
    saved = [(tensor, tensor.detach().clone()) for tensor in dense.values()]
    try:
        with attributes_preserved(model):
            yield
    finally:
        for tensor, before in saved:
            if tensor.shape != before.shape:
                tensor.data = before
            elif not torch.equal(tensor, before):
                tensor.data.copy_(before)
