"""opweave.export."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._command import run_export
from ._report import ExportError, Report, failure

if TYPE_CHECKING:
    from ._capture import Captured, DynamicAxes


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
    the example and at another size; for a path, it only has to run.
    """
    config = {"opset": opset_version, "output": f} | options
    for key, names in (("rename_inputs", input_names), ("rename_outputs", output_names)):
        if names:
            config[key] = dict(enumerate(names))
    with tempfile.TemporaryDirectory(prefix="opweave-") as scratch:
        folder = Path(scratch)
        if isinstance(model, str | os.PathLike):
            if dynamic_shapes is not None or dynamic_axes:
                raise failure("a saved program's open sizes are settled; name them with shapes=")
            return _run(Path(model), config | ({"verify": True} if verify else {}), folder)
        try:
            from ._capture import capture

            captured = capture(model, args, kwargs, dynamic_shapes, dynamic_axes, input_names, folder)
        except Exception as error:
            raise failure(f"PyTorch could not capture the model: {error}") from error
        config = {"shapes": captured.shapes, "dtypes": captured.dtypes} | config
        if not verify:
            return _run(captured.path, config, folder)
        second_size = "shapes" not in options
        try:
            return _run_verified(captured, config, folder, layers=False, second_size=second_size)
        except ExportError as error:
            if not any(problem.name == "verification-failed" for problem in error.report.problems):
                raise
        return _run_verified(captured, config, folder, layers=True, second_size=second_size)


def _run_verified(captured: Captured, config: dict[str, Any], folder: Path, **what: bool) -> Report:
    from ._expected import save_expected

    try:
        save_expected(captured, folder / "expected.npz", **what)
    except Exception as error:
        raise failure(f"PyTorch could not compute the expected values: {error}") from error
    return _run(captured.path, config | {"verify_data": folder / "expected.npz"}, folder)


def _run(model: Path, config: dict[str, Any], folder: Path) -> Report:
    """The options go in a config file, where paths would count from the file's folder."""

    def absolute(value: Any) -> Any:
        return list(map(absolute, value)) if isinstance(value, list | tuple) else os.path.abspath(value)

    config = {key: value for key, value in config.items() if value is not None}
    paths = ["output", "plugin_dirs", "reports", "verify_data"]
    paths += ["profile"] if os.path.isfile(config.get("profile", "")) else []
    try:
        text = json.dumps(config | {key: absolute(config[key]) for key in paths if key in config}, ensure_ascii=False)
    except TypeError as error:
        raise failure(f"an option has a value of the wrong kind: {error}") from error
    (folder / "options.yaml").write_text(text, encoding="utf-8")
    return run_export(model, ["--config", str(folder / "options.yaml")])
