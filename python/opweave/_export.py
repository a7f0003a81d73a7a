"""opweave.export."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._command import run_export
from ._report import Report, failure

if TYPE_CHECKING:
    from ._capture import DynamicAxes

_PATH_FLAGS = {
    "output": "--output",
    "profile": "--profile",
    "plugin_dirs": "--plugin-dir",
    "reports": "--report",
    "verify_data": "--verify-data",
}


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
    """
    config = {"opset": opset_version, "output": f} | options
    for key, names in (("rename_inputs", input_names), ("rename_outputs", output_names)):
        if names:
            config[key] = dict(enumerate(names))
    if verify:
        config["verify"] = True
    with tempfile.TemporaryDirectory(prefix="opweave-") as scratch:
        folder = Path(scratch)
        if isinstance(model, str | os.PathLike):
            if dynamic_shapes is not None or dynamic_axes:
                raise failure("a saved program's dynamic dimensions cannot be changed; name them with shapes=")
            return run_export(Path(model), _flags(config, folder))
        try:
            from ._capture import capture

            captured = capture(model, args, kwargs, dynamic_shapes, dynamic_axes, input_names, folder)
        except Exception as error:
            raise failure(f"PyTorch could not capture the model: {error}") from error
        defaults: dict[str, Any] = {"shapes": captured.shapes, "dtypes": captured.dtypes}
        if captured.program is None:  # a ScriptModule, whose code is loaded already
            defaults |= {"trust_remote_code": True}
        return run_export(captured.path, _flags(defaults | config, folder), captured)


def _flags(config: dict[str, Any], folder: Path) -> list[str]:
    """Paths are flags, which reach the command in the file system's encoding. The rest is a config file, in UTF-8."""
    config = {key: value for key, value in config.items() if value is not None}
    try:
        flags = [
            f"{flag}={os.fsdecode(path)}"
            for key, flag in _PATH_FLAGS.items()
            for value in [config.pop(key, [])]
            for path in (value if isinstance(value, list | tuple) else [value])
        ]
        (folder / "options.yaml").write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    except (TypeError, UnicodeError) as error:
        raise failure(f"an option has a value of the wrong kind: {error}") from error
    return [*flags, f"--config={folder / 'options.yaml'}"]
