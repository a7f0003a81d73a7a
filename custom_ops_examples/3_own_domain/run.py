"""Runs model.onnx with the example's kernel library, and compares it with PyTorch."""

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.register_custom_ops_library("build/libsignal_kernels.so")
session = onnxruntime.InferenceSession("model.onnx", options)
with np.load("data.npz") as data:
    (output,) = session.run(None, {"x": data["x"]})
    np.testing.assert_allclose(output, data["output"], atol=1e-6)
print("onnxruntime matches PyTorch")
