"""Captures a module with torch.export."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.utils import _pytree as pytree

from .._eager import Module, Program, are_inputs
from .._report import Location, Problem
from . import archive, dynamic_operators, fake_methods, functions, real_tensors
from .collector import collector_paused
from .custom import CustomOperators
from .example import Example
from .guards import Guard, Recorder, described, texts_of_symbols, user_inputs
from .preserving import attributes_preserved, values_preserved
from .request import Captured, CaptureError, assumption
from .small_sizes import without_shortcuts
from .subclasses import with_plain_operands

Way = Literal["fake", "real", "strict"]
"""Running Python on fake tensors, the same with the example's values beside them, or analysing its bytecode."""


def _is_static(size: Any) -> bool:
    return str(size).isdigit()


def _shapes(program: ExportedProgram, example: Example) -> dict[int, list[str]]:
    inputs = itertools.compress(enumerate(user_inputs(program).items()), are_inputs(program))
    return {
        i: [
            str(size) if _is_static(size) else example.axes[place].get(axis) or f"{name}_dim{axis}"
            for axis, size in enumerate(traced.shape)
        ]
        for i, (place, (name, traced)) in enumerate(inputs)
        if any(example.axes.get(place, {}).values())
    }


def _static_sizes(program: ExportedProgram, example: Example, guards: list[Guard]) -> Iterator[Problem]:
    """A warning for each size that was called dynamic and is not."""
    for place, traced in enumerate(user_inputs(program).values()):
        for axis, name in example.axes.get(place, {}).items():
            size = traced.shape[axis]
            if not _is_static(size) or (place, axis) in example.optional:
                continue
            symbols = size.node._expr.free_symbols if isinstance(size, torch.SymInt) else set()
            causes = (g for g in guards if isinstance(g.expression, sympy.Eq) and symbols & g.expression.free_symbols)
            where = next((Location(**guard.place) for guard in causes if guard.place), None)
            called = f"axis {axis} of '{example.title(place)}'" + (f" ({name})" if name else "")
            yield assumption(f"{called} cannot be dynamic: the model's code fixes it at {size}", where)


def _is_avoidable(guard: Guard) -> bool:
    """A trace keeps a number that is taken from a size symbolic, and both sides of a branch in a scripted function."""
    if not guard.from_user_code:
        return guard.from_user_code is None
    scripted = getattr(getattr(torch.jit, "_state", None), "_jit_caching_layer", ())
    lines = {(each.__code__.co_filename, line) for each in scripted for *_, line in each.__code__.co_lines()}
    return isinstance(guard.expression, sympy.Eq) or (guard.place.get("file"), guard.place.get("line")) in lines


def _rewrite(program: ExportedProgram, custom: CustomOperators | None) -> None:
    for module in program.graph_module.modules():
        changes = [
            dynamic_operators.restore(node) | (custom is not None and custom.rewrite(node))
            for node in list(getattr(module, "graph", torch.fx.Graph()).nodes)
        ]
        if any(changes):
            module.recompile()


def _saved(program: ExportedProgram, example: Example, extra: dict[str, Any], folder: Path) -> Captured:
    request = example.request
    inputs = [place for place, is_input in enumerate(are_inputs(program)) if is_input]
    names = example.names(inputs)
    renames = {i: names[place] for i, place in enumerate(inputs) if place in names}
    surplus = request.input_names[len(names) :]
    weight_names: dict[str, str] = {}
    if not request.lenient:
        renames |= dict(enumerate(surplus, len(inputs)))  # which the converter refuses
    elif surplus:
        signature = program.graph_signature
        used = {node.name for node in program.graph.find_nodes(op="placeholder") if node.users}
        stored = {
            to for name, to in (signature.inputs_to_parameters | signature.inputs_to_buffers).items() if name in used
        }
        order = request.model.state_dict() if isinstance(request.model, torch.nn.Module) else program.state_dict
        weight_names = dict(zip(filter(stored.__contains__, order), surplus, strict=False))
    weights = archive.save(program, folder / "model.pt2", extra, weight_names)
    options = {"shapes": _shapes(program, example), "rename_inputs": renames}
    return Captured(folder / "model.pt2", options, Program(program), program, weights)


def signature_of(program: ExportedProgram) -> inspect.Signature | None:
    """That of the forward which was captured, as far as the example uses it."""
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None)
    if not names or not program.example_inputs:
        return None
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def of_program(program: ExportedProgram, example: Example, folder: Path) -> Captured:
    """The dynamic sizes are decided, so `example` only names them."""
    custom = example.request.custom
    written = with_plain_operands(program)
    if custom is not None and (custom.table or custom.symbolics):
        written = program.run_decompositions({})  # a copy, which may be rewritten
        _rewrite(written, custom)
    captured = _saved(written, example, {}, folder)
    return dataclasses.replace(
        captured, eager=Program(program), program=program, warnings=list(_static_sizes(program, example, []))
    )


@dataclasses.dataclass
class Export:
    """One successful call of torch.export."""

    example: Example
    program: ExportedProgram
    guards: list[Guard]
    static: list[Problem]
    branches: list[Location]

    @property
    def flaws(self) -> tuple[int, int]:
        """An assertion is none: where the model fails it, so does PyTorch."""
        return len(self.static), len({line for line in self.branches if not line.code.startswith("assert")})

    def reads(self, place: int) -> bool:
        name = list(user_inputs(self.program))[place]
        return any(node.users for node in self.program.graph.find_nodes(op="placeholder") if node.name == name)

    def save(self, folder: Path) -> Captured:
        model, inputs, program = self.example.request.model, self.example.arguments(), self.program
        guards = without_shortcuts(self.guards, model, inputs, program)
        _rewrite(program, self.example.request.custom)
        captured = _saved(program, self.example, {"guards": described(guards, texts_of_symbols(program))}, folder)
        eager = Module(model, inputs, are_inputs(program), scripted=False, has_values=True)
        warnings = self.static + [branch_on_data(line) for line in dict.fromkeys(self.branches)]
        avoidable = {guard.place.get("line", 0) for guard in guards if _is_avoidable(guard)}
        return dataclasses.replace(captured, eager=eager, warnings=warnings, avoidable=avoidable)


def branch_on_data(line: Location) -> Problem:
    return assumption(
        "the model holds only the branch that the example's data took here, and fails on inputs that take the other; "
        "to export both, use torch.where or torch.cond",
        line,
    )


def _check_strict(example: Example, program: ExportedProgram) -> None:
    """An eager run shows the symbolic functions that a strict capture passes over, and what it takes for a tuple."""

    def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
        if example.request.custom is not None:
            example.request.custom.refuse_function(function)
        return functions.apply(function, *args, **kwargs)

    args, kwargs = pytree.tree_map_only(torch.Tensor, torch.clone, example.arguments())
    with values_preserved(example.request.model), functions.intercepted(apply), torch.no_grad():
        results = example.request.model(*args, **kwargs)
    if len(pytree.tree_leaves(results)) != len(program.graph_signature.user_outputs):
        raise ValueError("a strict capture gives other results than the model")


def _attempt(example: Example, way: Way, shapes: Any, **settings: bool) -> Export:
    model, custom = example.request.model, example.request.custom
    recorder, branches = Recorder(), list[Location]()
    with contextlib.ExitStack() as stack:
        stack.enter_context(attributes_preserved(model))
        if way == "fake":
            stack.enter_context(collector_paused())
        if way == "real":
            stack.enter_context(real_tensors.propagated(model, branches))
        if way != "strict":
            stack.enter_context(dynamic_operators.replaced())
            stack.enter_context(fake_methods.replaced())
            if custom is not None:
                stack.enter_context(functions.intercepted(lambda *args, **kwargs: custom.apply(*args, **kwargs)))
        stack.enter_context(shape_config.patch(**settings))
        stack.enter_context(recorder.recording())
        program = torch.export.export(model, *example.arguments(), dynamic_shapes=shapes, strict=way == "strict")
        program = with_plain_operands(program)
    if way == "strict":
        _check_strict(example, program)
    static = list(_static_sizes(program, example, [guard for _, guard in recorder.seen]))
    return Export(example, program, recorder.guards(program), static, branches)


def is_violation(error: BaseException) -> bool:
    """Whether the model contradicts a Dim."""
    kind = getattr(getattr(error, "error_type", None), "name", type(error).__name__)
    return kind in ("CONSTRAINT_VIOLATION", "ConstraintViolationError") or "specialized it to" in str(error)


def export(example: Example, way: Way) -> Export:
    """Where it can, PyTorch captures without its usual belief that no dynamic size is 0 or 1."""

    def attempt(shapes: Any) -> Export:
        if shapes is None:
            return _attempt(example, way, shapes)
        try:
            return _attempt(example, way, shapes, backed_size_oblivious=True)
        except CaptureError:
            raise
        except Exception:  # the second attempt gives the error, if there is one
            return _attempt(example, way, shapes)

    try:
        return attempt(example.as_given())
    except Exception as error:
        if not (example.request.lenient and example.dynamic_shapes is not None and is_violation(error)):
            raise
    return attempt(example.relaxed())
