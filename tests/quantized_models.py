"""Exports a model that is already quantized, and compares it with PyTorch in each kind of onnxruntime session."""

import onnx
import onnxruntime
import torch
from torch.utils import _pytree as pytree

import opweave
from helpers import op_types

INTEGERS = {onnx.TensorProto.INT8, onnx.TensorProto.UINT8}
SESSIONS = ("unoptimized", "default", "x64quantprecision")


class Layer(torch.nn.Module):
    """A module or a function, with one input."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)


def as_tuple(inputs):
    return inputs if isinstance(inputs, tuple) else (inputs,)


def export(model, example, other, out, how="live", **options):
    """The axes in which the `other` inputs differ from the example are dynamic. Returns the report."""
    example = as_tuple(example)
    pairs = zip(example, as_tuple(other), strict=True)
    axes = [[axis for axis in range(x.dim()) if x.shape[axis] != y.shape[axis]] for x, y in pairs]
    if how == "live":
        names = [f"x{i}" for i in range(len(example))]
        dynamic = dict(zip(names, axes, strict=True))
        return opweave.export(model, example, out, input_names=names, dynamic_axes=dynamic, **options)
    path = out.parent.parent / "saved"
    if how == "scripted":
        torch.jit.script(model).save(str(path))
        options["dtypes"] = {i: str(x.dtype).removeprefix("torch.") for i, x in enumerate(example)}
        options["shapes"] = {
            i: [f"n{i}_{axis}" if axis in axes[i] else size for axis, size in enumerate(x.shape)]
            for i, x in enumerate(example)
        }
    else:
        shapes = [dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes]
        program = torch.export.export(model, example, dynamic_shapes=shapes)
        path = path.with_suffix(".pt2")
        torch.export.save(program.run_decompositions({}) if how == "decomposed" else program, path)
    return opweave.export(path, f=out, **options)


def results(out, inputs, session):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if session == "unoptimized":
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if session == "x64quantprecision":
        options.add_session_config_entry("session.x64quantprecision", "1")
    loaded = onnxruntime.InferenceSession(out, options)
    feed = {formal.name: x.numpy() for formal, x in zip(loaded.get_inputs(), as_tuple(inputs), strict=True)}
    return [torch.from_numpy(result) for result in loaded.run(None, feed)]


def assert_matches(out, model, inputs, sessions=SESSIONS):
    with torch.no_grad():
        expected = pytree.tree_leaves(model(*as_tuple(inputs)))
    for session in sessions:
        torch.testing.assert_close(results(out, inputs, session), expected)


def assert_within_a_step(out, model, inputs, step):
    """For layers with a bias, which onnxruntime's fused kernels round to integers and PyTorch's do not."""
    assert_matches(out, model, inputs, ["unoptimized"])
    for session in SESSIONS[1:]:
        steps = (results(out, inputs, session)[0] - model(inputs)).abs() / step
        assert steps.max() < 1.5 and steps.mean() < 0.05


def weight_dtypes(out, at_least):
    """Of the initializers with that many elements."""
    return {each.data_type for each in onnx.load(out).graph.initializer if torch.Size(each.dims).numel() >= at_least}


def dequantized_weights(out):
    """How many initializers a DequantizeLinear with several scales reads."""
    graph = onnx.load(out).graph
    ranks = {each.name: len(each.dims) for each in graph.initializer}
    nodes = [node for node in graph.node if node.op_type == "DequantizeLinear"]
    return sum(node.input[0] in ranks and ranks.get(node.input[1], 0) > 0 for node in nodes)


def nodes_in(out):
    return op_types(onnx.load(out))
