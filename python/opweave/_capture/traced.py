"""Captures a module with torch.jit.trace, with a runtime check for all that the trace takes from the example."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._eager import Module
from .._report import Location
from . import functions
from .conversions import Plan, Watcher
from .example import Example, is_script
from .exported import branch_on_data
from .frames import failing_line
from .preserving import values_preserved
from .request import Captured, assumption
from .scripted import Port, saved

_PLAIN = (Tensor, int, float, str, enum.Enum, torch.dtype, torch.device, type(None))
_MOST_FLIPS = 8
"""Each takes a further trace."""
_NUMBER_FROM_SIZE = (
    "a Python number is computed from a dynamic size here; the model holds the example's, and fails at sizes that "
    "give another"
)


# A quantized input or output is three: its integers, its scale and its zero point.


def _join(levels: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    return torch._make_per_tensor_quantized_tensor(levels, float(scale), int(zero_point))


def _split(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    levels = x.int_repr()
    return levels, torch.tensor(x.q_scale()), torch.tensor(x.q_zero_point()).type_as(levels)


def _ports(example: Example) -> Iterator[Port]:
    for place, leaf in enumerate(example.leaves):
        if not issubclass(type(leaf), _PLAIN):
            raise ValueError(f"an argument is a {type(leaf).__name__}, whose content a trace would take for constants")
        if not torch.is_tensor(leaf):
            continue
        name = example.parameters.get(place, f"input_{place}")
        yield Port(name, place, leaf.int_repr() if leaf.is_quantized else leaf.detach())
        if leaf.is_quantized:
            yield Port(name + "_scale", place, torch.tensor(leaf.q_scale(), dtype=torch.float64), "_scale")
            yield Port(name + "_zero_point", place, torch.tensor(leaf.q_zero_point()), "_zero_point")


def _flat_results(results: Any) -> Iterator[Tensor]:
    for leaf in pytree.tree_leaves(results):
        if torch.is_tensor(leaf):
            yield from torch.jit.script(_split)(leaf) if leaf.is_quantized else [leaf]
        elif isinstance(leaf, bool | int | float):
            yield torch.tensor(leaf)
        elif leaf is not None:
            raise ValueError(f"the model returns a {type(leaf).__name__}, which is no tensor")


def _flat(example: Example, ports: list[Port], watcher: Watcher | None) -> torch.nn.Module:
    """A module that takes and gives only tensors, and has the model's weights under their own names."""
    model = example.request.model

    def call(inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        leaves = list(example.leaves)
        for place, group in itertools.groupby(zip(ports, inputs, strict=True), lambda pair: pair[0].place):
            parts = [tensor for _, tensor in group]
            leaves[place] = torch.jit.script(_join)(*parts) if len(parts) > 1 else parts[0]
        args, kwargs = pytree.tree_unflatten(leaves, example.spec)
        return tuple(_flat_results(model(*args, **kwargs)))

    class Flat(torch.nn.Module):
        def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
            if watcher is None:
                return call(inputs)
            with watcher.watching(inputs, [port.place in example.axes and not port.suffix for port in ports]):
                return call(inputs)

    flat: Any = Flat()
    flat.training = getattr(model, "training", False)
    if not is_script(model):
        flat._modules, flat._parameters, flat._buffers = model._modules, model._parameters, model._buffers
        vars(flat).update({key: value for key, value in vars(model).items() if isinstance(value, torch.ScriptObject)})
    elif isinstance(model, torch.nn.Module):
        flat.model = model
    return flat


def _outline(graph: Any) -> list[Any]:
    """What two traces have in common if they compute the same."""
    numbers = {value.unique(): i for i, value in enumerate(graph.inputs())}
    outline: list[Any] = []

    def add(block: Any) -> None:
        for node in block.nodes():
            attributes = [getattr(node, node.kindOf(name))(name) for name in node.attributeNames()]
            values = [each.tolist() if torch.is_tensor(each) else each for each in attributes]
            outline.append((node.kind(), [numbers[value.unique()] for value in node.inputs()], repr(values)))
            for inner in node.blocks():
                numbers.update({value.unique(): len(numbers) + i for i, value in enumerate(inner.inputs())})
                add(inner)
            numbers.update({value.unique(): len(numbers) + i for i, value in enumerate(node.outputs())})
        outline.append([numbers[value.unique()] for value in block.outputs()])

    add(graph)
    return outline


class Trace:
    def __init__(self, example: Example) -> None:
        self.example, self.ports = example, list(_ports(example))
        plan = Plan()
        self.module, watcher = self._run(plan)
        if watcher.modules:
            plan, self.module, watcher = self._with_symbolic_numbers(watcher)
        if watcher.frozen:
            raise watcher.frozen[0]
        outline = _outline(self.module.inlined_graph) if watcher.branches else []
        outcomes = {
            line: self._other_side(plan, line, count, outline)
            for line, count in watcher.branches.most_common()[-_MOST_FLIPS:]
        }
        unchecked = {line for line, outcome in outcomes.items() if outcome == "same"}
        self.branches = [line for line in watcher.branches if outcomes.get(line) not in ("same", "raises")]
        self.numbers = list(dict.fromkeys(watcher.numbers))
        self.flaws = len(self.numbers), len(self.branches)
        if watcher.branches.keys() - unchecked or example.axes:
            self.module, _ = self._run(dataclasses.replace(plan, checked=True, unchecked=unchecked))

    def _run(self, plan: Plan) -> tuple[Any, Watcher]:
        request, watcher = self.example.request, Watcher(plan)

        def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
            if request.custom is not None:
                request.custom.refuse_function(function)
            return functions.forward(function, *args, **kwargs)

        inputs = tuple(port.value.clone() for port in self.ports)
        options = {"_store_inputs": False} if "_store_inputs" in inspect.signature(torch.jit.trace).parameters else {}
        with values_preserved(request.model), functions.intercepted(apply), torch.no_grad():
            flat = _flat(self.example, self.ports, watcher)
            return torch.jit.trace(flat, inputs, check_trace=False, **options), watcher

    def _with_symbolic_numbers(self, first: Watcher) -> tuple[Plan, Any, Watcher]:
        plan = Plan(symbolic={name for name in first.modules if name.partition(".")[0] not in ("torch", "")})
        try:
            return plan, *self._run(plan)
        except Exception:  # the code needs real numbers
            return Plan(), self.module, first

    def _other_side(self, plan: Plan, line: Location, count: int, outline: list[Any]) -> str:
        """A condition decides nothing if the opposite answer gives the same graph, as in `if empty and training`."""
        try:
            module, watcher = self._run(dataclasses.replace(plan, flipped=(line, count)))
        except Exception as error:  # where the code itself raises, there is no other result
            return (
                "raises"
                if isinstance(error, AssertionError) or failing_line(error).code.startswith("raise")
                else "differs"
            )
        return "same" if not watcher.frozen and _outline(module.inlined_graph) == outline else "differs"

    def reads(self, place: int) -> bool:
        inputs = list(self.module.graph.inputs())[1:]
        return any(value.uses() for value, port in zip(inputs, self.ports, strict=True) if port.place == place)

    def save(self, folder: Path) -> Captured:
        arguments: Any = [port.value for port in self.ports], {}
        flat = _flat(self.example, self.ports, None)
        eager = Module(flat, arguments, [True] * len(self.ports), scripted=False, has_values=True)
        captured = saved(self.module, self.ports, self.example, eager, folder)
        own = {i: port.name for i, port in enumerate(self.ports)}
        taken = {*captured.options["rename_inputs"].values(), *self.example.request.output_names}
        captured.options["rename_inputs"] = {
            i: name for i, name in own.items() if name not in taken
        } | captured.options["rename_inputs"]
        captured.warnings += map(branch_on_data, self.branches)
        captured.warnings += (assumption(_NUMBER_FROM_SIZE, line) for line in self.numbers)
        return captured
