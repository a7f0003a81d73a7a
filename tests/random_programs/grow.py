"""Draws a program, line by line. A line stays if eager PyTorch runs it at enough sizes, with defined results."""

import dataclasses
import random
import re

import numpy as np
import torch

from . import templates
from .eager import ERRORS, as_tensors, draw_inputs, function_of
from .program import Program

DTYPES = ["float32"] * 4 + ["float64", "float16", "int64", "int64", "int32", "int16", "int8", "uint8", "bool"]
DYNAMIC_SHAPES = [
    ("n",), ("n", 4), ("n", 4), (2, "n"), (4, "n"), ("n", "m"), ("n", "m"), ("n", "n"), ("n", 3, 4), ("n", 1, 4),
    (2, "n", 4), (1, 2, "n"), ("n", 2, "m"), (1, 2, "n", "m"),
]  # fmt: skip
OTHER_SHAPES = [("m",), ("m", 4), ("n", 1), (3, 4), (4, 4), (2, 6), (4,), (3, 1), ()]
WEIGHTS = [
    (templates.VIEWS, 16), (templates.SLICES, 15), (templates.ELEMENTWISE, 12), (templates.REDUCTIONS, 6),
    (templates.SIZES, 8), (templates.MOVES, 7), (templates.WINDOWS, 6), (templates.INDEXING, 5),
    (templates.ROUNDED, 4), (templates.WRITES, 16), (templates.BRANCHES, 4), (templates.CHECKS, 1),
]  # fmt: skip


class Blanks(dict):
    """Fills a template. Each blank is drawn when it first occurs, by the method of its name."""

    def __init__(self, rng, runs, names):
        self.rng, self.runs, self.names = rng, runs, names

    def __missing__(self, blank):
        self[blank] = getattr(self, blank)()
        return self[blank]

    def again(self, template, *kept):
        """Fills another template, which shares only the blanks `kept`."""
        other = Blanks(self.rng, self.runs, self.names)
        other.update({blank: self[blank] for blank in kept})
        return template.format_map(other)

    def axes(self, name, dynamic):
        """Those of a tensor's axes that differ between the runs, or those that do not. All, if there is none."""
        rank = self.runs[0][name].dim()
        shapes = {run[name].shape for run in self.runs if run[name].dim() == rank}
        found = [axis for axis in range(rank) if (len({shape[axis] for shape in shapes}) > 1) == dynamic]
        return found or range(max(rank, 1))

    def a(self):
        """A tensor. Recent ones come more often, so that lines form chains."""
        return self.rng.choice(self.names + self.names[-2:] * 2)

    def b(self):
        """Another tensor."""
        return self.rng.choice(self.names)

    def axis(self):
        return self.rng.choice(self.axes(self["a"], self.rng.random() < 0.75))

    def d(self):
        """An axis of a, mostly a dynamic one."""
        return self["axis"] - self.rng.choice([0, self.runs[0][self["a"]].dim()])

    def e(self):
        """Any axis of a."""
        return self.rng.randrange(max(self.runs[0][self["a"]].dim(), 1))

    def f(self):
        """A static axis of a."""
        return self.rng.choice(self.axes(self["a"], False))

    def at(self):
        """What stands in a subscript before the axis d."""
        return ":, " * self["axis"]

    def size(self):
        return f"{self['a']}.size({self['d']})"

    def x(self):
        """A size, mostly that of the axis d."""
        return self["size"] if self.rng.random() < 0.7 else self.y()

    def y(self):
        """Any size."""
        name = self.rng.choice(self.names)
        return f"{name}.size({self.rng.choice(self.axes(name, True))})"

    def l(self):  # noqa: E743
        """A number before, at or past the example's size on the axis d."""
        shape = self.runs[0][self["a"]].shape
        size = shape[self["axis"]] if shape else 3
        return self.rng.choice([1, 2, 3, max(size - 1, 0), size, size + 1, size + 3, 16])

    def n(self):
        """A count that is computed from sizes."""
        return f"({self.again(self.rng.choice(templates.COUNTS), 'a', 'axis')})"

    def m(self):
        """An integer of either sign that is computed from sizes."""
        return f"({self.again(self.rng.choice(templates.NUMBERS), 'a', 'axis')})"

    def c(self):
        """A condition on sizes."""
        return self.again(self.rng.choice(templates.CONDITIONS), "a", "axis")

    def p(self):
        """A place on the axis d."""
        return self.again(self.rng.choice(["{l}", "{l}", "{l}", "-{l}", "-{l}", "{i}", "{m}", "{n}"]), "a", "axis")

    def s(self):
        """A slice of the axis d."""
        start, stop = (self.p() if self.rng.random() < share else "" for share in (0.45, 0.65))
        return f"{start}:{stop}" + self.rng.choice(["", "", "", "", ":2", ":3"])

    def z(self):
        """A slice of any axis."""
        return self.rng.choice([":2", "1:", ":-1", "::2", "1::2", "1:3", "-2:", "2:2", ":", "1:99"])

    def i(self):
        return self.rng.randint(-1, 2)

    def j(self):
        return self.rng.randint(0, 1)

    def w(self):
        return self.rng.choice([1, 2, 2, 3, 4])

    def k(self):
        return self.rng.choice([0, 1, 2, 3, -1, 0.5, 2.0, True])

    def r(self):
        return self.rng.choice([0.5, 0.25, 1.5, 0.3, 0.7, 1.1])

    def t(self):
        return f"torch.{self.rng.choice(DTYPES)}"


def is_exact(tensor):
    """Quarters up to 100, and products of two, are exact in every float dtype: no rounding can flip a comparison."""
    if tensor.dim() > 5 or tensor.numel() > 20000:
        return False
    quarters = tensor.numpy().astype(np.float64) * 4
    return bool(
        ((abs(quarters) <= (400 if tensor.is_floating_point() else 8000)) & (quarters == quarters.round())).all()
    )


def casts_float_to_uint8(template, blanks):
    """That is undefined for a negative float."""
    a, b = (blanks.runs[0][blanks[name]] for name in "ab")
    if "{t}" in template:
        return blanks["t"] == "torch.uint8" and a.is_floating_point()
    source, result = (a, b) if "type_as" in template else (b, a)
    copies = any(sign in template for sign in ("type_as", "copy_", "] = {b}"))
    return copies and source.is_floating_point() and result.dtype == torch.uint8


def overlaps_itself(tensor):
    return any(stride == 0 and size > 1 for stride, size in zip(tensor.stride(), tensor.shape, strict=True))


def share_memory(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr() and a.numel() > 0


def draw_sizes(rng, letters):
    """The example's sizes, and then others. At the example k equals n, so the capture may take them for one."""
    n = rng.choice([2, 3, 4, 5, 5, 6, 6, 7, 8, 9])
    m = n if rng.random() < 0.3 else rng.randint(2, 9)
    rows = [(n, m, n)]
    for size in (0, 1, 2, n - 1, n + 1, n + 4, 19):
        rows.append((size, size if m == n and rng.random() < 0.7 else rng.choice([m, m, 2, 7, 12]), size))
    rows += [(n, 0, n), (n, 1, n), (1, 1, 1), (0, 0, 0), (3, 18, 3), (n, m, 1), (1, m, n), (0, m, 1), (n + 2, m, n)]
    kept = (tuple(item for item in zip("nmk", row, strict=True) if item[0] in letters) for row in rows)
    return [dict(items) for items in dict.fromkeys(kept)]


def draw_frame(seed, rng):
    """A program without lines."""
    shapes = [first := rng.choice(DYNAMIC_SHAPES)]
    partner = tuple("k" if size == "n" else size for size in first)
    shapes.append(partner if rng.random() < 0.4 else rng.choice(DYNAMIC_SHAPES + OTHER_SHAPES))
    shapes += [rng.choice(OTHER_SHAPES)] * (rng.random() < 0.3)
    dtypes = DTYPES if rng.random() < 0.35 else ["float32"]
    sizes = draw_sizes(rng, {size for shape in shapes for size in shape})
    program = Program(seed, rng.randint(9, 26), [(shape, rng.choice(dtypes)) for shape in shapes], sizes, [], [])
    program.decompose = rng.random() < 0.15
    if rng.random() < 0.1:
        program.sizes, program.constant = [rng.choice(sizes)], rng.random() < 0.6
        return program
    program.dims = rng.choice(["Dim.AUTO"] * 3 + ["Dim.DYNAMIC"] * 2 + ["Dim('{}')"] * 2)
    if "{}" in program.dims:
        program.deferred = rng.random() < 0.6
        if rng.random() < 0.3:
            program.limits = low, high = rng.choice([0, 1, min(sizes[0].values())]), rng.choice([10, 16, 64])
            program.dims = f"Dim('{{}}', min={low}, max={high})"
    return program


class Growth:
    def __init__(self, seed, attempt):
        self.rng = random.Random(f"{seed}.{attempt}")
        self.program = draw_frame(seed, self.rng)
        self.names = [f"v{i}" for i in range(len(self.program.inputs))]
        """Of the tensors that later lines may use."""
        self.rounded = []
        self.alive = [(sizes, draw_inputs(self.program, sizes)) for sizes in self.program.sizes]
        self.runs = [dict(zip(self.names, as_tensors(inputs), strict=True)) for _, inputs in self.alive]

    def grow(self):
        [family] = self.rng.choices(*zip(*WEIGHTS, strict=True))
        template = self.rng.choice(family)
        for _ in range(5):
            blanks = Blanks(self.rng, self.runs, self.names)
            if casts_float_to_uint8(template, blanks):
                continue
            if family is templates.WRITES:
                if any(overlaps_itself(run[blanks["a"]]) for run in self.runs):
                    continue
                if any(share_memory(run[blanks["a"]], run[blanks["b"]]) for run in self.runs):
                    blanks["b"] += ".clone()"
            if self.add(template.format_map(blanks), family):
                return

    def add(self, line, family):
        names, rounded = list(self.names), list(self.rounded)
        if family not in (templates.WRITES, templates.CHECKS):
            name = f"v{len(names) + len(rounded)}"
            (rounded if family is templates.ROUNDED else names).append(name)
            line = f"{name} = {line}"
        longer = dataclasses.replace(self.program, lines=[*self.program.lines, line], outputs=names)
        function, alive, runs = function_of(longer), [], []
        changed = slice(None) if family is templates.WRITES else slice(-1, None)
        for sizes, inputs in self.alive:
            try:
                values = function(*as_tensors(inputs))
            except ERRORS:
                values = None
            if values and all(map(is_exact, values[changed])):
                alive.append((sizes, inputs))
                runs.append(dict(zip(names, values, strict=True)))
            elif not alive:
                return False
        if len(alive) < 0.6 * len(self.alive) or len(alive) < min(4, len(self.alive)):
            return False
        self.program, self.names, self.rounded, self.alive, self.runs = longer, names, rounded, alive, runs
        return True

    def finish(self):
        """Some tensors are no outputs, since an exporter or a runtime may then merge the operators around them."""
        share = self.rng.choice([0.3, 1])
        used = set(re.findall(r"(v\d+)\b(?!\.size|\.shape|\.numel| = )", "\n".join(self.program.lines)))
        written = [line.split(" = ")[0] for line in self.program.lines if not re.match(r"v\d+ = ", line)]
        used -= set(re.findall(r"v\d+", " ".join(written)))
        made = self.names[0 if written else len(self.program.inputs) :]
        outputs = [name for name in made if name not in used or self.rng.random() < share] + self.rounded
        return dataclasses.replace(
            self.program, outputs=outputs or self.names, sizes=[sizes for sizes, _ in self.alive]
        )


def draw(seed, attempt=0):
    growth = Growth(seed, attempt)
    wanted = growth.rng.randint(3, 9)
    while len(growth.program.lines) < wanted:
        growth.grow()
    return growth.finish()
