"""The Python package."""

import subprocess
import sys

import onnx
import pytest
import torch
from torch import nn
from torch.export import Dim

import opweave
from helpers import EXAMPLE, ROOT, pack


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.act, self.last = nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2)

    def forward(self, x, *, bias=None):
        y = self.last(self.act(self.first(x)))
        return y if bias is None else {"sum": y + bias, "plain": y}


def shapes(ports):
    return {port.name: port.shape for port in ports}


def test_a_module_with_the_arguments_of_torch_onnx_export(out):
    report = opweave.export(
        Net().eval(), (torch.randn(2, 5, 3),), out, opset_version=11, input_names=["in"], output_names=["scores"],
        dynamic_axes={"in": {0: "batch", 1: "time"}, "scores": {0: "batch"}}, verify=True,
    )  # fmt: skip
    assert onnx.load(out).opset_import[0].version == report.opset == 11
    assert shapes(report.inputs + report.outputs) == {"in": ["batch", "time", "3"], "scores": ["batch", "time", "2"]}
    assert [comparison.matches for comparison in report.comparisons] == [True, True]


def test_the_names_of_dims_survive(out):
    rows = Dim("rows")
    report = opweave.export(
        Net().eval(), torch.randn(4, 3), out, kwargs={"bias": torch.randn(4, 1)},
        dynamic_shapes={"x": {0: rows}, "bias": (rows, None)}, verify=True,
    )  # fmt: skip
    assert shapes(report.inputs) == {"x": ["rows", "3"], "bias": ["rows", "1"]}
    assert shapes(report.outputs) == {"sum": ["rows", "2"], "plain": ["rows", "2"]}


@pytest.mark.parametrize("traced", [True, False], ids=["traced", "scripted"])
def test_a_script_module(out, traced):
    module, x = nn.Sequential(nn.Linear(3, 2), nn.ReLU()).eval(), torch.randn(4, 3)
    report = opweave.export(
        torch.jit.trace(module, x) if traced else torch.jit.script(module), x, out,
        input_names=["in"], dynamic_axes={"in": {0: "batch"}}, verify=True,
    )  # fmt: skip
    assert shapes(report.inputs) == {"in": ["batch", "3"]}
    assert [comparison.matches for comparison in report.comparisons] == [True, True]


def test_an_exported_program_with_options(out):
    program = torch.export.export(Net().eval(), (torch.randn(2, 3),))
    report = opweave.export(program, f=out, opset_version="lowest", metadata={"owner": "me"}, verify=True)
    assert report.opset == 9
    assert {entry.key: entry.value for entry in onnx.load(out).metadata_props} == {"owner": "me"}


def test_verification_leaves_the_model_as_it_was(out):
    model = nn.BatchNorm1d(3)
    opweave.export(model, torch.randn(4, 3), out, verify=True)
    assert model.running_mean.tolist() == [0, 0, 0]


def test_verification_names_the_first_layer_that_diverges(out):
    torch.manual_seed(0)
    with pytest.raises(opweave.ExportError) as raised:
        opweave.export(
            Net(), torch.randn(8, 3), out, verify=True, plugin_dirs=[pack("wrong_relu")], packs=["wrong_relu"]
        )
    assert "act" in [problem.location.module_path for problem in raised.value.report.problems]
    assert not out.exists()


@pytest.mark.parametrize(
    ("model", "options", "says"),
    [
        (EXAMPLE, {"opset_version": 8}, "9 to 26"),
        (EXAMPLE, {"denny": ["Abs"]}, "did you mean 'deny'"),
        ("missing.pt2", {}, "missing.pt2"),
        (nn.Linear(2, 2), {}, "could not capture"),
    ],
)
def test_every_failure_is_an_export_error(model, options, says, out):
    with pytest.raises(opweave.ExportError, match=says):
        opweave.export(model, (), out, **options)


def test_a_saved_program_needs_no_torch(out):
    code = f"import sys, opweave; opweave.export({str(EXAMPLE)!r}, f={str(out)!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "python", check=True)
    assert out.exists()


@pytest.mark.parametrize("call", ["opweave.export(torch.nn.ReLU(), torch.ones(1))", "opweave.onnx.export"])
def test_an_old_pytorch_is_named(call, tmp_path):
    (tmp_path / "torch.py").write_text(
        "from unittest.mock import Mock\n__version__, nn, ones = '2.7.1+cpu', Mock(), Mock()\n"
    )
    command = [sys.executable, "-c", f"import opweave, torch; {call}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "PyTorch 2.7.1+cpu is installed, and opweave needs 2.8 or later" in done.stderr.splitlines()[-1]
