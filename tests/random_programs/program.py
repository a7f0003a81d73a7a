"""A program and what PyTorch makes of it, as plain data. Scoring needs no more, and so no PyTorch."""

from dataclasses import dataclass

Sizes = dict[str, int]


@dataclass
class Program:
    seed: int
    opset: int
    inputs: list[tuple[tuple[int | str, ...], str]]
    """The shape and dtype of v0, v1... A letter in a shape is a dynamic size."""
    sizes: list[Sizes]
    """The first are the example's."""
    lines: list[str]
    outputs: list[str]
    dims: str = "Dim.AUTO"
    """What each dynamic size is declared as, with {} for its letter."""
    limits: tuple[int, int] | None = None
    """The range that `dims` declares."""
    deferred: bool = False
    """Whether guards become assertions in the graph."""
    decompose: bool = False
    constant: bool = False
    """Whether the program holds its inputs as constants, which the exporter then computes with."""

    def shapes(self, sizes):
        return [[sizes.get(size, size) for size in shape] for shape, _ in self.inputs]

    def source(self):
        head = f"def forward({', '.join(f'v{i}' for i in range(len(self.inputs)))}):"
        return "\n    ".join([head, *self.lines, f"return [{', '.join(self.outputs)}]"])

    def __str__(self):
        inputs = ", ".join(f"{dtype}[{', '.join(map(str, shape))}]" for shape, dtype in self.inputs)
        notes = [f"at {spelt(self.sizes[0])}", self.dims.format("n") if len(self.sizes) > 1 else "static"]
        notes += ["guards as assertions"] * self.deferred + ["decomposed"] * self.decompose
        notes += ["inputs as constants"] * self.constant
        return f"# {inputs}; captured {', '.join(notes)}\n{self.source()}"


@dataclass
class Run:
    """What eager PyTorch gives at one set of sizes."""

    sizes: Sizes
    inputs: list
    outputs: list
    branches: list
    """What Python got each time that it asked for the value of a size or of a condition."""
    diverges: bool = False
    """It takes other branches than the example, or lies outside the declared range: a check may stop it."""
    graph_agrees: bool = True
    """The captured graph gives the same, once its guards are set aside."""
    unrecorded: bool = False
    """The captured graph gives something else, and the saved file holds no trace of the cause."""


def spelt(sizes):
    return " ".join(f"{letter}={size}" for letter, size in sizes.items())
