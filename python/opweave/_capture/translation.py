"""Runs an onnxscript function of `custom_translation_table`, and collects its nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .nodes import ONNX_DTYPES, Node, Subgraph, Value

_KINDS = {"INT": "i", "INTS": "is", "FLOAT": "f", "FLOATS": "fs", "STRING": "s", "STRINGS": "ss", "TENSOR": "t"}


def _attribute(attribute: Any) -> tuple[str, Any]:
    kind = _KINDS.get(attribute.type.name)
    if kind is None:
        raise ValueError(f"the attribute '{attribute.name}' is a {attribute.type.name}, which opweave cannot write")
    if kind == "t":
        return kind, torch.from_numpy(attribute.value.numpy().copy())
    return kind, int(attribute.value) if kind == "i" else attribute.value


def _typed(value: Any) -> Value:
    shape = None if value.shape is None else [size if isinstance(size, int) else None for size in value.shape]
    return Value(int(value.dtype or 0), shape)


def run_translation(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    opset: int,
    versions: Mapping[str, int],
) -> Subgraph:
    """Each tensor in `args` and `kwargs` is an input of the result."""
    import onnxscript
    from onnxscript import ir
    from torch.onnx._internal.exporter import _building, _tensors

    library = onnxscript.values.Opset("", opset)
    library = getattr(onnxscript, f"opset{opset}", library)
    values: dict[Any, Value] = {}

    def convert(value: Any) -> Any:
        if torch.is_tensor(value):
            shape = ir.Shape([size if isinstance(size, int) else str(size) for size in value.shape])
            kind = ir.TensorType(ir.DataType(ONNX_DTYPES[value.dtype]))
            symbol = _tensors.SymbolicTensor(library, name=f"input_{len(values)}", shape=shape, type=kind)
            values[symbol] = _typed(symbol)
            return symbol
        if isinstance(value, torch.dtype):
            return ir.DataType(ONNX_DTYPES[value])
        return str(value) if isinstance(value, torch.device | torch.layout | torch.memory_format) else value

    args, kwargs = pytree.tree_map(convert, (list(args), dict(kwargs)))
    inputs, nodes = list(values.values()), []
    recorder = _building.OpRecorder(library, {})
    with onnxscript.evaluator.default_as(recorder):
        results = function(*args, **kwargs)
    functions = {
        key: each if isinstance(each, ir.Function) else ir.serde.deserialize_function(each.to_function_proto())
        for key, each in recorder.functions.items()
    }
    for each in recorder.functions.values():
        for called in getattr(each, "to_model_proto", ir.serde.onnx.ModelProto)().functions:
            functions.setdefault((called.domain, called.name, ""), ir.serde.deserialize_function(called))

    def add(node: Any, scope: dict[Any, Value], imports: Mapping[str, int], given: Mapping[str, Any]) -> None:
        """Writes out the functions that it calls. `given` has the attributes of the one that holds it."""
        for value in node.inputs:
            if value is not None and value not in scope:  # a constant, which the recorder keeps apart
                add(value.producer(), scope, imports, given)
        operands = [None if value is None else scope[value] for value in node.inputs]
        found = {
            name: given.get(each.ref_attr_name) if each.is_ref() else each for name, each in node.attributes.items()
        }
        attributes = {name: each for name, each in found.items() if each is not None and each.value is not None}
        if called := functions.get(node.op_identifier()):
            inner = dict(zip(called.inputs, operands + [None] * len(called.inputs), strict=False))
            for each in called:
                add(each, inner, called.opset_imports, dict(called.attributes) | attributes)
            scope.update(zip(node.outputs, (inner[value] for value in called.outputs), strict=False))
            return
        version = imports.get(node.domain) or node.version or (1 if node.domain else opset)
        op = f"{node.domain}::{node.op_type}" if node.domain else node.op_type
        outputs = [scope.setdefault(value, _typed(value)) for value in node.outputs]
        described = {name: _attribute(each) for name, each in attributes.items()}
        nodes.append(Node(op, versions.get(node.domain, version), operands, outputs, described))

    for node in recorder.nodes:
        if node.outputs[0] not in values:
            add(node, values, {}, {})
    return Subgraph(
        inputs, nodes, [values[value] for value in (results if isinstance(results, Sequence) else [results])]
    )
