"""Runs model.onnx in onnx's reference evaluator, since onnxruntime 1.26 does not load opset 27."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

onnx.checker.check_model("model.onnx", full_check=True)
evaluator = ReferenceEvaluator("model.onnx")
data = np.load("data.npz")
(y,) = evaluator.run(None, {evaluator.input_names[0]: data["x"]})
np.testing.assert_allclose(y, data["y"], atol=1e-6)
print(f"opset {evaluator.opsets['']} matches PyTorch")
