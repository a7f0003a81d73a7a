"""Saves calibration data that a program holds, for the command to read."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._report import failure


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif hasattr(value, "shape"):
        yield value


def _array(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _save(batch: Any, number: int, folder: Path) -> None:
    import numpy as np

    if isinstance(batch, Mapping):
        arrays = {str(name): _array(value) for name, value in batch.items() if value is not None}
    else:
        arrays = {f"in{i}": _array(value) for i, value in enumerate(_leaves(batch))}
    if not arrays:
        raise failure(f"batch {number} of calibration is a {type(batch).__name__} that holds no tensor or array")
    # With a run's number in front, no name can be taken for a parameter of savez.
    np.savez(folder / f"batch_{number:08}.npz", **{f"run0_{name}": array for name, array in arrays.items()})


@contextlib.contextmanager
def calibration_on_disk(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options, with a folder in the place of an iterable of batches, which is read once and a batch at a time.

    A batch is a tensor or an array, a tuple of them in the order of the inputs, or a dict by the inputs' names.
    """
    batches = options.get("calibration")
    if batches is None or isinstance(batches, str | bytes | os.PathLike):
        yield dict(options)
        return
    if isinstance(batches, Mapping) or hasattr(batches, "shape"):
        batches = [batches]
    try:
        remaining = iter(batches)
    except TypeError:
        raise failure(f"calibration takes a path or an iterable of batches, not a {type(batches).__name__}") from None
    with tempfile.TemporaryDirectory(prefix="opweave-calibration-") as folder:
        for number, batch in enumerate(remaining):
            _save(batch, number, Path(folder))
        if not os.listdir(folder):
            raise failure("calibration gave no batch; an iterator can be read only once")
        yield dict(options) | {"calibration": folder}
