"""Saves a ScriptModule or a ScriptFunction, behind a module that takes only tensors and numbers if need be."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._eager import Eager, Module
from .example import Example, is_number, script_parameters
from .request import Captured, CaptureError, assumption

_NUMBERS = {"IntType": int, "FloatType": float, "BoolType": bool}


@dataclass
class Port:
    """An input of the ONNX model."""

    name: str
    place: int
    """Of its leaf in the example."""
    value: Any
    suffix: str = ""
    """Of its name, if it is the scale or the zero point of that leaf."""


def saved(module: Any, ports: list[Port], example: Example, eager: Eager, folder: Path) -> Captured:
    """`module` takes the ports, in this order."""
    request = example.request
    if request.custom is not None:
        request.custom.refuse_script(module.inlined_graph)
    module.save(str(folder / "model.pt"))
    names = example.names(list(dict.fromkeys(port.place for port in ports)))
    renames = {i: names[port.place] + port.suffix for i, port in enumerate(ports) if port.place in names}
    tensors = {i: port for i, port in enumerate(ports) if torch.is_tensor(port.value)}
    surplus = list(request.input_names[len(names) :])
    options = {
        "shapes": {i: example.shape(port.place) if port.value.dim() else [] for i, port in tensors.items()},
        "dtypes": {i: str(port.value.dtype).removeprefix("torch.") for i, port in tensors.items()},
        "rename_inputs": renames if request.lenient else renames | dict(enumerate(surplus, len(ports))),
        "trust_remote_code": True,  # its code is loaded already
    }
    warnings = [assumption(f"the model has no inputs for the names {surplus}")] if surplus else []
    return Captured(folder / "model.pt", options, eager, warnings=warnings)


class _Call:
    """The source of a call with the example's arguments, in which each tensor and number is a variable."""

    def __init__(self, example: Example) -> None:
        self.ports: list[Port] = []
        self.places = itertools.count()
        self.is_flat = True
        """Whether the converter finds the same inputs by itself."""
        parameters = {each.name: each for each in script_parameters(example.request.model)}
        args, kwargs = example.arguments()
        given = dict(zip(parameters, args, strict=False)) | kwargs
        self.source = ", ".join(f"{key}={self._text(value, parameters[key].type, key)}" for key, value in given.items())
        for name, parameter in parameters.items():
            if parameter.has_default_value() and (name in given) != torch.is_tensor(parameter.default_value):
                self.is_flat = False

    def _text(self, value: Any, kind: Any, name: str) -> str:
        if kind.kind() == "OptionalType" and value is not None:
            return self._text(value, kind.getElementType(), name)
        if isinstance(value, dict | list | tuple):
            return self._container(value, kind, name)
        place = next(self.places)
        if not (torch.is_tensor(value) or is_number(value)):
            self.is_flat = False
            return repr(value)
        if number := _NUMBERS.get(kind.kind()):
            value = number(value)
        elif kind.kind() == "TensorType" and not torch.is_tensor(value):
            value = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
        self.is_flat &= kind.kind() in ("TensorType", *_NUMBERS)
        while name in (port.name for port in self.ports):
            name += "_"
        self.ports.append(Port(name, place, value))
        return name

    def _container(self, value: Any, kind: Any, name: str) -> str:
        kinds = kind.containedTypes()
        if kind.kind() not in ("TupleType", "ListType", "DictType"):
            raise CaptureError(f"the parameter '{name}' is a {kind}, and the example has a {type(value).__name__}")
        if kind.kind() == "TupleType":
            items = [self._text(item, kinds[i], f"{name}_{i}") for i, item in enumerate(value)]
            return f"({''.join(item + ', ' for item in items)})"
        self.is_flat = False
        if kind.kind() == "ListType":
            text = f"[{', '.join(self._text(item, kinds[0], f'{name}_{i}') for i, item in enumerate(value))}]"
        else:
            names = {key: f"{name}_{key if str(key).isidentifier() else i}" for i, key in enumerate(value)}
            text = f"{{{', '.join(f'{key!r}: {self._text(value[key], kinds[1], names[key])}' for key in value)}}}"
        return f"torch.jit.annotate({kind.annotation_str}, {text})"


def _wrapper(model: Any, call: _Call) -> Any:
    kinds = [(port.name, "Tensor" if torch.is_tensor(port.value) else type(port.value).__name__) for port in call.ports]
    parameters = "".join(f", {name}: {kind}" for name, kind in kinds)

    class Wrapper(torch.jit.ScriptModule):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

    wrapper = Wrapper()
    wrapper.define(f"def forward(self{parameters}):\n  return self.model({call.source})\n")
    return wrapper.train(getattr(model, "training", False))


def capture(example: Example, folder: Path) -> Captured:
    model, call = example.request.model, _Call(example)
    is_traced = isinstance(model, torch.jit.TopLevelTracedModule)  # whose file tells what its lists and dicts hold
    if isinstance(model, torch.nn.Module) and (call.is_flat or is_traced):
        leaves = list(example.leaves)
        for port in call.ports:
            leaves[port.place] = port.value
        arguments, taken = pytree.tree_unflatten(leaves, example.spec), [True] * len(leaves)
    else:
        model = _wrapper(model, call)
        arguments, taken = ([port.value for port in call.ports], {}), [True] * len(call.ports)
    return saved(model, call.ports, example, Module(model, arguments, taken, scripted=True, has_values=True), folder)
