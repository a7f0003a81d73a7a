"""Watches where a traced module turns tensors into Python values, which torch.jit.trace would freeze."""

from __future__ import annotations

import contextlib
import dis
import enum
import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .._report import Location
from .assignment import assigned
from .frames import current_line, package_of
from .real_tensors import frozen_value

_TO_NUMBERS = {"__int__", "__index__", "__float__", "__complex__", "item", "tolist", "numpy", "__array__"}
_SIZED_BY_DATA = {
    "aten::nonzero", "aten::nonzero_numpy", "aten::argwhere", "aten::masked_select", "aten::repeat_interleave",
    "aten::_unique2", "aten::unique_dim", "aten::unique_consecutive", "aten::bincount", "aten::_pack_padded_sequence",
    "aten::_pad_packed_sequence", "prim::CallFunction", "prim::CallMethod", "torchvision::nms",
}  # fmt: skip


class Origin(enum.IntEnum):
    """What a value depends on."""

    CONSTANTS = 0
    SIZES = 1
    DATA = 2


class _Origins:
    """Of the values of a graph that is being traced: for each, that of its elements and that of its shape."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[Origin, Origin]] = {}

    def of(self, tensor: Tensor) -> tuple[Origin, Origin]:
        wanted = torch._C._get_value_trace(tensor)
        waiting = [wanted]
        while waiting:
            value = waiting[-1]
            if missing := [each for each in value.node().inputs() if each.unique() not in self.known]:
                waiting += missing
            else:
                self.known.setdefault(waiting.pop().unique(), self._of_result(value.node()))
        return self.known[wanted.unique()]

    def _of_result(self, node: Any) -> tuple[Origin, Origin]:
        kind, inputs = node.kind(), list(node.inputs())
        origins = [self.known[value.unique()] for value in inputs]
        if kind in ("aten::size", "aten::numel", "aten::_shape_as_tensor"):
            return origins[0][1], Origin.CONSTANTS
        if kind.startswith(("aten::rand", "aten::normal", "aten::bernoulli", "aten::multinomial", "aten::uniform")):
            origins.append((Origin.DATA, Origin.CONSTANTS))
        elements = max((max(origin) for origin in origins), default=Origin.CONSTANTS)
        indices = inputs[1].node().inputs() if kind == "aten::index" else ()
        by_mask = any(getattr(index.type(), "dtype", lambda: None)() in (torch.bool, torch.uint8) for index in indices)
        if kind in _SIZED_BY_DATA or by_mask or (kind == "aten::where" and len(inputs) == 1):
            return elements, elements
        if kind in ("aten::Int", "aten::ScalarImplicit"):  # a number may become a size
            return elements, elements
        if kind == "prim::NumToTensor":
            return elements, Origin.CONSTANTS
        return elements, max((shape for _, shape in origins), default=Origin.CONSTANTS)


def _require(holds: Tensor) -> Tensor:
    if not bool(holds):
        raise AssertionError("the inputs take another path through the Python code than the example did")
    return holds


@dataclass
class Plan:
    """How one trace treats the conversions."""

    symbolic: set[str] = field(default_factory=set)
    """In these Python modules, int(), float(), len() and item() of a traced tensor give a tensor."""
    flipped: tuple[Location, int] | None = None
    """At this line, so many conditions get the opposite answer."""
    checked: bool = False
    """Whether the trace asserts what it took from the example."""
    unchecked: set[Location] = field(default_factory=set)


class Watcher(TorchFunctionMode):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan, self.origins = plan, _Origins()
        self.branches: Counter[Location] = Counter()
        """The conditions on data."""
        self.numbers: list[Location] = []
        """Where a number was taken from dynamic sizes."""
        self.frozen: list[Exception] = []
        """An error for each number that was taken from data."""
        self.modules: set[str] = set()
        """Those whose code takes such numbers."""
        self.warned: list[warnings.WarningMessage] = []
        self.formatted: list[tuple[Tensor, Location]] = []
        """What an f-string has read. Unless that is an assertion's message, it may decide something, as a key does."""

    @contextlib.contextmanager
    def watching(self, inputs: Sequence[Tensor], dynamic: Sequence[bool]) -> Iterator[None]:
        for tensor, is_dynamic in zip(inputs, dynamic, strict=True):
            shape = Origin.SIZES if is_dynamic else Origin.CONSTANTS
            self.origins.known[torch._C._get_value_trace(tensor).unique()] = Origin.DATA, shape
        with contextlib.ExitStack() as stack:
            for name in self.plan.symbolic:
                scope = vars(sys.modules[name])
                for builtin, replacement in {"int": _Int, "float": _Float, "len": _length}.items():
                    if builtin not in scope:
                        scope[builtin] = replacement
                        stack.callback(scope.pop, builtin)
            self.warned = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always", torch.jit.TracerWarning)
            stack.enter_context(mock.patch.object(torch, "_assert", self._assert))
            with self:
                yield
            for tensor, line in self.formatted:
                self._keep_value(tensor, line)

    def _assert(self, condition: Any, message: str) -> None:
        """torch._assert hands itself to the mode, which would then miss the condition."""
        call = current_line()
        while self.formatted and (last := self.formatted[-1][1]).file == call.file and last.line >= call.line:
            self.formatted.pop()
        if not condition:
            raise AssertionError(message)

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if not torch._C._get_tracing_state():
            return func(*args, **kwargs)
        if func == Tensor.data.__set__:
            func(*args)
            return torch._C._set_value_trace(args[0], torch._C._get_value_trace(args[1]))
        if name in ("__bool__", "is_nonzero") or (name == "item" and args[0].dtype == torch.bool):
            return self._condition(args[0])
        if name in ("equal", "allclose", "__contains__"):
            compare = torch.isclose if name == "allclose" else torch.eq
            if name != "equal" or tuple(map(int, args[0].shape)) == tuple(map(int, args[1].shape)):
                same = compare(*args, **kwargs)
                return self._condition(same.any() if name == "__contains__" else same.all())
        if name == "item" and _caller().f_globals.get("__name__") in self.plan.symbolic:
            return _as_number(args[0], torch.float64 if args[0].is_floating_point() else args[0].dtype)
        if name == "squeeze" and self.origins.of(args[0])[1] != Origin.CONSTANTS:
            return self._squeezed(*args, **kwargs)
        if name in ("tensor", "as_tensor", "new_tensor") and (stacked := _stacked(name, args, kwargs)) is not None:
            return stacked
        if name == "__setitem__" and torch.is_tensor(args[2]) and self.origins.of(args[2])[1] != Origin.CONSTANTS:
            return self._assign(*args)
        if name in _TO_NUMBERS:
            self._pin(args[0])
        elif name in ("__len__", "__iter__") and args[0].dim():
            self._pin(args[0].size(0))
        if name in (*_TO_NUMBERS, "__len__", "__iter__"):
            return func(*args, **kwargs)
        result = self._followed(Tensor.detach if func == Tensor.data.__get__ else func, name, args, kwargs)
        if name == "__setitem__" or (name.endswith("_") and not name.endswith("__") and args and args[0] is result):
            self._note_write(args)
        return result

    def _followed(self, func: Callable[..., Any], name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """Calls it, and pins each argument that the tracer takes for a constant, as it may without a word."""
        varying = [leaf for leaf in _tensors((args, kwargs)) if self.origins.of(leaf)[0] != Origin.CONSTANTS]
        scalars = [(leaf, torch._C._get_value_trace(leaf)) for leaf in varying if leaf.dim() == 0]
        uses, count = [len(value.uses()) for _, value in scalars], len(self.warned)
        result = func(*args, **kwargs)
        made = [leaf for leaf in _tensors(result) if all(leaf is not given for given in varying)]
        converted = any(map(_is_conversion, self.warned[count:]))
        for (leaf, value), before in zip(scalars, uses, strict=True):
            if converted or ((made or name == "__setitem__") and not _reach_an_operator(value.uses()[before:])):
                self._pin(leaf)
        is_lost = any(torch._C._get_value_trace(leaf).node().kind() == "prim::Constant" for leaf in made)
        if is_lost and len(varying) > len(scalars) and name not in ("new", "new_tensor"):
            self.frozen.append(frozen_value())
        return result

    def _assign(self, x: Tensor, index: Any, value: Tensor) -> None:
        """Where PyTorch takes a view of the value, the trace holds the example's sizes."""
        if not assigned(x, index, value):
            traced = torch._C._get_value_trace(value)
            before = len(traced.uses())
            self._followed(Tensor.__setitem__, "__setitem__", (x, index, value), {})
            if self.origins.of(value)[1] == Origin.SIZES and any(
                use.user.kind() == "aten::view" for use in traced.uses()[before:]
            ):
                for size in value.shape:
                    self._pin(size)
        self._note_write((x, index, value))

    def _squeezed(self, input: Tensor, dim: Any = None) -> Tensor:
        """The converter would take it that no dynamic size is 1."""
        axes = range(input.dim()) if dim is None or not input.dim() else pytree.tree_leaves(dim)
        for axis in sorted({axis % input.dim() for axis in axes}, reverse=True):
            is_one = int(input.size(axis)) == 1 and self._condition(input.size(axis) == 1)
            input = input.select(axis, 0) if is_one else input.squeeze(axis)
        return input

    def _note_write(self, args: Any) -> None:
        """A trace does not show that a write through a view changes its base."""
        if tensors := _tensors(args):
            target = torch._C._get_value_trace(tensors[0] if tensors[0]._base is None else tensors[0]._base)
            elements = max(self.origins.of(tensor)[0] for tensor in tensors)
            self.origins.known[target.unique()] = elements, self.origins.of(tensors[0])[1]

    def _condition(self, tensor: Tensor) -> bool:
        answer, origin, line = bool(tensor), self.origins.of(tensor)[0], current_line()
        if origin == Origin.CONSTANTS or (origin == Origin.SIZES and package_of(_caller()) == "torch"):
            return answer  # the argument checks of torch.nn
        if origin == Origin.DATA:
            self.branches[line] += 1
            if self.plan.flipped and self.plan.flipped[0] == line and self.branches[line] <= self.plan.flipped[1]:
                return not answer
        if self.plan.checked and not (origin == Origin.DATA and line in self.plan.unchecked):
            torch.jit.script(_require)(tensor.bool() if answer else ~tensor.bool())
        return answer

    def _pin(self, tensor: Tensor) -> None:
        origin = self.origins.of(tensor)[0]
        if origin == Origin.CONSTANTS or _caller().f_globals.get("__name__") == "torch.nn.modules.rnn":
            return
        caller = _caller()
        if dis.opname[caller.f_code.co_code[caller.f_lasti]].startswith(("FORMAT_", "CONVERT_VALUE")):
            self.formatted.append((tensor, current_line()))
            return
        self.modules.add(caller.f_globals.get("__name__", ""))
        self._keep_value(tensor, current_line())

    def _keep_value(self, tensor: Tensor, line: Location) -> None:
        if self.origins.of(tensor)[0] == Origin.DATA:
            self.frozen.append(frozen_value(line))
            return
        self.numbers.append(line)
        if self.plan.checked:
            example = torch.tensor(tensor.tolist(), dtype=tensor.dtype, device=tensor.device)
            torch.jit.script(_require)((tensor == example).all() if tensor.dim() else tensor == example)


def _tensors(tree: Any) -> list[Tensor]:
    leaves = pytree.tree_leaves(tree)
    leaves += [item for leaf in leaves if isinstance(leaf, torch.Size) for item in leaf]
    leaves += [item for leaf in leaves if isinstance(leaf, slice) for item in (leaf.start, leaf.stop, leaf.step)]
    return [leaf for leaf in leaves if torch.is_tensor(leaf)]


def _reach_an_operator(uses: list[Any]) -> bool:
    passing = ("aten::Int", "aten::ScalarImplicit", "prim::ListConstruct")
    return any(use.user.kind() not in passing or _reach_an_operator(use.user.output().uses()) for use in uses)


def _is_conversion(warning: warnings.WarningMessage) -> bool:
    text = str(warning.message)
    return text.startswith("Converting a tensor to") and "boolean" not in text


def _caller() -> Any:
    """The frame that called the tensor's method."""
    frame: Any = inspect.currentframe()
    while frame.f_globals.get("__name__") in (__name__, "torch.overrides", "torch._tensor"):
        frame = frame.f_back
    return frame


def _stacked(name: str, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
    """torch.tensor([a, b]) of traced tensors, with operators that the trace follows."""
    data = args[-1] if len(args) == 1 + (name == "new_tensor") else None
    if not _tensors(data) or torch.is_tensor(data):
        return None
    example = getattr(torch.Tensor if name == "new_tensor" else torch, name)(*args, **kwargs)

    def stack(item: Any) -> Tensor:
        if isinstance(item, list | tuple):
            return torch.stack([stack(each) for each in item])
        return torch.as_tensor(item, dtype=example.dtype, device=example.device).reshape(())

    return stack(data)


def _as_number(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.reshape(()).to(dtype, copy=True)


class _Builtin(type):
    """Passes for `int` or `float` in isinstance()."""

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.__base__ or cls)


class _Int(int, metaclass=_Builtin):
    def __new__(cls, value: Any = 0, *base: int) -> Any:
        return _as_number(value, torch.int64) if torch.is_tensor(value) else int(value, *base)


class _Float(float, metaclass=_Builtin):
    def __new__(cls, value: Any = 0.0) -> Any:
        return _as_number(value, torch.float64) if torch.is_tensor(value) else float(value)


def _length(value: Any) -> Any:
    return value.size(0) if torch.is_tensor(value) else len(value)
