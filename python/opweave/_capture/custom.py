"""Puts the nodes that the user's Python functions give in place of the calls that they are for."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, fx
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from . import functions
from .frames import current_line, failing_line
from .nodes import Subgraph
from .request import CaptureError
from .symbolic import registered_symbolics, run_symbolic
from .translation import run_translation

_SYMBOLIC_NUMBERS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


@contextlib.contextmanager
def _translating(what: str) -> Iterator[None]:
    """The user's function makes real tensors, also in the middle of a capture."""
    try:
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            yield
    except Exception as error:
        raise CaptureError(f"the function that translates {what} failed: {error}", failing_line(error)) from error


class CustomOperators:
    """`table` is a custom_translation_table, and `versions` are those of the domains."""

    def __init__(self, opset: int, table: Mapping[Any, Any], versions: Mapping[str, int], *, inlining: bool) -> None:
        self.opset, self.table, self.versions, self.inlining = opset, table, versions, inlining
        self.symbolics = registered_symbolics(opset)
        self.calls: list[functions.Call] = []
        self.inside = False

    def _symbolic_of(self, function: Any) -> Callable[..., Any] | None:
        if hasattr(function, "symbolic"):
            return function.symbolic
        if general := self.symbolics.get("prim::PythonOp"):
            return functools.partial(general, name=function.__name__, module=function.__module__, inplace=0)
        if not self.inlining:
            message = f"{function.__name__} has no method `symbolic`; give it one, or pass autograd_inlining=True"
            raise CaptureError(message, current_line())
        return None

    def apply(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        """In place of autograd.Function.apply, under torch.export."""
        symbolic = None if self.inside else self._symbolic_of(function)
        if symbolic is None:
            return functions.apply(function, *args, **kwargs)
        leaves, spec = pytree.tree_flatten((*args, *kwargs.values()))
        operands = [
            torch.scalar_tensor(leaf, dtype=_SYMBOLIC_NUMBERS[type(leaf)]) if type(leaf) in _SYMBOLIC_NUMBERS else leaf
            for leaf in leaves
        ]
        with _translating(function.__name__):
            given = pytree.tree_unflatten(operands, spec)
            nodes = run_symbolic(symbolic, given, self.opset, self.versions, of_operator=False)
            description = nodes.description()
        places = [i for i, operand in enumerate(operands) if torch.is_tensor(operand)]

        def run(tensors: list[Tensor]) -> Any:
            own = list(leaves)
            for place, tensor in zip(places, tensors, strict=True):
                is_real = not isinstance(tensor, torch._subclasses.FakeTensor)
                own[place] = tensor if torch.is_tensor(leaves[place]) else tensor.item() if is_real else leaves[place]
            before, self.inside = self.inside, True
            try:
                return functions.forward(function, *pytree.tree_unflatten(own, spec))
            finally:
                self.inside = before

        self.calls.append(functions.Call(run, nodes, description))
        return self.calls[-1]([operands[place] for place in places])

    def refuse_function(self, function: Any) -> None:
        """For the captures that cannot hold a call's nodes."""
        if self._symbolic_of(function):
            raise ValueError(f"only torch.export can capture the symbolic function of {function.__name__}")

    def refuse_script(self, graph: Any) -> None:
        names = {*self.symbolics, *(str(getattr(key, "overloadpacket", key)).replace(".", "::") for key in self.table)}
        for name in sorted(names):
            if graph.findAllNodes(name) or graph.findAllNodes(name + "_"):
                raise CaptureError(
                    f"a Python function translates {name}, which is not possible in TorchScript; export the module "
                    "without scripting or tracing it, or write a rule in the config"
                )

    def _translator(self, node: fx.Node) -> Callable[[Any, Any], Subgraph] | None:
        schema = getattr(node.target, "_schema", None)
        if schema is None:
            return None
        found = self.table.get(node.target, self.table.get(node.target.overloadpacket))
        if found is not None:
            return lambda args, kwargs: run_translation(found, args, kwargs, self.opset, self.versions)
        symbolic = self.symbolics.get(schema.name) or self.symbolics.get(schema.name.removesuffix("_"))
        if symbolic is None:
            return None

        def translate(args: Any, kwargs: Any) -> Subgraph:
            rest = [kwargs.get(each.name, each.default_value) for each in schema.arguments[len(args) :]]
            return run_symbolic(symbolic, [*args, *rest], self.opset, self.versions, of_operator=True)

        return translate

    def rewrite(self, node: fx.Node) -> bool:
        """Returns whether it has changed the graph."""
        if call := functions.call_of(node):
            node.target, node.args = torch.ops.weave.onnx_nodes.default, (node.args[0], call.description)
            return True
        translate = self._translator(node) if node.op == "call_function" else None
        if translate is None:
            return False
        with node.graph.inserting_before(node):
            _replace(node, translate)
        return True


def _add(before: fx.Node, target: Any, args: tuple[Any, ...], value: Any, **kwargs: Any) -> fx.Node:
    node = before.graph.call_function(target, args, kwargs)
    node.meta = before.meta | {"val": value}
    return node


def _replace(node: fx.Node, translate: Callable[[Any, Any], Subgraph]) -> None:
    schema, result = node.target._schema, node.meta["val"]
    written = [i for i, each in enumerate(schema.arguments) if each.alias_info and each.alias_info.is_write]
    if written not in ([], [0]) or result is None:
        raise CaptureError(f"{schema.name} writes to its arguments, which no ONNX node can; return the new values")
    inputs: list[fx.Node] = []

    def operand(source: fx.Node) -> Tensor:
        if dtype := _SYMBOLIC_NUMBERS.get(type(source.meta["val"])):
            value = pytree.tree_leaves(result)[0].new_empty((), dtype=dtype)
            source = _add(node, torch.ops.aten.scalar_tensor.default, (source,), value, dtype=dtype)
        inputs.append(source)
        return source.meta["val"]

    names = [each.name for each in schema.arguments]
    ordered = dict(sorted(node.kwargs.items(), key=lambda item: names.index(item[0])))
    args, kwargs = pytree.tree_map_only(fx.Node, operand, (list(node.args), ordered))
    with _translating(schema.name):
        nodes = translate(args, kwargs)
        if len(nodes.outputs) != len(pytree.tree_leaves(result)):
            raise ValueError(f"it gives {len(nodes.outputs)} results for {len(pytree.tree_leaves(result))}")
        description = nodes.description()
    made = _add(node, torch.ops.weave.onnx_nodes.default, (inputs, description), pytree.tree_leaves(result))
    if torch.is_tensor(result):
        made = _add(node, operator.getitem, (made, 0), result)
    if written:
        made = _add(node, torch.ops.aten.copy_.default, (node.args[0], made), result)
    node.replace_all_uses_with(made)
    node.graph.erase_node(node)
    made.name = node.name  # the signature may know it by that name
