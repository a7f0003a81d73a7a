"""Exports PyTorch programs to ONNX, at any opset from 9 to 26."""

from ._export import export
from ._report import Comparison, ExportError, Location, Port, Problem, Report

__all__ = ["Comparison", "ExportError", "Location", "Port", "Problem", "Report", "export"]
