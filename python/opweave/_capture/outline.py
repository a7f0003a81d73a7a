"""Captures a function whose inputs and weights exist only as descriptions, so that neither takes time or memory."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sympy
import torch
from torch.export import Dim, ExportedProgram

from . import _failure, _quietly, archive, exported, markers
from .collector import collector_paused
from .example import Example, signature_of
from .guards import Guard, described, user_inputs
from .request import CaptureError, Request
from .small_sizes import is_about_small_sizes, without_shortcuts

Size = int | str | tuple[str, str]
"""A number, the name of a dynamic size, or the sum of two such."""
Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[Size, ...]
    dtype: torch.dtype = torch.int64
    declared: tuple[Size, ...] | None = None
    """What the ONNX input says instead, for a client that gives an empty tensor other sizes."""
    is_state: bool = False


@dataclass
class Outline:
    model: torch.nn.Module
    """Whose submodules `call` runs."""
    inputs: list[Input]
    call: Callable[[Tensors, bool], Tensors]
    """Gives the outputs by name. It is told whether it may use `markers.layer_repeat`."""
    examples: dict[str, int]
    """A value for each dynamic size."""
    fixed: dict[str, int]
    """The names that stand for a number instead."""
    is_harmless: Callable[[Guard], bool] = lambda _: False
    """For the branches on sizes of 0 and 1 that are known to change no result."""


class _Root(torch.nn.Module):
    """Its one argument only carries the dynamic sizes. Its submodules are the model's, so that paths stay the same."""

    def __init__(self, outline: Outline, repeats: bool) -> None:
        super().__init__()
        self._modules.update(outline.model._modules)
        self.outline, self.repeats = [outline], repeats

    def forward(self, sizes: torch.Tensor) -> list[torch.Tensor]:
        (outline,) = self.outline
        known: dict[Any, Any] = dict(zip(outline.examples, sizes.shape, strict=True)) | outline.fixed

        def resolved(shape: tuple[Size, ...]) -> list[Any]:
            return [known[n[0]] + known[n[1]] if isinstance(n, tuple) else known.get(n, n) for n in shape]

        inputs = {}
        for each in outline.inputs:
            shape = resolved(each.declared or each.shape)
            tensor = markers.input_(sizes, each.name, shape, each.dtype, each.is_state)
            inputs[each.name] = markers.reshape(tensor, resolved(each.shape)) if each.declared else tensor
        outputs = outline.call(inputs, self.repeats)
        _output_names[:] = outputs
        return list(outputs.values())


_output_names: list[str] = []
"""Of the last call. A capture undoes what a module assigns to itself."""


def _export(root: _Root) -> tuple[exported.Export, Example]:
    examples = root.outline[0].examples
    sizes = torch.zeros(list(examples.values()), dtype=torch.bool)
    request = Request(root, (sizes,), {}, dynamic_shapes=(dict.fromkeys(range(sizes.dim()), Dim.AUTO),))
    example = Example(request, signature_of(root))
    with torch.no_grad():
        return exported.export(example, "fake"), example


def _read_sizes_from_inputs(program: ExportedProgram) -> dict[sympy.Symbol, str]:
    """Leaves the root's argument unused. Returns how a guard spells each symbol."""
    graph = program.graph
    places: dict[sympy.Symbol, tuple[torch.fx.Node, int]] = {}
    last = graph.find_nodes(op="placeholder")[-1]
    for node in graph.find_nodes(op="call_function", target=markers.input_):
        node.args = (None, node.args[1], [], *node.args[3:])
        last.append(last := node)
        for axis, size in enumerate(node.meta["val"].shape):
            if isinstance(size, torch.SymInt):
                places.setdefault(size.node.expr, (node, axis))
    for node in graph.find_nodes(op="call_function", target=markers.weights):
        node.update_arg(0, None)
    for node in graph.find_nodes(op="call_function", target=markers.reshape):
        node.target = torch.ops.aten.reshape.default
    (carrier,) = (node for node in graph.find_nodes(op="placeholder") if node.name in user_inputs(program))
    for user in list(carrier.users):
        size = user.meta["val"]
        if not user.users:
            graph.erase_node(user)
        elif isinstance(size, torch.SymInt) and size.node.expr in places:
            user.args = places[size.node.expr]
            last.append(user)
        else:
            raise CaptureError("its code ties the sizes of its inputs to each other; give them with --shape")
    return {symbol: f"{node.args[1]}.shape[{axis}]" for symbol, (node, axis) in places.items()}


def _hoist_sizes(program: ExportedProgram) -> None:
    """Arithmetic on sizes that a scan happens to do first must also be at hand after it."""
    for begin in program.graph.find_nodes(op="call_function", target=markers.scan_begin):
        within, node = {begin}, begin.next
        while node.target is not markers.scan_end:
            node, current = node.next, node
            if isinstance(current.meta.get("val"), torch.SymInt) and within.isdisjoint(current.all_input_nodes):
                begin.prepend(current)
            else:
                within.add(current)


def _simplified(guards: list[Guard], env: Any) -> list[Guard]:
    facts = (Guard(env.replace(guard.expression), guard.from_user_code, guard.place) for guard in guards)
    return [fact for fact in facts if fact.expression.free_symbols]


def _captured(outline: Outline, repeats: bool) -> tuple[ExportedProgram, list[Guard]]:
    root = _Root(outline, repeats)
    result, example = _export(root)
    guards = [
        guard for guard in result.guards if not (outline.is_harmless(guard) and is_about_small_sizes(guard.expression))
    ]
    if not any(guard.from_user_code and is_about_small_sizes(guard.expression) for guard in guards):
        return result.program, guards
    if result.program.graph.find_nodes(op="call_function", target=markers.layer_repeat):
        return _captured(outline, repeats=False)  # the trials run the graph
    return result.program, without_shortcuts(guards, root, example.arguments(), result.program)


def save(outline: Outline, path: Path, repeats: bool = True) -> list[str]:
    """Returns the names of the outputs. In the file, they go by their positions. Raises ExportError."""
    try:
        with _quietly():
            program, guards = _captured(outline, repeats)
            (sizes,) = user_inputs(program).values()
            names: dict[str, str] = {}
            for name, size in zip(outline.examples, sizes.shape, strict=True):
                if str(size).isdigit() and name not in ("height", "width"):
                    raise CaptureError(f"its code fixes {name} at {size}; give the sizes that you need with --shape")
                names.setdefault(str(size), name)
            _hoist_sizes(program)
            texts = _read_sizes_from_inputs(program)
            env = next((size.node.shape_env for size in sizes.shape if isinstance(size, torch.SymInt)), None)
            extra = {"inputs_are_nodes": True, "dim_names": names, "guards": described(_simplified(guards, env), texts)}
            with collector_paused(), archive.serializable(program), archive.without_canonicalizing():
                torch.export.save(program, path, extra_files={"opweave.json": json.dumps(extra)})
    except Exception as error:
        raise _failure([error]) from error
    finally:
        markers.layer_outputs.clear()
    return list(_output_names)
