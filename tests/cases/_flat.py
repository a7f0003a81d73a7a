"""Cases whose programs return PyTorch's named tuples, which a saved program cannot hold."""

from torch.export import Dim

from yardstick.case import Case, Fn, tensors
from yardstick.suites import programs


def flat(program):
    return lambda *inputs: tensors(program(*inputs))


def case(program, *runs, **options):
    return programs.case(flat(program), *runs, **options)


def down_to_empty(program, *runs):
    """A case of one tensor, whose first size is declared to range from 0. An inferred range starts at 1."""
    return Case(Fn(flat(program)), [(run,) for run in runs], (({0: Dim("rows", min=0)},),))
