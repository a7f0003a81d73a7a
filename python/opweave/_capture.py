"""Saves a live model, and works out what the user calls its sizes."""

from __future__ import annotations

import contextlib
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.utils import _pytree as pytree

from ._guards import Guard, Recorder, described, user_inputs
from ._small_sizes import without_shortcuts

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]
Names = dict[int, dict[int, str]]
"""Of dynamic sizes, by the id of an example tensor and the axis."""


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
    pairs = zip(user_inputs(program).items(), pytree.tree_leaves(examples), strict=True)
    ports = [
        (name, traced, example) for (name, traced), example in pairs if isinstance(traced, torch.Tensor | torch.SymInt)
    ]
    return {
        i: [
            str(size) if str(size).isdigit() else names[id(example)].get(axis, f"{name}_dim{axis}")
            for axis, size in enumerate(traced.shape)
        ]
        for i, (name, traced, example) in enumerate(ports)
        if names.get(id(example))
    }


def _save(program: ExportedProgram, path: Path, extra: dict[str, Any]) -> None:
    """PyTorch would save a lazily conjugated or negated weight without that flag."""
    with contextlib.ExitStack() as patches:
        for weights in (program.state_dict, program.constants):
            lazy = {name: w for name, w in weights.items() if torch.is_tensor(w) and (w.is_conj() or w.is_neg())}
            resolved = {name: weight.detach().resolve_conj().resolve_neg() for name, weight in lazy.items()}
            patches.enter_context(mock.patch.dict(weights, resolved))
        torch.export.save(program, path, extra_files={"opweave.json": json.dumps(extra)})


def _export(model: Any, inputs: Any, dynamic_shapes: Any) -> tuple[ExportedProgram, list[Guard]]:
    """Where it can, PyTorch captures without its usual belief that no dynamic size is 0 or 1."""

    def attempt(**settings: bool) -> tuple[ExportedProgram, list[Guard]]:
        recorder = Recorder()
        with shape_config.patch(**settings), recorder.recording():
            program = torch.export.export(model, *inputs, dynamic_shapes=dynamic_shapes, strict=False)
        return program, recorder.guards(program)

    if dynamic_shapes is not None and hasattr(shape_config, "backed_size_oblivious"):
        with contextlib.suppress(Exception):  # the second attempt gives the error, if there is one
            return attempt(backed_size_oblivious=True)
    return attempt()


def _script_inputs(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The examples of the ONNX model's inputs. A parameter whose default is no tensor is fixed at that default."""
    values = []
    for i, parameter in enumerate(model.forward.schema.arguments[1:]):
        value = args[i] if i < len(args) else kwargs.get(parameter.name, parameter.default_value)
        if not parameter.has_default_value() or torch.is_tensor(parameter.default_value):
            values += pytree.tree_leaves(value)
        elif tensors_in(value) or value != parameter.default_value:
            raise ValueError(
                f"the parameter '{parameter.name}' of a ScriptModule is fixed at its default, "
                f"{parameter.default_value!r}; remove the default, or call the module from one that has none"
            )
    return values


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
            raise ValueError("an ExportedProgram's dynamic sizes are decided; name them with shapes=")
        _save(model, folder / "model.pt2", {})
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
        ports = {i: value for i, value in enumerate(_script_inputs(model, *inputs)) if torch.is_tensor(value)}
        shapes = {
            i: [names.get(id(tensor), {}).get(axis, str(size)) for axis, size in enumerate(tensor.shape)]
            for i, tensor in ports.items()
        }
        dtypes = {i: str(tensor.dtype).removeprefix("torch.") for i, tensor in ports.items()}
        return Captured(folder / "model.pt", shapes, dtypes, model, None, inputs)

    program, guards = _export(model, inputs, dynamic_shapes)
    guards = without_shortcuts(guards, model, inputs, program)
    _save(program, folder / "model.pt2", {"guards": described(guards, program)})
    return Captured(folder / "model.pt2", _shapes_of(program, inputs, names), {}, model, program, inputs)
