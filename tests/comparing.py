"""Takes a function through opweave, and holds the model against eager PyTorch."""

import numpy as np
import onnx
import onnxruntime
import torch

from helpers import run
from yardstick.case import Fn, fresh, tensors


class Exported:
    """`dynamic` lists the dynamic axes of each input."""

    def __init__(self, folder, function, *inputs, dynamic=(), flags=()):
        self.function, self.folder = function, folder
        dims = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic) or None
        if not isinstance(function, torch.nn.Module):
            function, dims = Fn(function), dims and (dims,)
        torch.export.save(torch.export.export(function, fresh(inputs), dynamic_shapes=dims), folder / "program.pt2")
        self.export(*flags)

    def export(self, *flags):
        self.path = self.folder / "model.onnx"
        self.said = run("export", self.folder / "program.pt2", "-o", self.path, *flags).stderr
        onnx.checker.check_model(self.path, full_check=True)
        self.model = onnx.load(self.path)
        self.ops = [node.op_type for node in self.model.graph.node]
        return self

    def session(self):
        """A default session. It leaves the graph that it runs in optimized.onnx."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.optimized_model_filepath = str(self.folder / "optimized.onnx")
        return onnxruntime.InferenceSession(self.path, options)

    def fused_ops(self):
        self.session()
        return [node.op_type for node in onnx.load(self.folder / "optimized.onnx").graph.node]

    def feeds(self, *inputs):
        """In the dtypes that the model asks for. States keep their defaults."""
        return {
            port.name: as_array(x).astype(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
            for port, x in zip(self.model.graph.input, inputs, strict=False)
        }

    def check(self, *inputs, rtol=1e-4, atol=1e-5, runtime=None):
        results = (runtime or self.session()).run(None, self.feeds(*inputs))
        with torch.no_grad():
            wanted = [as_array(y) for y in tensors(self.function(*fresh(inputs)))]
        for got, want in zip(results, wanted, strict=True):
            assert got.shape == want.shape
            assert runtime or got.dtype == want.dtype
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
            else:
                np.testing.assert_array_equal(got, want)


def as_array(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
