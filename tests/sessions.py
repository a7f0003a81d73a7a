"""Takes a function through opweave into onnxruntime."""

import os
import subprocess

import onnxruntime
import torch
from yardstick.case import Fn


def save(folder, function, *inputs):
    torch.export.save(torch.export.export(Fn(function), inputs), folder / "program.pt2")
    return folder / "program.pt2"


def run(program, opset, *inputs, flags=()):
    """The outputs, and what the export printed."""
    model = program.with_suffix(".onnx")
    command = [
        os.environ["OPWEAVE"],
        "export",
        program,
        "-o",
        model,
        "--opset",
        str(opset),
        *flags,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    session = onnxruntime.InferenceSession(model, options)
    feed = {
        formal.name: value.numpy()
        for formal, value in zip(session.get_inputs(), inputs, strict=True)
    }
    return [torch.from_numpy(output) for output in session.run(None, feed)], done.stderr
