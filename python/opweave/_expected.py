"""What eager PyTorch computes, as the data for --verify-data."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ._capture import Captured, tensors_in


def _array(value: Any) -> np.ndarray:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach().cpu()
    value = torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
    array: np.ndarray = (value.float() if value.dtype == torch.bfloat16 else value).numpy().copy()
    return array


def _call(module: Any, inputs: Any) -> Any:
    """Leaves the inputs and the module's buffers as they were."""
    args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, inputs)
    saved = [(buffer, buffer.clone()) for buffer in module.buffers()]
    with torch.no_grad():
        try:
            return pytree.tree_map_only(torch.Tensor, torch.clone, module(*args, **kwargs))
        finally:
            for buffer, value in saved:
                buffer.copy_(value)


def _traced_inputs(captured: Captured) -> list[Any]:
    """For each leaf of the inputs, what PyTorch traced with."""
    if captured.program is None:
        shapes = iter(captured.shapes.values())
        return [
            next(shapes) if isinstance(leaf, torch.Tensor) else None for leaf in pytree.tree_leaves(captured.inputs)
        ]
    traced = {node.name: node.meta.get("val") for node in captured.program.graph.nodes if node.op == "placeholder"}
    specs = captured.program.graph_signature.input_specs
    values = [traced.get(spec.arg.name) for spec in specs if spec.kind.name == "USER_INPUT"]
    return [value.shape if isinstance(value, torch.Tensor) else value for value in values]


def _resized(captured: Captured, change: Callable[[int], int]) -> Any:
    leaves, spec = pytree.tree_flatten(captured.inputs)
    for i, shape in enumerate(_traced_inputs(captured)):
        for axis, size in enumerate(shape if isinstance(leaves[i], torch.Tensor) else ()):
            if not str(size).isdigit():
                old = leaves[i].shape[axis]
                leaves[i] = leaves[i].index_select(axis, torch.arange(change(old), device=leaves[i].device) % old)
    return pytree.tree_unflatten(leaves, spec)


def _other_size(captured: Captured, program: Any) -> Any:
    """Inputs with other open sizes that the program accepts, or None."""
    before = [tensor.shape for tensor in tensors_in(captured.inputs)]
    for change in (lambda n: n + 1, lambda n: 2 * n, lambda n: 2 * n + 1, lambda n: n - 1):
        # PyTorch raises all kinds of errors for sizes that break a program's constraints.
        with contextlib.suppress(Exception):
            inputs = _resized(captured, change)
            if [tensor.shape for tensor in tensors_in(inputs)] == before:
                return None
            _call(program, inputs)
            return inputs
    return None


@contextlib.contextmanager
def _inner_values(module: Any) -> Iterator[dict[str, list[Any]]]:
    seen: dict[str, list[Any]] = {}

    def keep(name: str, _module: Any, _args: Any, output: Any) -> None:
        seen.setdefault(name, []).append(_array(output) if isinstance(output, torch.Tensor) else None)

    hooks = [
        inner.register_forward_hook(functools.partial(keep, name)) for name, inner in module.named_modules() if name
    ]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()


def save_expected(captured: Captured, path: Path, *, layers: bool, second_size: bool) -> None:
    """With `layers`, also the output of each module that runs once."""
    program = captured.program.module() if captured.program is not None else captured.eager
    eager = program if captured.eager is None else captured.eager
    layers = layers and captured.eager is not None and captured.program is not None
    is_port = [isinstance(traced, torch.Size | list | torch.SymInt) for traced in _traced_inputs(captured)]
    other = _other_size(captured, program) if second_size else None
    arrays: dict[str, Any] = {}
    for run, inputs in enumerate([captured.inputs] if other is None else [captured.inputs, other]):
        with contextlib.ExitStack() as hooks:
            seen = hooks.enter_context(_inner_values(eager)) if layers else {}
            outputs = [leaf for leaf in pytree.tree_leaves(_call(eager, inputs)) if not isinstance(leaf, str | None)]
        ports = [leaf for leaf, counts in zip(pytree.tree_leaves(inputs), is_port, strict=True) if counts]
        named = {name: values[0] for name, values in seen.items() if len(values) == 1 and values[0] is not None}
        named |= {f"in{i}": _array(value) for i, value in enumerate(ports)}
        named |= {f"out{i}": _array(value) for i, value in enumerate(outputs)}
        arrays |= {f"run{run}_{name}": value for name, value in named.items()}
    np.savez(path, **arrays)
