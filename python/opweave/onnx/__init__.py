"""torch.onnx.export, with opweave behind it."""

from .. import _supported  # noqa: F401
from ._export import export
from ._program import ONNXProgram

__all__ = ["ONNXProgram", "export"]
