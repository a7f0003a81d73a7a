"""ONNX nodes that stand for one call, as the operator weave::onnx_nodes. The pack `symbolic` is the other end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

_LIBRARY = torch.library.Library("weave", "FRAGMENT")
_LIBRARY.define("onnx_nodes(Tensor[] inputs, str[] description) -> Tensor[]")

ONNX_DTYPES = {
    torch.float32: 1, torch.uint8: 2, torch.int8: 3, torch.uint16: 4, torch.int16: 5, torch.int32: 6, torch.int64: 7,
    torch.bool: 9, torch.float16: 10, torch.float64: 11, torch.uint32: 12, torch.uint64: 13, torch.bfloat16: 16,
    torch.complex64: 14, torch.complex128: 15,
    torch.float8_e4m3fn: 17, torch.float8_e4m3fnuz: 18, torch.float8_e5m2: 19, torch.float8_e5m2fnuz: 20,
}  # fmt: skip


@dataclass(eq=False)
class Value:
    """With as much of its type as is known."""

    dtype: int = 0
    shape: list[int | None] | None = None


@dataclass
class Node:
    op: str
    """Such as "Add" or "vendor::Detect"."""
    version: int
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, tuple[str, Any]] = field(default_factory=dict)
    """Each with its kind: i, f, s or t, and a further s for a list."""


@dataclass
class Subgraph:
    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]

    def description(self) -> list[str]:
        numbers: dict[Value | None, int] = {None: -1} | {value: i for i, value in enumerate(self.inputs)}
        nodes = self._needed()
        words: list[Any] = [len(nodes)]
        for node in nodes:
            words += [*_listed([numbers[value] for value in node.inputs]), node.op, node.version, *self._words(node)]
            for value in node.outputs:
                numbers[value] = len(numbers) - 1
        return [str(word) for word in (*words, *_listed([numbers[value] for value in self.outputs]))]

    def _needed(self) -> list[Node]:
        read: set[Value | None] = set(self.outputs)
        needed = []
        for node in reversed(self.nodes):
            if read.intersection(node.outputs):
                read.update(node.inputs)
                needed.append(node)
        return needed[::-1]

    def _words(self, node: Node) -> Iterator[Any]:
        if node.op == "Constant":
            ((kind, value),) = node.attributes.values()
            if kind.startswith("s"):
                raise ValueError("a string is no operand that opweave can write")
            yield from _tensor(value if kind == "t" else torch.tensor(value))
            return
        yield len(node.attributes)
        for name, (kind, value) in node.attributes.items():
            yield from (name, kind)
            yield from _tensor(value) if kind == "t" else [value] if len(kind) == 1 else _listed(value)
        yield len(node.outputs)
        for value in node.outputs if "::" in node.op else ():
            place = self.outputs.index(value) if value in self.outputs else -1
            if place < 0 and not value.dtype:
                raise ValueError(f"the dtype of a result of {node.op} is not known; state it, as with setType()")
            yield from (place, value.dtype, -1 if value.shape is None else len(value.shape))


def _listed(items: Sequence[Any]) -> list[Any]:
    return [len(items), *items]


def _tensor(tensor: torch.Tensor) -> list[Any]:
    raw = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
    return [ONNX_DTYPES[tensor.dtype], *_listed(tensor.shape), raw.numpy().tobytes().hex()]
