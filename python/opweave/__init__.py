"""Exports PyTorch programs to ONNX, at any opset from 9 to 26."""

import importlib
from types import ModuleType

from ._export import export
from ._pretrained import export_pretrained
from ._report import Comparison, ExportError, ExportWarning, Location, Metric, Port, Problem, Report

__all__ = [
    "Comparison",
    "ExportError",
    "ExportWarning",
    "Location",
    "Metric",
    "Port",
    "Problem",
    "Report",
    "export",
    "export_pretrained",
]


def __getattr__(name: str) -> ModuleType:
    """`opweave.onnx` imports PyTorch, so it waits until it is used."""
    if name != "onnx":
        raise AttributeError(f"module 'opweave' has no attribute '{name}'")
    return importlib.import_module("opweave.onnx")
