"""Runs a symbolic function, as written for PyTorch's TorchScript exporter, and collects its nodes."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .nodes import ONNX_DTYPES, Node, Subgraph, Value

_PROMOTING = {
    "Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Clip", "Equal", "Less", "Greater", "LessOrEqual",
    "GreaterOrEqual",
}  # fmt: skip


def exporter_module(name: str) -> Any:
    """A part of that exporter, or None where PyTorch no longer has it."""
    for package in ("torch.onnx._internal.torchscript_exporter", "torch.onnx._internal", "torch.onnx"):
        try:
            return importlib.import_module(f"{package}.{name}")
        except ImportError:
            continue
    return None


def registered_symbolics(opset: int) -> dict[str, Callable[..., Any]]:
    """What register_custom_op_symbolic was given, less torchvision's own, whose operators have a pack."""
    registration = exporter_module("registration")
    found = {}
    for name, group in registration.registry._registry.items() if registration else ():
        custom = group._functions._overrides
        function = custom.get(max((version for version in custom if version <= opset), default=None))
        if function and not getattr(function, "__module__", "").startswith("torchvision."):
            found[name] = function
    return found


def _operand(g: Any, value: Any) -> Any:
    """An operator's symbolic function gets every argument as a value of the graph."""
    if isinstance(value, torch._C.Value):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, torch._C.Value) for item in value):
        node = g.block.addNode("prim::ListConstruct", [_operand(g, item) for item in value])
        return node.output().setType(torch._C.ListType.ofTensors())
    if value is None or isinstance(value, torch.device | torch.layout | torch.memory_format):
        return g.block.addNode("prim::Constant", []).output().setType(torch._C.NoneType.get())
    if isinstance(value, str):
        return g.op("Constant", value_s=value)
    if isinstance(value, torch.dtype):
        value = int(exporter_module("_type_utils").JitScalarType.from_dtype(value))
    is_real = any(isinstance(item, float) for item in pytree.tree_leaves(value))
    return g.op("Constant", value_t=torch.tensor(value, dtype=torch.float64 if is_real else None))


def _typed(value: Any) -> Value:
    kind = value.type()
    if (
        not isinstance(kind, torch._C.TensorType)
        or "value" in value.node().attributeNames()
        and value.node().kindOf("value") == "s"
    ):
        return Value()
    return Value(ONNX_DTYPES.get(kind.dtype(), 0), kind.varyingSizes())


def _attribute(node: Any, name: str) -> tuple[str, Any]:
    kind = node.kindOf(name)
    if kind not in ("i", "is", "f", "fs", "s", "ss", "t"):
        raise ValueError(f"the attribute '{name}' of {node.kind()} is of a kind that opweave cannot write")
    return kind, getattr(node, kind)(name)


def _promoted(operands: list[Value | None], nodes: list[Node]) -> list[Value | None]:
    """As in that exporter, a constant number takes the dtype of the tensor beside it. Adds to `nodes`."""
    constants = {node.outputs[0]: node.attributes.get("value", ("", None)) for node in nodes if node.op == "Constant"}
    numbers = {value: tensor for value, (kind, tensor) in constants.items() if kind == "t" and tensor.dim() == 0}
    dtypes = {number: dtype for dtype, number in ONNX_DTYPES.items()}
    dtype = next((dtypes[each.dtype] for each in operands if each and each not in numbers and each.dtype), None)

    def promoted(value: Value | None) -> Value | None:
        if dtype is None or value not in numbers or not torch.can_cast(numbers[value].dtype, dtype):
            return value
        made = Value(ONNX_DTYPES[dtype], [])
        nodes.append(Node("Constant", 0, [], [made], {"value": ("t", numbers[value].to(dtype))}))
        return made

    return [promoted(value) for value in operands]


def _subgraph(graph: Any, results: Sequence[Any], opset: int, versions: Mapping[str, int]) -> Subgraph:
    values = {value.unique(): _typed(value) for value in graph.inputs()}
    inputs, nodes = list(values.values()), list[Node]()

    def operand(value: Any) -> Value | None:
        if value.unique() not in values and not value.node().mustBeNone():
            raise ValueError(f"{value.node().kind()} is no ONNX operator")
        return values.get(value.unique())

    for node in graph.nodes():
        domain, _, name = node.kind().partition("::")
        if domain in ("prim", "aten"):
            continue
        if list(node.blocks()):
            raise ValueError(f"{name} has a subgraph, which opweave cannot take from a symbolic function")
        operands = [operand(value) for value in node.inputs()]
        if domain == "onnx" and name in _PROMOTING:
            operands = _promoted(operands, nodes)
        outputs = [values.setdefault(value.unique(), _typed(value)) for value in node.outputs()]
        op, version = (name, opset) if domain == "onnx" else (node.kind(), versions.get(domain, 1))
        nodes.append(
            Node(op, version, operands, outputs, {key: _attribute(node, key) for key in node.attributeNames()})
        )
    return Subgraph(inputs, nodes, [found for value in results if (found := operand(value))])


def run_symbolic(
    function: Callable[..., Any], args: Sequence[Any], opset: int, versions: Mapping[str, int], *, of_operator: bool
) -> Subgraph:
    """Each tensor in `args` is an input of the result. `versions` are those of the domains."""
    graph = torch._C.Graph()
    settings = exporter_module("_globals").GLOBALS
    g = exporter_module("jit_utils").GraphContext(graph, graph.block(), opset, None, {}, {}, set())

    def add_input(tensor: torch.Tensor) -> Any:
        sizes = [size if isinstance(size, int) else None for size in tensor.shape]
        return graph.addInput().setType(torch._C.TensorType.get().with_dtype(tensor.dtype).with_sizes(sizes))

    args = pytree.tree_map_only(torch.Tensor, add_input, list(args))
    before, settings._export_onnx_opset_version = settings._export_onnx_opset_version, opset
    try:
        results = function(g, *([_operand(g, value) for value in args] if of_operator else args))
    finally:
        settings._export_onnx_opset_version = before
    if results is None:
        raise ValueError("it returned None")
    return _subgraph(graph, [value for value in pytree.tree_leaves(results) if value is not None], opset, versions)
