"""An installation beside other people's libraries. The yardstick's checks for hosts are in test_faults.py."""

import os
import subprocess
import sys

import pytest
import torch

import opweave
from helpers import EXAMPLE
from yardstick.calls import module

CTYPES_HOST = """
import ctypes, sys
for module in sys.argv[4].split():
    __import__(module)
class Request(ctypes.Structure):
    _fields_ = [("size", ctypes.c_uint32), ("input_path", ctypes.c_char_p), ("unused", ctypes.c_void_p * 3),
                ("output_path", ctypes.c_char_p)]
api = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
api.opw_exporter_create.restype = api.opw_export.restype = ctypes.c_void_p
request = Request(size=ctypes.sizeof(Request), input_path=sys.argv[2].encode(), output_path=sys.argv[3].encode())
result = api.opw_export(ctypes.c_void_p(api.opw_exporter_create(b"opset: 13")), ctypes.byref(request))
assert api.opw_result_ok(ctypes.c_void_p(result))
import onnx, onnxruntime
onnx.checker.check_model(sys.argv[3])
onnxruntime.InferenceSession(sys.argv[3])
"""


@pytest.mark.parametrize("first", ["numpy", "numpy onnx onnxruntime"])
def test_ctypes_before_and_after_another_protobuf(first, installation, out):
    subprocess.run(
        [sys.executable, "-c", CTYPES_HOST, installation / "lib/libopweave.so", EXAMPLE, out, first], check=True
    )
    assert out.exists()


def test_the_library_exports_only_c_functions(installation):
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", installation / "lib/libopweave.so"]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "opw_export" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("opw_")] == []


def test_an_export_loads_nothing_from_the_build_environment(installation, out):
    command = [installation / "bin/opweave", "export", EXAMPLE, "-o", out]
    said = subprocess.run(command, env={"LD_DEBUG": "files"}, capture_output=True, text=True, check=True).stderr
    loaded = [line.split("calling init: ")[1] for line in said.splitlines() if "calling init: " in line]
    assert any("protobuf" in path for path in loaded)
    assert [path for path in loaded if not path.startswith((str(installation), "/lib", "/usr/lib"))] == []


def test_verification_works_there(installation, out):
    command = [installation / "bin/opweave", "export", EXAMPLE, "-o", out, "--verify"]
    subprocess.run(command, env={"PATH": os.defpath}, check=True)
    assert out.exists()


def test_torchscript_names_its_package(installation, tmp_path, out):
    """scripts/check_packages installs that package."""
    torch.jit.trace(torch.nn.Linear(2, 3).eval(), torch.ones(4, 2)).save(tmp_path / "traced.pt")
    command = [installation / "bin/opweave", "export", tmp_path / "traced.pt", "-o", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "`pip install opweave-torchscript`" in done.stderr


def test_a_capture_passes_over_a_trace_that_cannot_be_read(installation, out, monkeypatch):
    """A trace would keep len(x) dynamic."""
    monkeypatch.setenv("OPWEAVE", str(installation / "bin/opweave"))
    model = module(lambda _, x: x.view(len(x), -1))
    report = opweave.export(model, torch.ones(4, 2, 3), out, input_names=["x"], dynamic_axes={"x": [0]})
    assert "cannot be dynamic" in report.text
