"""Cases that call many operators by their exact overloads. A program yields its results, and names its inputs."""

import inspect
from functools import partial, reduce

import torch
from torch import rand, randint, randn, tensor
from torch.fx.experimental import proxy_tensor as tracing
from torch.utils._pytree import tree_map_only

from yardstick.case import tensors
from yardstick.suites.programs import case

# The shapes of inputs that are drawn from the normal distribution, and are complex in a complex case.
DATA = {
    "x": (3, 4),
    "y": (3, 4),
    "square": (4, 4),
    "v": (4,),
    "w": (4,),
    "number": (),
    "thin": (1, 4, 1),
    "cube": (2, 4, 4),
    "image": (2, 4, 4, 6),
    "volume": (1, 2, 3, 4, 4),
}
TRACED = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)
OTHERS = {
    "unit": lambda: rand(3, 4) * 0.8 + 0.1,
    "large": lambda: rand(3, 4) * 3 + 1.5,
    "ints": lambda: randint(-20, 20, (3, 4)),
    "counts": lambda: randint(1, 6, (3, 4)),
    "mask": lambda: rand(3, 4) < 0.5,
    "index": lambda: tensor([2, 0]),
    "places": lambda: rand(3, 4).argsort(1),
}


def overloads(names, space=torch.ops.aten):
    """Each is written NAME or NAME.OVERLOAD."""
    paths = [name.split(".") if "." in name else [name, "default"] for name in names.split()]
    return [reduce(getattr, path, space) for path in paths]


def each(names, *arguments, space=torch.ops.aten, **keywords):
    """The results of several operators on the same arguments."""
    return [op(*arguments, **keywords) for op in overloads(names, space)]


def one(name, *arguments, **keywords):
    return each(name, *arguments, **keywords)[0]


def recorded(op, stand_in, *arguments, **keywords):
    """Calls what torch.export would fold or cannot capture, but a TorchScript file or another release can hold.

    While it is being captured, `stand_in()` gives the result's type.
    """
    if not torch.compiler.is_exporting():
        return op(*arguments, **keywords)
    tracer = tracing.get_proxy_mode().tracer
    operands = tree_map_only(TRACED, tracer.unwrap_proxy, (arguments, keywords))
    with tracing.disable_proxy_modes_tracing():
        result = stand_in()
    node = tracer.create_proxy("call_function", op, *operands)
    return tracing.track_tensor_tree(result, node, constant=None, tracer=tracer)


def as_written(names, *arguments):
    """`each`, for operators that torch.export would replace by others."""
    return [recorded(op, partial(op, *arguments), *arguments) for op in overloads(names)]


def least_squares(a, b, driver):
    """All that linalg.lstsq gives for a tall or square matrix of full rank, or its solution for a wide one."""

    def stand_in():
        batch, (rows, columns), sides = a.shape[:-2], a.shape[-2:], b.shape[a.dim() - 1 :]
        reals = a.abs().new_empty
        return (
            a.new_empty((*batch, columns, *sides)),
            reals((*batch, *(sides or [1])) if driver != "gelsy" and rows > columns else 0),
            reals(0 if driver == "gels" else batch, dtype=torch.int64),
            reals((*batch, columns) if driver == "gelsd" else 0),
        )

    return tuple(recorded(torch.ops.aten.linalg_lstsq.default, stand_in, a, b, driver=driver))


def calls(program, *, complex_data=False, decompose=False):
    names = list(inspect.signature(program).parameters)

    def forward(*inputs):
        if complex_data:
            inputs = [torch.view_as_complex(x) if name in DATA else x for name, x in zip(names, inputs, strict=True)]
        results = tensors(list(program(*inputs)))
        return [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in results]

    def make():
        parts = (2,) if complex_data else ()
        inputs = tuple(randn(DATA[name] + parts) if name in DATA else OTHERS[name]() for name in names)
        return case(forward, inputs, decompose=decompose)

    return make
