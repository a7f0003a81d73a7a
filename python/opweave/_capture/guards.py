"""Records the guards of a capture, each with the kind of code that raised it, which a saved program does not tell."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest import mock

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.sym_node import SymNode
from torch.utils._sympy.printers import PythonPrinter

from .frames import package_of

_CONVERSIONS = {"__bool__", "__int__", "__index__", "__float__"}
"""Python calls these methods of a symbolic number where it needs a real one, as in `if n > 1` or `range(n)`."""


@dataclass
class Guard:
    expression: sympy.Basic
    from_user_code: bool | None = None
    """False if an operator's shape function raised it. With None the converter decides, as for a saved program."""
    place: dict[str, Any] = field(default_factory=dict)


def _origin(frame: FrameType | None) -> tuple[bool | None, FrameType | None]:
    """Who asks for the value of a size, as `Guard.from_user_code`, and the nearest frame of the user's."""
    converted, user = False, None
    while frame is not None:
        package = package_of(frame)
        if frame.f_code.co_name == "__torch_dispatch__":
            return (False if user is None else None), user
        if user is None and package not in ("torch", "opweave"):
            user = frame
        elif user is None:  # only a conversion that the user's own frame asks for counts
            converted = frame.f_code.co_name in _CONVERSIONS or (converted and frame.f_code.co_name == "__len__")
        frame = frame.f_back
    return (True if converted else None), user


def _place(frame: FrameType | None) -> dict[str, Any]:
    if frame is None:
        return {}
    file, line = frame.f_code.co_filename, frame.f_lineno
    return {"file": file, "line": line, "code": linecache.getline(file, line).strip()}


class Recorder:
    """Watches while PyTorch turns symbolic sizes into Python values.

    PyTorch's own list is not enough: it leaves out a branch that earlier guards decide, and those may be dropped.
    """

    def __init__(self) -> None:
        self.seen: list[tuple[Any, Guard]] = []
        """Each with its ShapeEnv."""

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with contextlib.ExitStack() as patches:
            for name in ("guard_bool", "guard_int", "guard_float"):
                patches.enter_context(mock.patch.object(SymNode, name, self._watched(getattr(SymNode, name))))
            patches.enter_context(
                mock.patch.object(SymNode, "statically_known_true", self._doubted(SymNode.statically_known_true))
            )
            yield

    def _watched(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def watched(node: Any, *args: Any) -> Any:
            expression, env = node.expr, node.shape_env
            if env is None or not expression.free_symbols:
                return method(node, *args)
            count = len(env.guards)
            value = method(node, *args)
            from_user_code, frame = _origin(inspect.currentframe())
            if from_user_code:
                is_truth = node.pytype is bool
                fact = (expression if value else sympy.Not(expression)) if is_truth else sympy.Eq(expression, value)
                self.seen.append((env, Guard(fact, True, _place(frame))))
            # An operator that needs a number writes it into the graph.
            origin = from_user_code if node.pytype is bool or from_user_code else None
            self.seen += [(env, Guard(guard.expr, origin, _place(frame))) for guard in env.guards[count:]]
            return value

        return watched

    @staticmethod
    def _doubted(method: Callable[..., bool]) -> Callable[..., bool]:
        """Indexing leaves out a slice that it believes to take everything. That belief may rest on a dropped guard."""

        @functools.wraps(method)
        def doubted(node: Any, *args: Any) -> bool:
            is_order = isinstance(node.expr, sympy.Rel) and not isinstance(node.expr, sympy.Eq | sympy.Ne)
            return method(node, *args) and not (is_order and _origin(inspect.currentframe())[0] is None)

        return doubted

    def guards(self, program: ExportedProgram) -> list[Guard]:
        """Those about the inputs of `program`, each once and in order."""
        sizes = input_sizes(program)
        if not sizes:
            return []
        env = next(iter(sizes.values())).node.shape_env
        found: dict[sympy.Basic, Guard] = {}
        for guard in (guard for owner, guard in self.seen if owner is env):
            known = found.setdefault(guard.expression, guard)
            if guard.from_user_code and not known.from_user_code:
                found[guard.expression] = guard
        for guard in env.guards:
            found.setdefault(guard.expr, Guard(guard.expr))
        symbols = texts_of_symbols(program).keys()
        return [
            guard
            for guard in found.values()
            if guard.expression.free_symbols and symbols >= guard.expression.free_symbols
        ]


def user_inputs(program: ExportedProgram) -> dict[str, Any]:
    """For each leaf of the arguments, by its name in the graph, what stood for it in the capture."""
    traced = {node.name: node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder"}
    specs = program.graph_signature.input_specs
    return {spec.arg.name: traced.get(spec.arg.name) for spec in specs if spec.kind.name == "USER_INPUT"}


def input_sizes(program: ExportedProgram) -> dict[str, torch.SymInt]:
    """The sizes of the inputs that began as symbols, by a text such as "L['x'].size()[0]"."""
    sizes: dict[str, Any] = {}
    for name, value in user_inputs(program).items():
        sizes[f"L['{name}']"] = value
        for axis, size in enumerate(value.shape if isinstance(value, torch.Tensor) else ()):
            sizes[f"L['{name}'].size()[{axis}]"] = size
    return {text: size for text, size in sizes.items() if isinstance(size, torch.SymInt)}


def texts_of_symbols(program: ExportedProgram) -> dict[sympy.Symbol, str]:
    """A size keeps the symbol that it began with, in `_expr`, also after the capture has merged it with another."""
    texts: dict[sympy.Symbol, str] = {}
    sizes = input_sizes(program)
    for attribute in ("_expr", "expr"):
        for text, size in sizes.items():
            expression = getattr(size.node, attribute)
            if expression.is_Symbol:
                texts.setdefault(expression, text)
    for text, size in sizes.items():  # as in 2*n + 1, where no input has the size n
        for symbol in size.node.expr.free_symbols - texts.keys():
            if (line := size.node.expr.as_poly(symbol)) and line.degree() == 1 and len(line.free_symbols) == 1:
                texts[symbol] = f"(({text} - {line.TC()}) // {line.LC()})"
    return texts


def described(guards: list[Guard], texts: Mapping[sympy.Symbol, str]) -> list[dict[str, Any]]:
    """As the `guards` of opweave.json. `texts` spells each symbol."""

    class Printer(PythonPrinter):
        def _print_Symbol(self, symbol: sympy.Symbol) -> str:
            return texts[symbol]

    return [
        {"text": Printer().doprint(guard.expression), "from_user_code": guard.from_user_code, **guard.place}
        for guard in guards
    ]
