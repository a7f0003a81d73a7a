"""The example arguments as a flat list, with the names and the dynamic axes of each."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

from .request import CaptureError, Request, assumption

Axes = dict[int, str | None]
"""The dynamic axes of one tensor, with their names."""


def is_script(model: Any) -> bool:
    """PyTorch is taking TorchScript out."""
    return isinstance(model, tuple(getattr(torch.jit, name, ()) for name in ("ScriptModule", "ScriptFunction")))


def is_number(value: Any) -> bool:
    return isinstance(value, bool | int | float)


def script_parameters(model: Any) -> list[Any]:
    return list(model.forward.schema.arguments[1:] if isinstance(model, torch.nn.Module) else model.schema.arguments)


def signature_of(model: Any) -> inspect.Signature:
    if not is_script(model):
        return inspect.signature(model.forward)
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(each.name, kind, default=each.default_value if each.has_default_value() else required)
            for each in script_parameters(model)
        ],
        __validate_parameters__=False,
    )


def in_signature_order(model: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    places = {name: i for i, name in enumerate(signature_of(model).parameters)}
    return dict(sorted(kwargs.items(), key=lambda item: places.get(item[0], len(places))))


def size_name(label: Any) -> str:
    """A label that the converter would not read as a name, such as "0" or "?", is made into one."""
    text = str(label)
    is_name = re.fullmatch(r"(\d+ *[*+/-] *)?[^\W\d][\w .*+/-]*", text) and text.lower() not in ("none", "null")
    return text if is_name else "dim_" + re.sub(r"\W", "_", text)


def labels_of(name: str, axes: Mapping[int, str] | Sequence[int]) -> dict[int, str]:
    """From one entry of `dynamic_axes`."""
    labels = axes if isinstance(axes, Mapping) else {axis: f"{name}_dim{axis}" for axis in axes}
    return {int(axis): size_name(label) for axis, label in labels.items()}


def _specified(value: Any, spec: Any) -> Iterator[tuple[torch.Tensor, int, Any]]:
    """Each axis that `dynamic_shapes` mentions, with what it says of it."""
    if isinstance(value, torch.Tensor):
        for axis, dim in spec.items() if isinstance(spec, Mapping) else enumerate(spec or ()):
            yield value, axis % max(value.dim(), 1), dim
    elif isinstance(value, Mapping) and isinstance(spec, Mapping):
        for key in value.keys() & spec.keys():
            yield from _specified(value[key], spec[key])
    elif isinstance(spec, list | tuple) and not pytree.tree_is_leaf(value):
        items = value.values() if isinstance(value, Mapping) else pytree.tree_leaves(value, lambda x: x is not value)
        for item, item_spec in zip(items, spec, strict=False):
            yield from _specified(item, item_spec)


def _distinct(leaves: list[Any]) -> list[Any]:
    """A capture would take a tensor that is passed twice, or that is also a weight, for one value."""
    seen: set[int] = set()
    result = []
    for leaf in leaves:
        repeats = isinstance(leaf, torch.nn.Parameter) or (torch.is_tensor(leaf) and id(leaf) in seen)
        seen.add(id(leaf))
        result.append(leaf.detach().clone() if repeats else leaf)
    return result


class Example:
    """`axes` and `names` go by the place in `leaves`."""

    def __init__(self, request: Request, signature: inspect.Signature | None) -> None:
        self.request = request
        self.warnings: list[Any] = []
        self.dynamic_shapes = request.dynamic_shapes
        if hasattr(self.dynamic_shapes, "dynamic_shapes"):  # a collection, which goes by the very tensors
            self.dynamic_shapes = self.dynamic_shapes.dynamic_shapes(request.model, request.args, request.kwargs)
        leaves, self.spec = pytree.tree_flatten((request.args, request.kwargs))
        self.leaves = _distinct(leaves)
        args, kwargs = self.arguments()
        bound = signature.bind(*args, **kwargs).arguments if signature else dict(enumerate(args)) | kwargs
        self.places = {id(leaf): i for i, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)}
        self.parameters = {self.places[id(value)]: str(name) for name, value in bound.items() if torch.is_tensor(value)}
        self.axes: dict[int, Axes] = {}
        self.optional: set[tuple[int, int]] = set()
        """The axes that may also turn out static, as Dim.AUTO allows."""
        if self.dynamic_shapes is not None:
            self._read_shapes(bound)
        elif request.dynamic_axes:
            self._read_axes()

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args, kwargs = pytree.tree_unflatten(self.leaves, self.spec)
        return args, kwargs

    def with_tensors_for(self, numbers: Sequence[int]) -> Example:
        changed = copy.copy(self)
        changed.leaves = list(self.leaves)
        for place in numbers:
            number = self.leaves[place]
            changed.leaves[place] = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None)
        return changed

    def names(self, inputs: Sequence[int] | None = None) -> dict[int, str]:
        """`inputs` are the leaves that the ONNX model takes, by default the tensors."""
        if inputs is None or self.request.numbers_are_inputs:
            counts = self.request.numbers_are_inputs
            inputs = [i for i, leaf in enumerate(self.leaves) if torch.is_tensor(leaf) or (counts and is_number(leaf))]
        return dict(zip(inputs, self.request.input_names, strict=False))

    def title(self, place: int) -> str:
        return self.names().get(place) or self.parameters.get(place) or f"input {place}"

    def _read_shapes(self, bound: Mapping[Any, Any]) -> None:
        for tensor, axis, dim in _specified(bound, self.dynamic_shapes):
            kind = getattr(getattr(dim, "type", dim), "name", "")
            if dim is None or isinstance(dim, int) or kind == "STATIC":
                continue
            name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
            place = self.places[id(tensor)]
            self.axes.setdefault(place, {})[axis] = size_name(name.replace(" ", "")) if name else None
            if kind == "AUTO":
                self.optional.add((place, axis))

    def _read_axes(self) -> None:
        request = self.request
        names = self.parameters | self.names()
        places = {name: place for place, name in sorted(names.items(), key=lambda item: item[0] in self.names())}
        if is_script(request.model):  # its inputs also go by position, as for --shape
            places = {str(i): place for i, place in enumerate(self.places.values())} | places
        if not request.lenient and not (request.dynamic_axes or {}).keys() & {*places, *request.output_names}:
            raise CaptureError(f"dynamic_axes names none of the inputs {list(places)}")
        sizes: dict[str, int] = {}
        for name, axes in (request.dynamic_axes or {}).items():
            if name not in places:
                if name not in request.output_names:
                    self.warnings.append(
                        assumption(f"'{name}' in dynamic_axes is no input or output, so it has no effect")
                    )
                continue
            leaf = self.leaves[places[name]]
            shape = leaf.shape if torch.is_tensor(leaf) else ()
            for axis, label in labels_of(name, axes).items():
                if not -len(shape) <= axis < len(shape):
                    self.warnings.append(assumption(f"'{name}' has no axis {axis}, which dynamic_axes calls dynamic"))
                    continue
                # Sizes with one name must be equal, so a label that the example itself contradicts is numbered.
                unique = label
                while sizes.setdefault(unique, shape[axis]) != shape[axis]:
                    unique = f"{unique}_{len(sizes)}"
                self.axes.setdefault(places[name], {})[axis % len(shape)] = unique

    def as_given(self) -> Any:
        """`dynamic_shapes` for torch.export."""
        if self.dynamic_shapes is not None:
            return pytree.tree_map_only(str, lambda _: Dim.DYNAMIC, self.dynamic_shapes)
        if not self.axes:
            return None
        collection = torch.export.ShapesCollection()
        for place, axes in self.axes.items():
            collection[self.leaves[place]] = dict.fromkeys(axes, Dim.AUTO)
        return collection

    def relaxed(self) -> Any:
        """The same, with sizes that take whatever the model requires of them."""

        def relax(dim: Any) -> Any:
            return dim if dim is None or isinstance(dim, int) or dim == Dim.STATIC else Dim.AUTO

        return self.as_given() if self.dynamic_shapes is None else pytree.tree_map(relax, self.dynamic_shapes)

    def shape(self, place: int) -> list[str]:
        """For --shape, of a program that records none."""
        axes = self.axes.get(place, {})
        return [
            (axes[axis] or size_name(f"{self.title(place)}_dim{axis}".replace(" ", "_"))) if axis in axes else str(size)
            for axis, size in enumerate(self.leaves[place].shape)
        ]
