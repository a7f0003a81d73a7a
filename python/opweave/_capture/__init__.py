"""The one way from a live model to a saved program."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _supported  # noqa: F401

# isort: split
import torch
from torch.export import ExportedProgram

from .._report import ExportError, Location, failure
from . import exported, scripted
from .example import Example, in_signature_order, is_number, is_script, signature_of
from .frames import failing_line
from .request import Captured, CaptureError, Request

if TYPE_CHECKING:
    from .traced import Trace

__all__ = ["Captured", "Request", "captures"]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch's remarks would be about attempts that the caller did not ask for."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _is_quantized(example: Example) -> bool:
    model = example.request.model
    if any(torch.is_tensor(leaf) and leaf.is_quantized for leaf in example.leaves):
        return True
    if is_script(model):
        return any(name in str(model.inlined_graph) for name in ("quantized::", "aten::quantize_per_tensor"))
    homes = (type(module).__module__ for module in model.modules())
    return any(home.startswith("torch.ao.") and ".quantized." in home and ".reference." not in home for home in homes)


def _trace(example: Example) -> Trace:
    from .traced import Trace

    return Trace(example)


def _with_numbers(example: Example, attempt: Callable[[Example], Any]) -> Any:
    """Makes inputs of as many of the numbers as the model computes with. One that decides its path stays as it is."""
    numbers = [i for i, leaf in enumerate(example.leaves) if example.request.numbers_are_inputs and is_number(leaf)]

    def works(chosen: list[int]) -> Any:
        try:
            result = attempt(example.with_tensors_for(chosen))
        except Exception:
            return None
        return result if all(map(result.reads, chosen)) and result.flaws[1] <= branches else None

    branches = 0
    if numbers and (result := works(numbers)):
        return result
    result = attempt(example)
    branches = result.flaws[1]
    chosen: list[int] = []
    for place in numbers if len(numbers) > 1 or branches else ():
        if better := works([*chosen, place]):
            result, chosen = better, [*chosen, place]
    return result


def _candidates(example: Example, errors: list[Exception]) -> Iterator[exported.Export | Trace]:
    """Flawless captures come as they are found, and then those with a size made static or a branch on data."""
    flawed = []

    def tried(attempt: Callable[[Example], Any]) -> Generator[Any, None, bool]:
        try:
            with _quietly():
                result = _with_numbers(example, attempt)
        except Exception as error:
            errors.append(error)
            return False
        if any(result.flaws):
            flawed.append(result)
        else:
            yield result
        return True

    can_trace = hasattr(torch.jit, "trace")
    for way in () if _is_quantized(example) else ("fake", "real", "strict"):
        # A strict capture can take minutes. What it follows, and a trace does not, is NumPy.
        if way == "strict" and can_trace and not any("numpy" in str(error).lower() for error in errors):
            break
        if (yield from tried(functools.partial(exported.export, way=way))):
            break
        if exported.is_violation(errors[-1]):
            return
    if can_trace:
        yield from tried(_trace)
    yield from sorted(flawed, key=lambda result: tuple(map(bool, result.flaws)))


def _failure(errors: list[Exception]) -> ExportError:
    error = next((each for each in errors if isinstance(each, CaptureError)), errors[0])
    line = (error.location if isinstance(error, CaptureError) else failing_line(error)) or Location()
    if isinstance(error, CaptureError) or exported.is_violation(error):
        text = str(error).strip()
    else:
        text = f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"
        text += "\n  check that the model runs on the example; if it does, write this step with PyTorch's operators"
    first, newline, rest = text.partition("\n")
    place = f"\n  at {line.file}:{line.line}: {line.code}" if line.file else ""
    return failure(f"PyTorch could not capture the model: {first}{place}{newline}{rest}")


def _saved(request: Request, folder: Path, errors: list[Exception]) -> Iterator[tuple[Example, Captured]]:
    model = request.model
    if isinstance(model, ExportedProgram):
        args, kwargs = model.example_inputs or (request.args, request.kwargs)
        example = Example(dataclasses.replace(request, args=args, kwargs=kwargs), exported.signature_of(model))
        yield example, exported.of_program(model, example, folder)
        return
    if not (isinstance(model, torch.nn.Module) or is_script(model)):
        raise CaptureError(f"it is a {type(model).__name__}; call it from the forward of a torch.nn.Module")
    if request.lenient or request.input_names:
        request = dataclasses.replace(request, kwargs=in_signature_order(model, request.kwargs))
    example = Example(request, signature_of(model))
    if is_script(model) and not _is_quantized(example):
        with _quietly():
            captured = scripted.capture(example, folder)
        yield example, captured
        return
    for candidate in _candidates(example, errors):
        try:
            with _quietly():
                captured = candidate.save(Path(tempfile.mkdtemp(dir=folder)))
        except CaptureError:
            raise
        except Exception as error:
            errors.append(error)
            continue
        yield example, captured


def captures(request: Request, folder: Path) -> Iterator[Captured]:
    """Saves the model into `folder` in one way after another, the best first. Raises ExportError if there is none."""
    errors: list[Exception] = []
    found = False
    try:
        for example, captured in _saved(request, folder, errors):
            found = True
            yield dataclasses.replace(captured, warnings=example.warnings + captured.warnings)
    except Exception as error:
        errors.append(error)
    if not found:
        raise _failure(errors) from None
