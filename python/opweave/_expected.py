"""What eager PyTorch computes, as the arrays that the command compares with."""

from __future__ import annotations

import contextlib
import functools
import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ._eager import Eager
from ._rounding import OtherRounding

_DTYPES = {
    "f16": "float16", "f32": "float32", "f64": "float64", "bf16": "bfloat16", "c64": "complex64", "c128": "complex128",
    "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "bool": "bool",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "f8e4m3fn": "float8_e4m3fn", "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2": "float8_e5m2", "f8e5m2fnuz": "float8_e5m2fnuz",
}  # fmt: skip


def _input(described: dict[str, Any], data: bytes) -> Any:
    """A complex one is described as pairs of reals."""
    dtype = getattr(torch, _DTYPES[described["dtype"]])
    tensor = (
        torch.frombuffer(bytearray(data), dtype=dtype).clone() if data else torch.empty(0, dtype=dtype, device="cpu")
    )
    tensor = tensor.reshape(described["shape"][:-1] if dtype.is_complex else described["shape"])
    return tensor.item() if described["number"] else tensor


def _array(value: Any) -> np.ndarray:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach().as_subclass(torch.Tensor).cpu().resolve_conj().resolve_neg()
    value = torch.view_as_real(value) if value.is_complex() else value
    lacking = value.is_floating_point() and value.dtype not in (torch.float16, torch.float32, torch.float64)
    array: np.ndarray = (value.float() if lacking else value).numpy()
    return array


def _packed(**series: list[Any]) -> bytes:
    """An .npz file, in which each series is numbered. None leaves a gap."""
    file = io.BytesIO()
    arrays: dict[str, Any] = {
        f"{name}{i}": _array(value)
        for name, values in series.items()
        for i, value in enumerate(values)
        if value is not None
    }
    np.savez(file, **arrays)
    return file.getvalue()


@contextlib.contextmanager
def _watched(module: Any, names: set[str]) -> Iterator[dict[str, Any]]:
    """Gives the result of each of those modules that runs once and returns one tensor."""
    seen: dict[str, Any] = {}

    def keep(name: str, _module: Any, _args: Any, output: Any) -> None:
        seen[name] = output.clone() if isinstance(output, torch.Tensor) and name not in seen else None

    with contextlib.ExitStack() as hooks:
        for name, inner in module.named_modules() if module is not None else ():
            if name and name in names:
                hooks.enter_context(inner.register_forward_hook(functools.partial(keep, name)))
        yield seen


def examples(eager: Eager) -> bytes:
    return _packed(**{"in": eager.examples})


def results(eager: Eager, run: dict[str, Any], data: list[bytes]) -> bytes:
    inputs = [_input(described, part) for described, part in zip(run["types"], data, strict=True)]
    rounding = OtherRounding(run["round"], float16=run["float16"]) if run["round"] else contextlib.nullcontext()
    # The caller did not choose these runs, so they leave no warnings and draw none of its random numbers.
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.default_generator.manual_seed(run["round"])
        with _watched(eager.module, set(run["modules"])) as seen:
            outputs, states = eager.call(inputs, run["states"], rounding)
    outputs = [leaf for leaf in outputs if not isinstance(leaf, str | None)]
    return _packed(out=outputs, state=states, module=[seen.get(name) for name in run["modules"]])
