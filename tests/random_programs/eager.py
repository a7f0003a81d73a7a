"""Runs a program in eager PyTorch."""

import linecache
import math

import numpy as np
import torch

from .program import Run

ERRORS = (RuntimeError, IndexError, TypeError, ValueError, ZeroDivisionError, NameError, AssertionError)


def function_of(program, asking=lambda convert, value: convert(value)):
    """`asking` stands between the program and its calls of bool() and int()."""
    scope = {"torch": torch, "F": torch.nn.functional, "math": math}
    scope |= {"bool": lambda value: asking(bool, value), "int": lambda value: asking(int, value)}
    # As for a model in a file, the capture can then quote each node's line of `forward`.
    name, source = f"random_program_{program.seed}.py", program.source()
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    return scope["forward"]


def draw_inputs(program, sizes):
    rng = np.random.default_rng([program.seed, *sizes.values()])
    arrays = []
    for shape, (_, dtype) in zip(program.shapes(sizes), program.inputs, strict=True):
        values = rng.integers(0 if dtype in ("uint8", "bool") else -4, 2 if dtype == "bool" else 5, shape)
        arrays.append(np.array(values / 2 if dtype.startswith("float") else values, dtype))
    return arrays


def as_tensors(arrays):
    """Copies them, since a program may write to its inputs."""
    return tuple(torch.from_numpy(array).clone(memory_format=torch.contiguous_format) for array in arrays)


def runs_of(program):
    """At each of the program's sizes at which PyTorch answers."""
    branches = []

    def asking(convert, value):
        branches.append(convert(value))
        return branches[-1]

    function, runs = function_of(program, asking), []
    for sizes in program.sizes:
        inputs = draw_inputs(program, sizes)
        branches.clear()
        try:
            outputs = function(*as_tensors(inputs))
        except ERRORS:
            continue
        runs.append(Run(sizes, inputs, [tensor.numpy().copy() for tensor in outputs], list(branches)))
    return runs
