"""Takes a function through opweave into onnxruntime, for tests that judge the results in their own way."""

import onnxruntime
import torch

from helpers import run
from yardstick.case import Fn


def save_function(folder, function, *inputs):
    torch.export.save(torch.export.export(Fn(function), inputs), folder / "program.pt2")
    return folder / "program.pt2"


def export_and_run(program, opset, *inputs, flags=()):
    """The outputs, and what the export printed."""
    model = program.with_suffix(".onnx")
    done = run("export", program, "-o", model, "--opset", opset, *flags)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    feed = {formal.name: value.numpy() for formal, value in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(output) for output in session.run(None, feed)], done.stderr
