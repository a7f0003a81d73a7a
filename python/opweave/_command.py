"""Runs the executable, as a child process: its protobuf and PyTorch's cannot share one."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._reference import VARIABLE, serve
from ._report import ExportError, Report, failure, report_of
from ._weights import served

if TYPE_CHECKING:
    from ._capture import Captured

_PATH_FLAGS = {
    "output": "--output",
    "profile": "--profile",
    "plugin_dirs": "--plugin-dir",
    "reports": "--report",
    "verify_data": "--verify-data",
    "verify_libraries": "--verify-library",
    "weights": "--weights",
    "calibration": "--calibration",
}


def executable() -> str:
    """The one in the package; in a checkout, the one that OPWEAVE names."""
    # An editable install has two folders: the sources, and what was built.
    places = [os.path.join(folder, "_native/bin/opweave") for folder in sys.modules["opweave"].__path__]
    return next(filter(os.path.exists, places), os.environ.get("OPWEAVE", places[0]))


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None and importlib.util.find_spec("numpy") is not None


def pack_folders() -> list[str]:
    """Those of the packages that installed distributions name under the entry-point group `opweave.packs`."""
    # Loading a pack runs its code, so a distribution that merely lies in the current folder does not count.
    here = Path.cwd().resolve()
    places = [place for place in sys.path if place and Path(place).resolve() != here]
    folders = []
    for distribution in importlib.metadata.distributions(path=places):
        for entry in distribution.entry_points.select(group="opweave.packs"):
            if (installed := Path(str(distribution.locate_file(entry.module.replace(".", "/"))))).is_dir():
                folders.append(str(installed))
                continue
            try:  # an editable install
                package = importlib.util.find_spec(entry.module)
            except Exception:  # a parent package may raise anything as it is imported
                package = None
            if package and package.submodule_search_locations:
                folders += package.submodule_search_locations
            else:
                warnings.warn(
                    f"{distribution.name} has its packs in '{entry.value}', which is no package", stacklevel=2
                )
    return sorted(set(folders))


def environment(reference: socket.socket | None = None) -> dict[str, str]:
    """Verification uses this Python's onnxruntime, unless the user has chosen one, and asks `reference` for PyTorch."""
    package = importlib.util.find_spec("onnxruntime")
    libraries = (
        sorted(Path(package.origin).parent.glob("capi/libonnxruntime.so*")) if package and package.origin else []
    )
    ours = {"ORT_DISABLE_TELEMETRY": "1", VARIABLE: str(reference.fileno()) if reference else ""}
    if folders := pack_folders():
        ours["OPWEAVE_PLUGIN_PATH"] = ":".join(filter(None, [os.environ.get("OPWEAVE_PLUGIN_PATH"), *folders]))
    return ({"OPWEAVE_ONNXRUNTIME": str(libraries[-1])} if libraries else {}) | dict(os.environ) | ours


def flags_of(config: dict[str, Any], folder: Path) -> list[str]:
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


def _run(command: list[str], captured: Captured | None, weights: Mapping[str, Any]) -> tuple[int, str, str]:
    """The status and both outputs, which are UTF-8 in any locale. Meanwhile this thread answers for PyTorch."""
    ours, theirs = socket.socketpair()
    with contextlib.ExitStack() as stack, ours, theirs:
        printed, said = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        inherited = [theirs.fileno()]
        if weights:
            inherited.append(stack.enter_context(served(weights)).fileno())
            command = [*command[:2], f"--weights=socket:{inherited[-1]}", *command[2:]]
        variables = environment(theirs if captured or has_torch() else None)
        with subprocess.Popen(command, stdout=printed, stderr=said, env=variables, pass_fds=inherited) as child:
            theirs.close()
            try:
                serve(ours, captured)
            except BaseException:
                child.terminate()  # it removes its temporary files
                child.wait()
                raise
            finally:
                ours.close()
        printed.seek(0)
        said.seek(0)
        return child.returncode, printed.read().decode(errors="replace"), said.read().decode(errors="replace")


def run_export(
    model: Path, flags: Sequence[str], captured: Captured | None = None, weights: Mapping[str, Any] | None = None
) -> Report:
    command = [executable(), "export", "--json", *flags, "--", str(model)]
    try:
        status, printed, said = _run(command, captured, captured.weights if captured else weights or {})
    except (OSError, ValueError) as error:
        raise failure(f"cannot run {command[0]}: {error}") from error
    try:
        report = report_of(json.loads(printed), said)
    except (ValueError, KeyError):
        raise failure(said or f"opweave ended with status {status}") from None
    if status != 0:
        raise ExportError(report)
    return report
