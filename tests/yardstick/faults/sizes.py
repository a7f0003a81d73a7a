"""Dynamic sizes: the model is right at every size, or it fails outside a condition that the export has named."""

from __future__ import annotations

from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.export import Dim

from .kit import Checks, Model, difference, export, export_live, module, need, refused, same, save, succeeded, warned

NONE = ""
"""The condition of a model that can be right at every size."""


def sample(shapes: str) -> list[Tensor]:
    """Two inputs are written as "2x8 3"."""
    return [torch.randn([int(n) for n in shape.split("x")]) for shape in shapes.split()]


def save_open(model: Model, example: str, other: str, dim: Any = Dim.AUTO, **options: Any) -> None:
    """The sizes that differ between the two are open."""
    pairs = zip(sample(example), sample(other), strict=True)
    dims = tuple({axis: dim for axis in range(a.dim()) if a.size(axis) != b.size(axis)} for a, b in pairs)
    save(model, *sample(example), dims=dims, **options)


def right_or_stopped(model: Model, said: str, condition: str, other: str) -> None:
    """With no condition the model must be right, and the export silent."""
    problem = difference(model, *sample(other))
    if condition == NONE:
        need(not problem, f"at {other}: {problem}")
        need(not warned(said, "."), f"a needless warning: {said}")
    elif problem:
        need(problem.startswith("the model does not run"), f"at {other} it answers {problem}")
        need(warned(said, condition), f"it fails at {other}, and no warning matches /{condition}/")


def at_size(model: Model, condition: str, example: str, other: str, *flags: str, **options: Any) -> None:
    save_open(model, example, other, **options)
    said = succeeded(export(*flags)).said
    need(not (problem := difference(model, *sample(example))), f"at {example}: {problem}")
    right_or_stopped(model, said, condition, other)


def from_python(forward: Model, condition: str, example: str, other: str, **options: Any) -> None:
    done = export_live(model := module(forward), *sample(example), **options)
    if not (options.get("verify") and refused(done, "verification-failed")):
        right_or_stopped(model, succeeded(done).said, condition, other)


def with_shape(model: Model, cause: str, example: str, other: str, *labels: str) -> None:
    """With --shape the model is right for `other` or fails there, or the export is refused."""
    save_open(model, example, other)
    done = export(*(f"--shape={i}={text}" for i, text in enumerate(labels)))
    if not (cause and refused(done, cause)):
        right_or_stopped(model, succeeded(done).said, cause, other)


def assertion_holds(model: Model, good: list[float], bad: list[float]) -> None:
    """PyTorch raises for `bad`. The model fails there too, or computes what the program would without the assertion."""
    save(model, torch.tensor(good))
    succeeded(export())
    same(model, torch.tensor(good))
    with patch("torch._check"):
        problem = difference(model, torch.tensor(bad))
    need(not problem or problem.startswith("the model does not run"), f"where PyTorch raises, it answers {problem}")


def zero_the_front(x: Tensor) -> Tensor:
    (y := x.clone())[:, :16] = 0
    return y


def mean_of_a_few(x: Tensor) -> Tensor:
    torch._check((positive := x[x > 0]).size(0) <= 5)
    return positive[:5].mean()


CHECKS: Checks = {
    "slice past the example": partial(at_size, lambda x: x[:, :512] * 2, NONE, "2x8", "2x600"),
    "slice past the input": partial(at_size, lambda x: x[:3].std(), NONE, "8x2", "2x2"),
    "write to a slice": partial(at_size, zero_the_front, NONE, "2x8", "2x20", dim=Dim.DYNAMIC),
    "branch on a size": partial(at_size, lambda x: x.flip(1) if x.size(1) > 100 else -x, r"\b10[01]\b", "2x8", "2x200"),
    "slice with dynamic_axes": partial(
        from_python, lambda _, x: x[:, :77].mean(1), NONE, "2x8", "2x90", dynamic_axes={"x": {1: "length"}}
    ),
    "size 1 in a variance": partial(at_size, lambda x: x[:2].var(), NONE, "6x3", "1x3"),
    "size 1 in ones_like": partial(at_size, lambda x: torch.ones_like(x[:2]), NONE, "6x3", "1x3"),
    "empty batch": partial(at_size, lambda x: torch.ones_like(x[:1]).sum(0), NONE, "6x3", "0x3"),
    "--shape of 1": partial(with_shape, lambda x: x[:2].mean(0), NONE, "8x3", "1x3", "1,3"),
    "asserted count": partial(assertion_holds, mean_of_a_few, [1.0, -1.0] * 4, [1.0, 2, 3, 4, 5, 6, 7, 8]),
    "asserted remainder": partial(
        at_size, lambda x: x.flip(0) if x.size(0) % 2 else -x, "%|mod|even", "8", "7",
        dim=Dim("n"), prefer_deferred_runtime_asserts_over_guards=True,
    ),
    "--shape breaks != 1": partial(with_shape, lambda x: -x if x.size(0) // 2 != 1 else x + 1, "!= 1", "8", "2", "2"),
    "--shape None,None": partial(with_shape, lambda x: x.mean(1), "None", "2x3", "4x5", "None,None"),
    "--shape with one label twice": partial(
        with_shape, lambda x: x.mean(1), r"\bside\b", "2x3", "4x5", "side,side"
    ),
}  # fmt: skip
