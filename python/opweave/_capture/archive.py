"""Saves an ExportedProgram for the converter, without its weights."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import operator
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._export.serde import serialize
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from . import int4
from .collector import collector_paused
from .nodes import ONNX_DTYPES
from .subclasses import plain_parts


def _plain(spec: pytree.TreeSpec) -> Any:
    """A tree of dicts and tuples with the same leaves and names. PyTorch saves only the classes registered for that."""
    if spec.is_leaf():
        return 0
    children = [_plain(child) for child in (spec.children() if hasattr(spec, "children") else spec.children_specs)]
    keys = getattr(spec.context, "_fields", None) or getattr(spec.type, "__match_args__", None)
    if issubclass(spec.type, Mapping) if isinstance(spec.type, type) else False:
        keys = spec.context[-1] if spec.type.__name__ == "defaultdict" else spec.context
    elif dataclasses.is_dataclass(spec.type) and isinstance(spec.context, list) and spec.context:
        keys = spec.context[0] if isinstance(spec.context[0], list) else spec.context
    if isinstance(keys, list | tuple) and len(keys) == len(children) and all(isinstance(k, str | int) for k in keys):
        return dict(zip(keys, children, strict=True))
    return tuple(children)


def _with_plain_signature(call: Any) -> Any:
    if call.signature is None:
        return call
    specs = {key: pytree.tree_structure(_plain(getattr(call.signature, key))) for key in ("in_spec", "out_spec")}
    return dataclasses.replace(call, signature=dataclasses.replace(call.signature, **specs))


def _is_dense(value: Any) -> bool:
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter)
    return is_plain and value.layout == torch.strided and not value.is_meta and value.dtype in ONNX_DTYPES


@contextlib.contextmanager
def serializable(program: ExportedProgram) -> Iterator[None]:
    """Lets torch.export.save take any class of arguments and results, and all arithmetic on sizes."""
    calls = [_with_plain_signature(call) for call in program.module_call_graph]
    examples: Any = program.example_inputs and (tuple(pytree.tree_leaves(program.example_inputs)), {})
    with (
        mock.patch.object(program, "_module_call_graph", calls),
        mock.patch.object(program, "_example_inputs", examples),
        mock.patch.object(serialize, "_SYM_OPS", {*serialize._SYM_OPS, math.ceil, math.floor, round, operator.abs}),
    ):
        yield


def without_canonicalizing() -> contextlib.AbstractContextManager[Any]:
    """PyTorch canonicalizes a copy of the graph and throws it away, which takes most of the time."""
    return mock.patch.object(serialize, "canonicalize", lambda saved, *_: saved)


def save(
    program: ExportedProgram, path: Path, extra: dict[str, Any], names: Mapping[str, str]
) -> dict[str, torch.Tensor]:
    """Returns the weights that it has left out. `names` gives some of them new ones."""
    weights: dict[str, torch.Tensor] = {}
    with collector_paused(), contextlib.ExitStack() as patches:
        for table in (program.state_dict, program.constants):
            empty: dict[str, torch.Tensor] = {}
            for name, weight in table.items():
                parts = dict(plain_parts(name, weight))
                if all(map(_is_dense, parts.values())):
                    is_parameter = isinstance(weight, torch.nn.Parameter)
                    empty[name] = torch.nn.Parameter(torch.empty(0)) if is_parameter else torch.empty(0)
                    weights |= parts
            patches.enter_context(mock.patch.dict(table, empty))
        patches.enter_context(int4.reordered(program, weights))
        patches.enter_context(serializable(program))
        patches.enter_context(without_canonicalizing())
        extra = extra | {"weights_left_out": {name: names.get(name, name) for name in weights}}
        torch.export.save(program, path, extra_files={"opweave.json": json.dumps(extra)})
    return {names.get(name, name): weight for name, weight in weights.items()}
