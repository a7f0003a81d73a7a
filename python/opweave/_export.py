"""opweave.export."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._calibration import calibration_on_disk
from ._command import flags_of, run_export
from ._report import Report, failure

if TYPE_CHECKING:
    from ._capture.request import DynamicAxes


def export(
    model: Any,
    args: Any = (),
    f: str | os.PathLike[str] = "model.onnx",
    *,
    kwargs: Mapping[str, Any] | None = None,
    opset_version: int | Literal["lowest"] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_shapes: Any = None,
    dynamic_axes: DynamicAxes | None = None,
    verify: bool = False,
    **options: Any,
) -> Report:
    """Writes `model` to the ONNX file `f`, or raises ExportError.

    `model` is a module with its example `args` and `kwargs`, an ExportedProgram, a ScriptModule or a saved one's path.
    The arguments that `torch.onnx.export` also has mean the same. `options` are the keys of a config file, such as
    `profile="openvino"` or `deny=["Einsum"]`. With `verify`, the result must match eager PyTorch in onnxruntime, on
    the example and at other sizes. `verify_rtol`, `verify_atol` and `verify_cosine` say how closely.
    `quantize` names a mode, such as "int4", and `calibration` is a path or an iterable of real inputs.
    """
    config = {"opset": opset_version, "output": f} | options
    if verify:
        config["verify"] = True
    if isinstance(model, str | os.PathLike):
        if dynamic_shapes is not None or dynamic_axes:
            raise failure("a saved program's dynamic dimensions cannot be changed; name them with shapes=")
        for key, names in (("rename_inputs", input_names), ("rename_outputs", output_names)):
            if names:
                config[key] = dict(enumerate(names))
        with tempfile.TemporaryDirectory(prefix="opweave-") as scratch, calibration_on_disk(config) as config:
            return run_export(Path(model), flags_of(config, Path(scratch)))
    if dynamic_shapes is not None and dynamic_axes:
        raise failure("give dynamic_shapes or dynamic_axes, not both")
    try:
        from ._capture import Request
        from ._conversion import convert
    except ImportError as error:
        raise failure(f"a live model needs PyTorch: {error}") from error
    arguments = args if isinstance(args, tuple) else (args,), dict(kwargs or {})
    request = Request(model, *arguments, input_names or (), output_names or (), dynamic_shapes, dynamic_axes)
    return convert(request, config)[0]
