"""Calls a module, a ScriptModule or an ExportedProgram with the inputs of the ONNX model."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

States = Sequence[int | str]
"""What a program writes to: inputs by position, and weights by name."""
Mode = contextlib.AbstractContextManager[Any]
"""Is on while the program itself runs."""


class Eager(Protocol):
    module: Any
    """Whose parts can be hooked, or None."""
    examples: list[Any]
    """One for each input, or none at all."""

    def call(self, inputs: list[Any], states: States, mode: Mode) -> tuple[Any, list[Any]]:
        """The results, and the new value of each state. Nothing is changed but `inputs`."""


def _copy(tree: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, torch.clone, tree)


def _like(value: Any, example: Any) -> Any:
    if not isinstance(example, torch.Tensor):
        return value
    return value.to(example.device).as_subclass(
        torch.Tensor if isinstance(example, torch.nn.Parameter) else type(example)
    )


def are_inputs(program: ExportedProgram) -> list[bool]:
    """For each leaf of the arguments, whether the graph takes it rather than having it baked in."""
    specs = program.graph_signature.input_specs
    return [type(spec.arg).__name__ != "ConstantArgument" for spec in specs if spec.kind.name == "USER_INPUT"]


@contextlib.contextmanager
def _restored(module: Any, states: States) -> Iterator[None]:
    """Undoes what a call writes or assigns to buffers and attributes, such as a cache that grows with its input."""
    plain = [inner for inner in module.modules() if isinstance(inner._buffers, dict)]
    tables = [(table, dict(table)) for inner in plain for table in (vars(inner), inner._buffers)]
    values = dict(module.named_buffers()) | {name: _member(module, name) for name in states if isinstance(name, str)}
    saved = [(name, value, _copy(value)) for name, value in values.items()]
    try:
        yield
    finally:
        for table, entries in tables:
            table.clear()
            table.update(entries)
        for name, value, before in saved:
            if _member(module, name) is not value:
                owner, _, attribute = name.rpartition(".")
                setattr(_member(module, owner), attribute, value)
            dense = isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_meta
            if dense and not torch.equal(value, before):
                value.copy_(before)


def _member(module: Any, path: str) -> Any:
    return operator.attrgetter(path)(module) if path else module


class Module:
    """`arguments` are (args, kwargs), and `taken` tells which of their leaves the ONNX model takes."""

    def __init__(self, module: Any, arguments: Any, taken: list[bool], *, scripted: bool, has_values: bool) -> None:
        self.callee, self.scripted = module, scripted
        self.module = None if scripted else module
        self.leaves, self.spec = pytree.tree_flatten(arguments)
        self.places = [i for i, is_input in enumerate(taken) if is_input]
        self.examples = [self.leaves[i] for i in self.places] if has_values else []

    def call(self, inputs: list[Any], states: States, mode: Mode) -> tuple[Any, list[Any]]:
        leaves = list(self.leaves)
        for place, value in zip(self.places, inputs, strict=True):
            leaves[place] = _like(value, leaves[place])
        args, kwargs = pytree.tree_unflatten(leaves, self.spec)
        # TorchScript would otherwise compile the graph again for each size.
        as_written = torch.jit.optimized_execution(False) if self.scripted else contextlib.nullcontext()
        with _restored(self.callee, states), as_written:
            with mode:
                results = self.callee(*args, **kwargs)
            written = [
                leaves[self.places[key]] if isinstance(key, int) else _member(self.callee, key) for key in states
            ]
            return _copy(pytree.tree_leaves(results)), _copy(written)


class Program:
    """Runs the graph itself. `program.module()` would turn down the very sizes that are worth trying."""

    module = None

    def __init__(self, program: ExportedProgram) -> None:
        self.program = program
        leaves = pytree.tree_leaves(program.example_inputs) if program.example_inputs else []
        self.examples = [leaf for leaf, is_input in zip(leaves, are_inputs(program), strict=False) if is_input]

    def call(self, inputs: list[Any], states: States, mode: Mode) -> tuple[Any, list[Any]]:
        signature, weights = self.program.graph_signature, self.program.state_dict | self.program.constants
        given = [_like(value, example) for value, example in zip(inputs, self.examples, strict=False)] or inputs
        positions = iter(range(len(given)))
        arguments: list[Any] = []
        values: dict[int | str, Any] = {}
        keys: dict[str, int | str] = {}
        for spec in signature.input_specs:
            if spec.kind.name == "TOKEN":
                arguments.append(torch.empty(0))
            elif type(spec.arg).__name__ == "ConstantArgument":
                arguments.append(spec.arg.value)
            elif spec.kind.name == "USER_INPUT":
                keys[spec.arg.name] = position = next(positions)
                arguments.append(values.setdefault(position, given[position]))
            else:
                weight = weights[spec.target]
                kept = spec.kind.name == "PARAMETER" and spec.target not in states
                arguments.append(values.setdefault(spec.target, weight if kept else _copy(weight)))
        with mode:
            outputs = self.program.graph_module(*arguments)
        results = []
        for spec, value in zip(signature.output_specs, outputs, strict=True):
            if spec.kind.name == "USER_OUTPUT":
                results.append(value)
            elif spec.kind.name.endswith("_MUTATION"):
                values[keys[spec.target] if spec.kind.name == "USER_INPUT_MUTATION" else spec.target] = value
        return results, [values[key] for key in states]


def script_parameters(module: Any, names: list[str]) -> Iterator[tuple[Any, bool]]:
    """The parameters of `forward`, and whether the ONNX model, whose inputs have `names`, takes each."""
    for parameter in module.forward.schema.arguments[1:]:
        named = any(name == parameter.name or name.startswith(parameter.name + "_") for name in names)
        yield parameter, named or not parameter.has_default_value()
