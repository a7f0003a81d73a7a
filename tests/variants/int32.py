"""The operators suite in int32, for which onnxruntime has other kernels than for int64."""

import torch

from yardstick.suites.operators import suite

CASES = suite({"i32": torch.int32}, 0.25)
