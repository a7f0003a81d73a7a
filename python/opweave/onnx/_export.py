"""Translates the arguments of torch.onnx.export."""

from __future__ import annotations

import contextlib
import cProfile
import operator
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import torch
from torch.export import ExportedProgram
from torch.onnx import OperatorExportTypes, TrainingMode

from .._capture import Request
from .._capture.archive import serializable
from .._capture.custom import CustomOperators
from .._capture.example import is_script, signature_of
from .._capture.request import DynamicAxes
from .._conversion import convert
from .._report import ExportWarning, Problem, Report, failure
from ._modes import in_mode, in_onnx_export
from ._program import ONNXProgram, Scratch

_DEFAULT_OPSET = 20
_RESTATES_THE_CALL = "both sizes were given that name"
_MODES = {TrainingMode.EVAL: False, TrainingMode.TRAINING: True, TrainingMode.PRESERVE: None}


def export(
    model: Any,
    args: Any = (),
    f: str | os.PathLike[str] | IO[bytes] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | Literal["lowest"] | None = None,
    dynamo: bool = True,
    external_data: bool = True,
    dynamic_shapes: Any = None,
    custom_translation_table: Mapping[Any, Callable[..., Any]] | None = None,
    report: bool = False,
    optimize: bool = True,
    verify: bool = False,
    profile: bool | str | os.PathLike[str] = False,
    dump_exported_program: bool = False,
    artifacts_dir: str | os.PathLike[str] = ".",
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    dynamic_axes: DynamicAxes | None = None,
    training: TrainingMode = TrainingMode.EVAL,
    operator_export_type: OperatorExportTypes = OperatorExportTypes.ONNX,
    do_constant_folding: bool = True,
    custom_opsets: Mapping[str, int] | None = None,
    export_modules_as_functions: bool | Collection[type[torch.nn.Module]] = False,
    autograd_inlining: bool = True,
    **options: Any,
) -> ONNXProgram | None:
    """Takes the arguments of `torch.onnx.export`, for either of its exporters, with the same meaning.

    `dynamo` only chooses between their calling conventions. `options` are the keys of a config file, and a `profile`
    that is no bool names the target. Warnings are ExportWarnings, and any failure raises ExportError.
    """
    if operator_export_type == OperatorExportTypes.ONNX_ATEN:
        raise failure("operator_export_type=ONNX_ATEN is not supported: opweave writes no ATen nodes; leave it out")
    if training not in _MODES:
        raise failure(f"training is {training!r}, which is no torch.onnx.TrainingMode")
    if hasattr(model, "example_arguments") and isinstance(args, tuple) and not args and not kwargs:
        args, kwargs = model.example_arguments()
        dynamic_shapes = model.dynamic_shapes() if dynamic_shapes is None else dynamic_shapes
        input_names, output_names = input_names or model.input_names(), output_names or model.output_names()
        dynamo = True
    dynamo = dynamo or isinstance(model, ExportedProgram)
    target = options.pop("profile", None) if isinstance(profile, bool) else profile
    opset = _opset(options.pop("opset", opset_version), has_target=target is not None)
    table = _table(custom_translation_table or {})
    written_for = opset if isinstance(opset, int) else _DEFAULT_OPSET
    request = Request(
        model,
        *_arguments(model, args, kwargs or {}, dynamo=dynamo),
        input_names=list(input_names or ()),
        output_names=list(output_names or ()),
        dynamic_shapes=dynamic_shapes,
        dynamic_axes=dynamic_axes,
        numbers_are_inputs=not dynamo,
        lenient=True,
        custom=CustomOperators(written_for, table, custom_opsets or {}, inlining=autograd_inlining),
    )

    is_path = isinstance(f, str | os.PathLike)
    if not (is_path or hasattr(f, "write") or f is None):
        raise failure(f"f is a {type(f).__name__}; give a path or a file object")
    if f is None and not dynamo:
        raise failure("with dynamo=False the model is only written to f; give a path or a file object")
    folder = None if is_path else Scratch()
    path = folder.path / "model.onnx" if folder else Path(os.fsdecode(f))  # type: ignore[arg-type]
    artifacts = Path(artifacts_dir, path.stem)
    if report or profile is True or dump_exported_program:
        artifacts.parent.mkdir(parents=True, exist_ok=True)
    config: dict[str, Any] = {
        "output": path,
        "opset": opset,
        "profile": target,
        "external_data": bool(dynamo and external_data and is_path),
        "optimize": bool(optimize and do_constant_folding),
        "verify": bool(verify),
        "export_params": bool(export_params),
        "initializers_as_inputs": bool(keep_initializers_as_inputs),
        "state_outputs": False,
        "functions": _functions(model, export_modules_as_functions),
    } | options
    if report:
        config["reports"] = [*config.get("reports", ()), f"{artifacts}.report.html"]

    with (
        _profiled(f"{artifacts}.prof" if profile is True else None),
        in_mode(model, _MODES[training]),
        in_onnx_export(),
    ):
        outcome, program = convert(request, config)
    _tell(outcome, verbose=bool(verbose))
    if dump_exported_program:
        _dump(program, f"{artifacts}.pt2")
    if hasattr(f, "write"):
        if outcome.bytes > path.stat().st_size:
            raise failure("the model needs a second file for its weights, so f must be a path")
        with path.open("rb") as written:
            shutil.copyfileobj(written, f)  # type: ignore[arg-type]
    return ONNXProgram(path, program, outcome, folder) if dynamo else None


def _opset(version: Any, *, has_target: bool) -> int | str | None:
    if version is None:
        return None if has_target else _DEFAULT_OPSET
    try:
        return version if version == "lowest" else operator.index(version)
    except TypeError:
        raise failure(f"opset_version is {version!r}, which is no integer") from None


def _table(table: Mapping[Any, Any]) -> Mapping[Any, Any]:
    for target, function in table.items():
        if not isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket) or not callable(function):
            raise failure(
                f"custom_translation_table takes one function for each operator of torch.ops, unlike {target}"
            )
    return table


def _arguments(model: Any, args: Any, kwargs: Mapping[str, Any], *, dynamo: bool) -> tuple[Any, dict[str, Any]]:
    """For the TorchScript exporter a last dict holds keywords."""
    if not (isinstance(model, torch.nn.Module) or is_script(model)):
        return (), {}
    signature = signature_of(model)

    def fits(*positional: Any, **named: Any) -> bool:
        try:
            signature.bind(*positional, **named, **kwargs)
        except TypeError:
            return False
        return True

    if isinstance(args, list) and not fits(args):
        args = tuple(args)
    args = args if type(args) is tuple or (isinstance(args, tuple) and fits(*args)) else (args,)
    if args and isinstance(last := args[-1], Mapping) and all(isinstance(key, str) for key in last):
        if fits(*args[:-1], **last) and (not dynamo or not fits(*args)):
            args, kwargs = args[:-1], {**last, **kwargs}
    return tuple(args), dict(kwargs)


def _functions(model: Any, classes: bool | Collection[type]) -> dict[str, str]:
    """The name of the function for each module's path."""
    if not classes:
        return {}
    if not isinstance(model, torch.nn.Module) or is_script(model):
        raise failure("export_modules_as_functions needs a module that is neither scripted nor exported")
    return {
        path or ".": f"{type(module).__module__}::{type(module).__name__}"
        for path, module in model.named_modules()
        if classes is True or type(module) in classes
    }


@contextlib.contextmanager
def _profiled(path: str | None) -> Iterator[None]:
    if path is None:
        yield
        return
    with cProfile.Profile() as profiler:
        yield
    profiler.dump_stats(path)


def _dump(program: ExportedProgram | None, path: str) -> None:
    if program is None:
        warnings.warn("there is no ExportedProgram to dump: the model is TorchScript", ExportWarning, stacklevel=3)
    else:
        with serializable(program):
            torch.export.save(program, path)


def _text(problem: Problem) -> str:
    line = problem.location
    is_users = line.file and not line.file.startswith("code/__torch__")  # which is what a trace wrote
    return problem.message + (f"\n  at {line.file}:{line.line}: {line.code}".rstrip(": ") if is_users else "")


def _tell(report: Report, *, verbose: bool) -> None:
    if verbose:
        print(report)
    found = [each for each in report.problems if each.severity == "warning" and _RESTATES_THE_CALL not in each.message]
    for text in dict.fromkeys(map(_text, found)):
        warnings.warn(text, ExportWarning, stacklevel=3)
