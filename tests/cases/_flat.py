"""Cases whose programs return PyTorch's named tuples, which a saved program cannot hold."""

from yardstick.case import tensors
from yardstick.suites import programs


def flat(program):
    return lambda *inputs: tensors(program(*inputs))


def case(program, *runs, **options):
    return programs.case(flat(program), *runs, **options)
