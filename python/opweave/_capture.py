"""Saves a live model, and works out what the user calls its sizes."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.utils import _pytree as pytree

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]
Names = dict[int, dict[int, str]]
"""Of open sizes, by the id of an example tensor and the axis."""


@dataclass
class Captured:
    path: Path
    shapes: dict[int, list[str]]
    """For --shape, by the input's position."""
    dtypes: dict[int, str]
    eager: Any
    """What computes the expected values."""
    program: ExportedProgram | None
    inputs: tuple[tuple[Any, ...], dict[str, Any]]


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _axes_of(spec: Any) -> Iterator[tuple[int, Any]]:
    return iter(spec.items() if isinstance(spec, Mapping) else enumerate(spec or ()))


def _collect_names(value: Any, spec: Any, names: Names) -> None:
    if isinstance(value, torch.Tensor):
        for axis, dim in _axes_of(spec):
            if name := dim if isinstance(dim, str) else getattr(dim, "__name__", None):
                names.setdefault(id(value), {})[axis % value.dim()] = name.replace(" ", "")
    elif isinstance(value, Mapping) and isinstance(spec, Mapping):
        for key in value.keys() & spec.keys():
            _collect_names(value[key], spec[key], names)
    elif isinstance(value, Mapping | list | tuple) and isinstance(spec, list | tuple):
        for item, item_spec in zip(value.values() if isinstance(value, Mapping) else value, spec, strict=False):
            _collect_names(item, item_spec, names)


def _names_of_axes(dynamic_axes: DynamicAxes, input_names: Sequence[str], tensors: list[torch.Tensor]) -> Names:
    """Entries for outputs are left out: their sizes follow from the inputs'."""
    names: Names = {}
    for name, tensor in zip(input_names, tensors, strict=False):
        axes = dynamic_axes.get(name, {})
        named = axes if isinstance(axes, Mapping) else {axis: f"{name}_dim{axis}" for axis in axes}
        names[id(tensor)] = {axis % tensor.dim(): text for axis, text in named.items()}
    return names


def _shapes_of(program: ExportedProgram, examples: Any, names: Names) -> dict[int, list[str]]:
    """Sizes that PyTorch proved equal get the first name given to any of them."""
    user_inputs = [spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    traced = {node.name: node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder"}
    pairs = zip(user_inputs, pytree.tree_leaves(examples), strict=True)
    ports = [(name, example) for name, example in pairs if isinstance(traced.get(name), torch.Tensor | torch.SymInt)]
    tensors = [(i, name, example) for i, (name, example) in enumerate(ports) if isinstance(example, torch.Tensor)]
    called: dict[str, str] = {}
    for _, name, example in tensors:
        for axis, text in names.get(id(example), {}).items():
            called.setdefault(str(traced[name].shape[axis]), text)

    def text_of(size: Any, name: str, axis: int) -> str:
        return str(size) if str(size).isdigit() else called.setdefault(str(size), f"{name}_dim{axis}")

    return {
        i: [text_of(size, name, axis) for axis, size in enumerate(traced[name].shape)]
        for i, name, example in tensors
        if names.get(id(example))
    }


def capture(
    model: Any,
    args: Any,
    kwargs: Mapping[str, Any] | None,
    dynamic_shapes: Any,
    dynamic_axes: DynamicAxes | None,
    input_names: Sequence[str] | None,
    folder: Path,
) -> Captured:
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None or dynamic_axes:
            raise ValueError("an ExportedProgram's open sizes are settled; name them with shapes=")
        torch.export.save(model, folder / "model.pt2")
        return Captured(folder / "model.pt2", {}, {}, None, model, model.example_inputs)

    args = args if isinstance(args, tuple) else (args,)
    inputs = args, dict(kwargs or {})
    tensors = tensors_in(inputs)
    scripted = isinstance(model, getattr(torch.jit, "ScriptModule", ()))  # PyTorch is taking TorchScript out.
    arguments = (
        dict(enumerate(args)) if scripted else inspect.signature(model.forward).bind(*args, **inputs[1]).arguments
    )
    names: Names = {}
    if dynamic_axes:
        if dynamic_shapes is not None:
            raise ValueError("give dynamic_shapes or dynamic_axes, not both")
        own = {id(value): str(name) for name, value in arguments.items()}
        input_names = input_names or [own.get(id(tensor), "") for tensor in tensors]
        if not dynamic_axes.keys() & set(input_names):
            raise ValueError(f"dynamic_axes names none of the inputs {list(input_names)}")
        names = _names_of_axes(dynamic_axes, input_names, tensors)
        dynamic_shapes = torch.export.ShapesCollection()
        for tensor in tensors:
            dynamic_shapes[tensor] = dict.fromkeys(names.get(id(tensor), {}), Dim.AUTO)
    elif not isinstance(dynamic_shapes, torch.export.ShapesCollection):
        _collect_names(arguments, dynamic_shapes, names)
        dynamic_shapes = pytree.tree_map_only(str, lambda _: Dim.DYNAMIC, dynamic_shapes)

    if scripted:
        model.save(str(folder / "model.pt"))
        shapes = {
            i: [names.get(id(tensor), {}).get(axis, str(size)) for axis, size in enumerate(tensor.shape)]
            for i, tensor in enumerate(tensors)
        }
        dtypes = {i: str(tensor.dtype).removeprefix("torch.") for i, tensor in enumerate(tensors)}
        return Captured(folder / "model.pt", shapes, dtypes, model, None, inputs)

    program = torch.export.export(model, *inputs, dynamic_shapes=dynamic_shapes, strict=False)
    torch.export.save(program, folder / "model.pt2")
    return Captured(folder / "model.pt2", _shapes_of(program, inputs, names), {}, model, program, inputs)
