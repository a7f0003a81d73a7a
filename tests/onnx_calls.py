"""What the tests of opweave.onnx share."""

import contextlib
import importlib.util
import io
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch.utils import _pytree as pytree

import helpers  # noqa: F401  (it tells the package where the command is)
import opweave

needs_onnxscript = pytest.mark.skipif(importlib.util.find_spec("onnxscript") is None, reason="needs onnxscript")


def flat(tree):
    """As arrays. A quantized tensor is its integers, its scale and its zero point."""
    for leaf in pytree.tree_leaves(tree):
        if torch.is_tensor(leaf) and leaf.is_quantized:
            yield from (leaf.int_repr().numpy(), np.array(leaf.q_scale()), np.array(leaf.q_zero_point()))
        elif leaf is not None and not isinstance(leaf, str):
            yield leaf.detach().numpy() if torch.is_tensor(leaf) else np.array(leaf)


class Exported:
    """A model that was exported into memory, by default as a caller of the TorchScript exporter would."""

    def __init__(self, model, args, dynamic=False, **options):
        """With `dynamic`, every axis of every input is."""
        if dynamic:
            names = options["input_names"] = [f"in{i}" for i, _ in enumerate(flat(args))]
            options["dynamic_axes"] = {name: range(x.ndim) for name, x in zip(names, flat(args), strict=True)}
        self.model, file = model, io.BytesIO()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.program = opweave.onnx.export(model, args, file, **{"dynamo": False} | options)
        self.warnings = [str(each.message) for each in caught if each.category is opweave.ExportWarning]
        self.proto = onnx.load_from_string(file.getvalue())
        onnx.checker.check_model(self.proto, full_check=True)
        self.inputs = [port.name for port in self.proto.graph.input]
        self.ops = [node.op_type for node in self.proto.graph.node]

    def run(self, *inputs, **named):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        if "DequantizeLinear" in self.ops:  # the fused integer kernels saturate on processors without VNNI
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(self.proto.SerializeToString(), options)
        names = [port.name for port in session.get_inputs() if port.name not in named]
        return session.run(None, dict(zip(names, flat(inputs), strict=True)) | named)

    def matches(self, *args, feed=None):
        got = self.run(*(args if feed is None else feed))
        with torch.no_grad():
            wanted = list(flat(self.model(*pytree.tree_map_only(torch.Tensor, torch.clone, args))))
        for ours, theirs in zip(got, wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)

    def stops(self, *inputs):
        with contextlib.suppress(onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument):
            self.run(*inputs)
            raise AssertionError("the model gave results")
