"""The state in which torch.onnx.export runs a model."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from .._capture.symbolic import exporter_module


@contextlib.contextmanager
def in_mode(model: Any, training: bool | None) -> Iterator[None]:
    """Each submodule gets its own mode back. With None nothing changes."""
    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    modes = [getattr(module, "training", training) for module in modules]  # a frozen ScriptModule has none
    if training is None or all(mode == training for mode in modes):
        yield
        return
    try:
        with contextlib.suppress(NotImplementedError):  # the module of an ExportedProgram has no modes
            model.train(training)
        yield
    finally:
        with contextlib.suppress(NotImplementedError):
            model.train(modes[0])  # which may undo more, such as merged adapters
        for module, mode in zip(modules, modes, strict=True):
            module.training = mode


@contextlib.contextmanager
def in_onnx_export() -> Iterator[None]:
    """Makes torch.onnx.is_in_onnx_export() true, under whatever name it was imported."""
    torch.onnx.is_in_onnx_export()  # which imports the flags
    flags = sys.modules.get("torch.onnx._internal.exporter._flags")
    holder, name = (flags, "_is_onnx_exporting") if flags else (exporter_module("_globals").GLOBALS, "_in_onnx_export")
    with mock.patch.object(holder, name, True):
        yield
