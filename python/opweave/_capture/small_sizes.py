"""Finds out whether a Python branch for a size of 0 or 1 computes anything else than the captured graph.

Most such branches are shortcuts, such as leaving out the causal mask for a single token. A check for one would stop the
model at the very size at which it is run most.
"""

from __future__ import annotations

import itertools
import warnings
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from .._eager import Module, Program, are_inputs
from .guards import Guard, input_sizes, user_inputs

Point = frozenset[tuple[sympy.Symbol, int]]
"""The sizes that differ from the example's."""
_MOST_SYMBOLS = 3
_SCALES = (None, 1.0, 1000.0)
"""The floats of a trial are the example's, or random ones of this size."""


def is_about_small_sizes(expression: sympy.Basic) -> bool:
    try:
        bounds = bound_sympy(expression, dict.fromkeys(expression.free_symbols, ValueRanges(2, int_oo)))
    except (AssertionError, NotImplementedError, TypeError, ValueError, AttributeError):
        return False
    return len(expression.free_symbols) <= _MOST_SYMBOLS and bounds.lower == sympy.true


def _same(ours: list[Any], theirs: list[Any]) -> bool:
    ours, theirs = ([leaf for leaf in pytree.tree_leaves(side) if leaf is not None] for side in (ours, theirs))
    try:
        torch.testing.assert_close(ours, theirs, equal_nan=True)
    except (AssertionError, TypeError):
        return False
    return True


class _Trials:
    def __init__(self, model: Any, inputs: Any, program: ExportedProgram) -> None:
        self.eager = Module(model, inputs, are_inputs(program), scripted=False, has_values=True)
        self.graph = Program(program)
        self.traced = list(itertools.compress(user_inputs(program).values(), are_inputs(program)))
        self.states: list[int | str] = list(range(len(self.traced)))
        self.states += [name for name in program.graph_signature.buffers if name in dict(model.named_buffers())]
        sizes = input_sizes(program).values()
        self.env = next(iter(sizes)).node.shape_env
        self.example = {size.node.expr: size.node.hint for size in sizes if size.node.expr.is_Symbol}
        self.known: dict[Point, bool] = {}

    def _size(self, size: Any, point: Point) -> int:
        return int(size.node.expr.xreplace(self.example | dict(point))) if isinstance(size, torch.SymInt) else size

    def _input(self, example: Any, traced: Any, point: Point, scale: float | None) -> Any:
        if not isinstance(example, torch.Tensor):
            return self._size(traced, point)
        value = example.detach()[tuple(slice(self._size(size, point)) for size in traced.shape)].clone()
        return torch.randn_like(value) * scale if scale and value.is_floating_point() else value

    def _run(self, callee: Module | Program, point: Point, scale: float | None) -> Any:
        """None if it raises."""
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(0)
            try:
                pairs = zip(self.eager.examples, self.traced, strict=True)
                with torch.no_grad():
                    return callee.call(
                        [self._input(*pair, point, scale) for pair in pairs], self.states, torch.no_grad()
                    )
            except Exception:  # PyTorch raises all kinds for inputs that it does not take.
                return None

    def agree(self, point: Point) -> bool:
        """An empty input that PyTorch rejects needs no check, since there is no result that the model could miss."""
        if point not in self.known:
            has_floats = any(torch.is_tensor(value) and value.is_floating_point() for value in self.eager.examples)
            results = ((scale, self._run(self.eager, point, scale)) for scale in _SCALES[: None if has_floats else 1])
            expected = [(scale, result) for scale, result in results if result is not None]
            self.known[point] = (bool(expected) or 0 in dict(point).values()) and all(
                _same(self._run(self.graph, point, scale), result) for scale, result in expected
            )
        return self.known[point]

    def _peers(self, symbol: sympy.Symbol) -> list[sympy.Symbol]:
        """The other inputs' sizes that are equal to it in the example, along the same axis."""
        shapes = [traced.shape for traced in self.traced if isinstance(traced, torch.Tensor)]
        places = [
            (axis, size.node.expr)
            for shape in shapes
            for axis, size in enumerate(shape)
            if isinstance(size, torch.SymInt)
        ]
        axes = {axis for axis, size in places if size == symbol}
        peers = {size for axis, size in places if axis in axes and self.example.get(size) == self.example[symbol]}
        return sorted(peers - {symbol}, key=str)

    def needed(self, guard: sympy.Basic) -> sympy.Basic:
        """What is left of a guard that only sizes of 0 and 1 break."""
        expression = self.env.replace(guard)
        symbols = sorted(expression.free_symbols, key=str)
        if not self.example.keys() >= set(symbols):
            return guard
        choices = itertools.product(*([(symbol, 0), (symbol, 1), None] for symbol in symbols))
        points = (frozenset(filter(None, choice)) for choice in choices)
        broken = [point for point in points if not expression.xreplace(self.example | dict(point))]
        differing = [point for point in broken if not self.agree(point)]
        if nonempty := [point for point in differing if 0 not in dict(point).values()]:
            # A mask may be longer than its tokens in PyTorch, but the shortcut is meant for when both are 1 long.
            pairs = [(symbol, other) for symbol in symbols for other in self._peers(symbol)]
            together = (
                point | {(other, dict(point)[symbol]) for symbol, other in pairs if symbol in dict(point)}
                for point in nonempty
            )
            if not pairs or not all(map(self.agree, together)):
                return guard
            filled = [sympy.Ne(symbol, 0) for symbol in symbols if len(differing) > len(nonempty)]
            return sympy.Or(guard, sympy.And(*itertools.starmap(sympy.Eq, pairs), *filled))
        return sympy.Or(guard, sympy.And(*(sympy.Ne(symbol, 0) for symbol in symbols))) if differing else sympy.true


def _is_branch(guard: Guard) -> bool:
    """An operator that a library writes in Python may ask whether a size is 1, which PyTorch's own do not."""
    if guard.from_user_code is None and guard.place and isinstance(guard.expression, sympy.Ne):
        return bool(guard.expression.lhs.is_Symbol and guard.expression.rhs == 1)
    return bool(guard.from_user_code)


def without_shortcuts(guards: list[Guard], model: Any, inputs: Any, program: ExportedProgram) -> list[Guard]:
    """The guards, less the user's branches for sizes of 0 and 1 on which the module and the graph agree."""
    small = [guard for guard in guards if _is_branch(guard) and is_about_small_sizes(guard.expression)]
    if not small:
        return guards
    trials = _Trials(model, inputs, program)
    needed = {guard.expression: trials.needed(guard.expression) for guard in small}
    kept = (
        Guard(needed.get(guard.expression, guard.expression), guard.from_user_code, guard.place) for guard in guards
    )
    return [guard for guard in kept if guard.expression != sympy.true]
