"""Weights of tensor subclasses that wrap plain tensors, such as quantized ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._python_dispatch import is_traceable_wrapper_subclass as is_wrapper

_ACCESS = "export.access_subclass_inner_tensor.default"


def plain_parts(name: str, tensor: torch.Tensor) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors that a wrapper holds, each with its attribute after `name`. Any other tensor is its own only part."""
    if not is_wrapper(tensor):
        yield name, tensor
        return
    for attribute in tensor.__tensor_flatten__()[0]:
        if torch.is_tensor(part := getattr(tensor, attribute)):
            yield from plain_parts(f"{name}.{attribute}", part)


def weight_name(program: ExportedProgram, node: Any) -> str:
    """That of the weight, or of the part of one, which a node stands for. Empty for any other node."""
    if str(node.target) == _ACCESS:
        outer = weight_name(program, node.args[0])
        return outer and f"{outer}.{node.args[1]}"
    specs = program.graph_signature.input_specs if node.op == "placeholder" else []
    return next((spec.target or "" for spec in specs if spec.arg.name == node.name), "")


def with_plain_operands(program: ExportedProgram) -> ExportedProgram:
    """A program in which no operator takes a wrapped weight, since only its class knows what the operator then does.

    Where a class implements whole functions, the capture has followed it already, and only reads the parts.
    """
    wrappers = (node for node in program.graph.nodes if is_wrapper(node.meta.get("val")) and weight_name(program, node))
    if all(str(user.target) == _ACCESS for node in wrappers for user in node.users):
        return program
    return program.run_decompositions({})
