"""What the tests of --quantize share."""

import json

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn

from helpers import run

SESSION_OPTIONS = ("qdqisint8allowed", "disable_quant_qdq", "x64quantprecision", "enable_quant_qdq_cleanup")


class LanguageModel(nn.Module):
    """No width is a multiple of a block, and a row has an odd number of blocks."""

    def __init__(self, tied=True, vocabulary=301, width=72):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.up, self.down = nn.Linear(width, 150), nn.Linear(150, width, bias=False)
        self.head = nn.Linear(width, vocabulary, bias=False)
        if tied:
            self.head.weight = self.embed.weight

    def forward(self, ids):
        x = self.embed(ids)
        return self.head(x + 4 * self.down(torch.tanh(self.up(x))))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))
        self.depthwise = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False), nn.ReLU6())
        self.pointwise = nn.Conv2d(16, 16, 1, groups=2)
        self.last = nn.Conv2d(16, 24, 3, padding=1)
        self.fc = nn.Linear(24, 10)
        self.stem[1].running_mean.normal_(0, 0.2)

    def forward(self, x):
        x = self.stem(x)
        x = torch.relu(x + self.pointwise(self.depthwise(x)))
        return self.fc(nn.functional.adaptive_avg_pool2d(torch.relu(self.last(x)), 1).flatten(1))


def saved(module, path, *example, dynamic=(0,)):
    """These dimensions of each input are dynamic."""
    shapes = [dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC) for _ in example]
    torch.export.save(torch.export.export(module.eval(), example, dynamic_shapes=shapes), path)
    return path


def quantized(program, out, mode, *flags):
    """The checked model, and the report."""
    report = json.loads(run("export", program, "-o", out, "--json", "--quantize", mode, *flags).stdout)
    onnx.checker.check_model(out, full_check=True)
    return onnx.load(out), report


def metrics(report, name):
    return {each["subject"]: each["value"] for each in report["metrics"] if each["name"] == name}


def weights(model):
    return {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}


def session(path, option=None, optimized_to=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if option:
        options.add_session_config_entry(f"session.{option}", "1")
    if optimized_to:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(optimized_to)
    return onnxruntime.InferenceSession(path, options)


def fused_operators(path):
    session(path, optimized_to=path.with_suffix(".fused"))
    return [node.op_type for node in onnx.load(path.with_suffix(".fused")).graph.node]


def error_of(path, module, *inputs, option=None):
    """The root mean square of the model's error, over that of PyTorch's result."""
    loaded = session(path, option)
    got = loaded.run(None, {port.name: x.numpy() for port, x in zip(loaded.get_inputs(), inputs, strict=True)})[0]
    with torch.no_grad():
        want = module(*inputs).float().numpy()
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / (np.linalg.norm(want) or 1)
