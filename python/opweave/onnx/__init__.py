"""torch.onnx.export, with opweave behind it."""

from ._export import export
from ._program import ONNXProgram

__all__ = ["ONNXProgram", "export"]
