"""Random programs of views, writes, broadcasts and mixed dtypes, each compared with PyTorch at a random opset.

python tests/random_programs.py --count 600
"""

import argparse
import collections
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.export import Dim

from helpers import JOBS, verdicts
from yardstick import isolate
from yardstick.__main__ import one_line, warm_up
from yardstick.case import Fn, fresh
from yardstick.judge import Verdict

DTYPES = ["float32"] * 4 + ["float64", "float16", "int64", "int64", "int32", "int16", "int8", "uint8", "bool"]
# Shapes of inputs. None stands for the size that differs between the runs.
SHAPES = [(None, 3, 4), (None, 4), (None, 1, 4), (None, 4, 4), (3, 4), (4, 4), (2, 6), (4,), (3, 1), ()]

# In a template, a and b are tensors, d and e axes of a, i an index, s a slice, k a number and t a dtype.
VIEWS = """
{a}.transpose({d}, {e}) | {a}.movedim({d}, {e}) | {a}.mT | {a}.unsqueeze({d}) | {a}.squeeze({d}) | {a}.select({d}, {i})
{a}[{s}] | {a}[..., {s}] | {a}[:, {s}] | {a}[{i}, {s}] | {a}[{s}, None] | {a}.narrow({d}, 1, 2) | {a}.view(-1)
{a}.reshape(-1, 2) | {a}.flatten({d}) | {a}.unflatten({d}, (2, -1)) | {a}.diagonal({i}, {d}, {e}) | {a}.detach()
{a}.chunk(2, {d})[{i}] | {a}.split(2, {d})[{i}] | {a}.unbind({d})[{i}] | {a}.unfold({d}, 2, 2) | {a}.contiguous()
{a}.expand(2, *{a}.shape) | {a}.expand_as({b}) | {a}.view_as({b}) | {a}.reshape_as({b}) | {a}.to({t}) | {a}.type_as({b})
"""
FRESH = """
{a} + {b} | {a} - {b} | {a} * {b} | {a} * {k} | {k} - {a} | {a} / 2 | {a} // 2 | {a} % 3 | {a} > {b} | {a} <= {k}
{a} == {b} | {a} & {b} | {a} ^ {b} | ~{a} | -{a} | {a}.abs() | {a}.clone() | {a}.clamp(min={k}) | {a}.flip({d})
torch.maximum({a}, {b}) | torch.where({a} > 0, {a}, {b}) | torch.where({b} != 0, {a}, {k}) | torch.cat([{a}, {b}], {d})
torch.stack([{a}, {a}], {d}) | {a}.sum({d}) | {a}.amax({d}, keepdim=True) | {a}.cumsum({d}) | {a}.roll({i}, {d})
torch.zeros_like({a}) | {a}.new_full((2, 4), {k}) | torch.add({a}, {b}, alpha=2) | {a}[..., [1, 0]] | {a}.triu({i})
torch.logical_or({a}, {b}) | torch.arange({a}.shape[{d}]) | torch.nn.functional.pad({a}, (1, {i}), value={k})
"""
WRITES = """
{a}.add_({b}) | {a}.sub_({b}) | {a}.mul_({b}) | {a}.copy_({b}) | {a}.add_({k}) | {a}.mul_({k}) | {a}.fill_({k})
{a}.zero_() | {a}.neg_() | {a}.relu_() | {a}.clamp_(max={k}) | {a}.masked_fill_({b} > 0, {k}) | {a}.gt_({b})
{a}[{s}] = {b} | {a}[..., {s}] = {k} | {a}[{i}] = {b} | {a}[:, {i}] += {k} | {a}[{a} > 1] = {k} | {a}[[1, 0]] = {b}
{a}[..., [0, 2]] += 1 | {a}.index_fill_({d}, torch.tensor([1]), {k}) | {a}.tril_() | {a}.logical_not_()
torch.mul({b}.expand_as({a}), {k}, out={a}) | {a}.cumsum_({d}) | {a}.transpose_({d}, {e}) | {a}.unsqueeze_({d})
"""
SLICES = [":2", "1:", ":-1", "::2", "1::2", "1:3", "-2:", "2:2", ":", "1:99"]


def draw_input(rng, shape, dtype, length):
    sizes = [length if size is None else size for size in shape]
    low = 0 if dtype in ("uint8", "bool") else -4
    values = torch.tensor([rng.randint(low, 1 if dtype == "bool" else 4) for _ in range(int(np.prod(sizes)))])
    return (values / 2 if dtype.startswith("float") else values).to(getattr(torch, dtype)).reshape(sizes)


def is_exact(tensor):
    """Quarters up to 100, and products of two, are exact in every float dtype: no rounding can flip a comparison."""
    values = tensor.double()
    within = values.abs() <= (100 if tensor.is_floating_point() else 2000)
    return tensor.dim() <= 5 and tensor.numel() <= 2000 and bool((within & (values * 4 == (values * 4).round())).all())


def casts_float_to_uint8(template, a, b, dtype):
    """That is undefined for a negative float."""
    if "{t}" in template:
        return dtype == "uint8" and a.is_floating_point()
    source, result = (a, b) if "type_as" in template else (b, a)
    copies = any(sign in template for sign in ("type_as", "copy_", "] = {b}"))
    return copies and source.is_floating_point() and result.dtype == torch.uint8


class Program:
    """Grows line by line. A line stays if eager PyTorch runs it, on each run, with a result that is defined."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.opset = rng.randint(9, 26)
        self.decompose = rng.random() < 0.15
        self.kinds = [(rng.choice(SHAPES[: 4 if i == 0 else None]), rng.choice(DTYPES)) for i in range(3)]
        lengths = (5, 7) if rng.random() < 0.5 else (rng.choice([1, 4]),)
        self.runs = [tuple(draw_input(rng, *kind, length) for kind in self.kinds) for length in lengths]
        # Every fourth program holds its inputs as constants, which the exporter then computes with.
        self.constant = seed % 4 == 3
        self.runs = self.runs[: 1 if self.constant else None]
        self.names, self.lines = ["v0", "v1", "v2"], []
        wanted = rng.randint(6, 14)
        while len(self.lines) < wanted:
            self.grow(rng.choice([VIEWS, VIEWS, FRESH, WRITES, WRITES]))

    def source(self):
        return "\n    ".join(["def program(v0, v1, v2):", *self.lines, f"return {', '.join(self.names)}"])

    def function(self):
        scope = {"torch": torch}
        exec(self.source(), scope)
        return scope["program"]

    def values(self):
        return [dict(zip(self.names, self.function()(*fresh(run)), strict=True)) for run in self.runs]

    def grow(self, templates):
        rng, values = self.rng, self.values()
        template = rng.choice(templates.strip().replace("\n", " | ").split(" | "))
        for _ in range(6):
            # Recent tensors come more often, so that views form chains.
            a, b = rng.choice(self.names + self.names[-2:] * 3), rng.choice(self.names)
            target, other, dtype = values[0][a], values[0][b], rng.choice(DTYPES)
            rank = max(target.dim(), 1)
            if casts_float_to_uint8(template, target, other, dtype):
                continue
            if templates is WRITES:
                if any(stride == 0 and size > 1 for stride, size in zip(target.stride(), target.shape, strict=True)):
                    continue
                if target.untyped_storage().data_ptr() == other.untyped_storage().data_ptr():
                    b += ".clone()"
            line = template.format(
                a=a, b=b, d=rng.randrange(-rank, rank), e=rng.randrange(rank), i=rng.randint(-1, 2),
                s=rng.choice(SLICES), k=rng.choice([0, 1, 2, 3, -1, 0.5, 2.0, True]), t=f"torch.{dtype}",
            )  # fmt: skip
            if self.add(line, templates):
                return

    def add(self, line, templates):
        before = list(self.names), list(self.lines)
        if templates is not WRITES:
            self.names.append(f"v{len(self.names)}")
            line = f"{self.names[-1]} = {line}"
        self.lines.append(line)
        try:
            if all(is_exact(tensor) for values in self.values() for tensor in values.values()):
                return True
        except (RuntimeError, IndexError, TypeError, ValueError):
            pass
        self.names, self.lines = before
        return False

    def save(self, stem):
        """Writes STEM.pt2 and STEM.npz. False if PyTorch cannot capture the program faithfully."""
        shapes = tuple({0: Dim.AUTO} if None in shape and len(self.runs) > 1 else None for shape, _ in self.kinds)
        function, constants = self.function(), self.runs[0]
        module = Fn((lambda *_: function(*(tensor.clone() for tensor in constants))) if self.constant else function)
        try:
            captured = torch.export.export(module, fresh(self.runs[0]), dynamic_shapes=(shapes,))
            captured = captured.run_decompositions() if self.decompose else captured
            torch.export.save(captured, f"{stem}.pt2")
        except Exception:
            return False
        arrays = {}
        for r, (run, values) in enumerate(zip(self.runs, self.values(), strict=True)):
            if not agrees(captured, run, list(values.values())):
                break
            arrays |= {f"run{r}_in{i}": tensor.numpy() for i, tensor in enumerate(run)}
            arrays |= {f"run{r}_out{i}": tensor.numpy() for i, tensor in enumerate(values.values())}
        if arrays:
            np.savez(f"{stem}.npz", **arrays)
        return bool(arrays)


def agrees(captured, run, expected):
    """Whether the captured program takes these inputs, as its guards may not, and gives what the eager one does."""
    try:
        torch.testing.assert_close(list(captured.module()(*fresh(run))), expected, rtol=0, atol=0)
    except Exception:
        return False
    return True


def try_seeds(seeds, folder, jobs=JOBS):
    """Yields each seed's verdict, whose detail shows the program. Programs that are in `folder` are used again."""

    def work(seed):
        program, stem = Program(seed), folder / f"random{seed}"
        if not stem.with_suffix(".npz").exists() and not program.save(stem):
            return Verdict("uncaptured")
        verdict = verdicts(stem.with_suffix(".pt2"), [program.opset])[program.opset]
        heading = f"seed {seed}, opset {program.opset}: {one_line(verdict.detail)}"
        inputs = ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for tensor in program.runs[0])
        return Verdict(verdict.kind, f"{heading}\n# {inputs}\n{program.source()}")

    warm_up()
    for seed, verdict in isolate.each(work, seeds, jobs):
        yield Verdict("crash", f"seed {seed}: {verdict}") if isinstance(verdict, Exception) else verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a folder for the saved programs")
    parser.add_argument("--jobs", type=int, default=JOBS)
    args = parser.parse_args()
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for verdict in try_seeds(range(args.first, args.first + args.count), folder, args.jobs):
            counts[verdict.kind] += 1
            if verdict.kind not in ("pass", "uncaptured"):
                print(f"{verdict.kind}: {verdict.detail}\n", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return int(any(counts[kind] for kind in ("invalid", "wrong", "crash")))


if __name__ == "__main__":
    sys.exit(main())
