"""Runs the executable, as a child process: its protobuf and PyTorch's cannot share one."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ._report import ExportError, Report, failure, report_of


def executable() -> str:
    """The one in the package; in a checkout, the one that OPWEAVE names."""
    packaged = Path(__file__).parent / "_native/bin/opweave"
    return str(packaged) if packaged.exists() else os.environ.get("OPWEAVE", str(packaged))


def environment() -> dict[str, str]:
    """Verification uses this Python's onnxruntime, unless the user has chosen one."""
    package = importlib.util.find_spec("onnxruntime")
    libraries = (
        sorted(Path(package.origin).parent.glob("capi/libonnxruntime.so*")) if package and package.origin else []
    )
    return ({"OPWEAVE_ONNXRUNTIME": str(libraries[-1])} if libraries else {}) | dict(os.environ)


def run_export(model: Path, flags: Sequence[str]) -> Report:
    command = [executable(), "export", "--json", *flags, "--", str(model)]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", env=environment(), check=False)
    except OSError as error:
        raise failure(f"cannot run {command[0]}: {error}") from error
    try:
        report = report_of(json.loads(done.stdout), done.stderr)
    except (ValueError, KeyError):
        raise failure(done.stderr or f"opweave ended with status {done.returncode}") from None
    if done.returncode != 0:
        raise ExportError(report)
    return report
