"""A program that was captured on the meta device, with its weights from a safetensors file."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors.torch import save, save_file
from torch import nn

from helpers import EXAMPLE, run

X = torch.linspace(-1, 1, 6).view(2, 3)


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)).eval()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("meta") / "meta.pt2"
    torch.export.save(torch.export.export(network().to("meta"), (X.to("meta"),)), path)
    return path


def test_the_weights_are_bound(program, out, tmp_path):
    model = network()
    needed = {name: weight for name, weight in model.state_dict().items() if "tracked" not in name}
    save_file(needed, tmp_path / "w.safetensors")
    (tmp_path / "config.yaml").write_text("weights: w.safetensors")
    run("export", program, "-o", out, "--config", tmp_path / "config.yaml")
    got = onnxruntime.InferenceSession(out).run(None, {"input": X.numpy()})[0]
    np.testing.assert_allclose(got, model(X).detach(), atol=1e-6)
    weights = tmp_path / "w.safetensors"
    assert "the weights" in run("export", program, "-o", weights, "--weights", weights, status=None).stderr
    assert "no effect" in run("export", EXAMPLE, "-o", out, "--weights", weights).stderr


def test_a_model_without_weights_needs_none(program, out):
    assert "'0.weight' has no data" in run("export", program, "-o", out, status=1).stderr
    run("export", program, "-o", out, "--export-params=false")
    assert "2.bias" in [port.name for port in onnx.load(out).graph.input]


def with_entry(**changes):
    table = json.dumps({"0.bias": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]} | changes}).encode()
    return len(table).to_bytes(8, "little") + table + bytes(16)


DAMAGED = {
    "lacks the weight '0.weight'": with_entry(),
    "is f32[5], and the program needs f32[4]": save({"0.bias": torch.ones(5)}),
    "is i32[4], and the program needs f32[4]": save({"0.bias": torch.ones(4).int()}),
    "does not begin with": b"abc",
    "the header of a safetensors file": bytes([255] * 16),
    "malformed": with_entry(shape="four"),
    "outside the file": with_entry(data_offsets=[8, 24]),
    "do not fit": with_entry(shape=[2**62, 4]),
    "dtype 'F4'": with_entry(dtype="F4"),
}


@pytest.mark.parametrize("says", DAMAGED)
def test_a_file_that_does_not_fit(program, out, tmp_path, says):
    (tmp_path / "w.safetensors").write_bytes(DAMAGED[says])
    assert says in run("export", program, "-o", out, "--weights", tmp_path / "w.safetensors", status=1).stderr


@pytest.mark.parametrize(
    ("flag", "status", "says"),
    [
        ("--weights=w.bin", 1, "no plugin reads weights"),
        ("--rename-axis=output=n", 2, "OUTPUT:AXIS"),
        ("--rename-axis=outptu:0=n", 1, "did you mean 'output'"),
        ("--function=0=Linear", 2, "DOMAIN::NAME"),
        ("--function=none=my::Linear", 0, "no functions"),
    ],
)
def test_mistakes_in_the_options(program, out, flag, status, says):
    assert says in run("export", program, "-o", out, "--export-params=false", flag, status=status).stderr
