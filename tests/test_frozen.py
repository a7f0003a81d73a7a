"""What was built against a release, or stored with it, still works."""

import json
import re
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

from helpers import BUILD, EXAMPLE, ROOT, check, op_types, pack, run, sample

FROZEN = ROOT / "tests/frozen"
RELEASES = {"0.1": FROZEN, "0.2": FROZEN / "0.2"}


def declarations(header):
    """The members of each struct, in order, and all other declarations."""
    text = re.sub(r"/\*.*?\*/|^#.*?$", "", header.read_text(), flags=re.DOTALL | re.MULTILINE)
    text = " ".join(text.split())
    struct = r"typedef struct \w+ \{(.*?)\} (opw_\w+);"
    structs = {name: body for body, name in re.findall(struct, text)}
    return structs, {part.strip() for part in re.split(r"[;{}]|(?<=\d),", re.sub(struct, "", text))}


@pytest.mark.parametrize("name", ["abi.h", "host.h"])
@pytest.mark.parametrize("release", RELEASES)
def test_the_c_headers_only_grow(release, name):
    old_structs, old_rest = declarations(RELEASES[release] / "opweave" / name)
    new_structs, new_rest = declarations(ROOT / "include/opweave" / name)
    assert old_structs
    assert old_rest <= new_rest
    for struct, members in old_structs.items():
        may_grow = members.startswith(" uint32_t size;")
        assert new_structs[struct].startswith(members) if may_grow else new_structs[struct] == members


def test_the_pack(out):
    flags = "--plugin-dir", pack("frozen"), "--pack", "frozen", "--profile", "frozen"
    assert op_types(check(sample("conv_bn"), out, *flags, "--runtime-checks=false", opset=13)) == ["Conv", "Max"]


def test_the_host(out):
    done = subprocess.run([BUILD / "bin/frozen_host", out], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["ok"], report["opset"], report["outputs"][0]["shape"]) == (True, 11, ["rows", "3"])
    assert "scaled by the frozen pack" in report["problems"][0]["message"]
    assert op_types(onnx.load(out)) == ["Add", "Mul", "Max", "Sub"]
    (y,) = onnxruntime.InferenceSession(out).run(None, {"x": np.ones((2, 3), np.float32)})
    assert y.tolist() == [[-5, 0, -10]] * 2


def test_the_config_and_the_profile(tmp_path):
    for name in ("config.yaml", "profile.yaml"):
        shutil.copy(FROZEN / name, tmp_path)
    with np.load(EXAMPLE.with_suffix(".npz")) as data:
        np.savez(tmp_path / "data.npz", pixels=data["image"], scores=data["out0"], features=data["features"])
    run("export", EXAMPLE, "--config", tmp_path / "config.yaml")
    model = onnx.load(tmp_path / "model.onnx")
    assert (model.opset_import[0].version, model.ir_version) == (12, 7)
    assert [port.name for port in (*model.graph.input, *model.graph.output)] == ["pixels", "scores", "features"]
    assert "LeakyRelu" in op_types(model)
    assert (tmp_path / "report.sarif").exists()
    assert (tmp_path / "report.html").exists()


def test_the_host_of_0_2(out):
    done = subprocess.run([BUILD / "bin/frozen_0_2_host", out], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["ok"], report["opset"], report["conditions"]) == (True, 13, ["rows <= 4"])
    assert "rolled back" not in done.stdout
    assert {"Sin", "Relu"}.isdisjoint(op_types(onnx.load(out)))
    session = onnxruntime.InferenceSession(out)
    (y,) = session.run(None, {"x": np.ones((4, 3), np.float32)})
    assert y.tolist() == [[-2, 1, -3]] * 4
    with pytest.raises(Exception, match="rows"):
        session.run(None, {"x": np.ones((5, 3), np.float32)})


def test_the_pack_the_config_and_the_profile_of_0_2(tmp_path):
    for path in (RELEASES["0.2"] / "config.yaml", RELEASES["0.2"] / "profile.yaml", pack("frozen_0_2")):
        shutil.copy(path, tmp_path)
    safetensors.numpy.save_file({"unused": np.zeros(1)}, tmp_path / "weights.safetensors")
    with np.load(EXAMPLE.with_suffix(".npz")) as data:
        np.savez(tmp_path / "data.npz", image=data["image"], scores=data["out0"])
    said = run("export", EXAMPLE, "--config", tmp_path / "config.yaml").stderr
    assert "onnx 13 (" in said
    assert "batches: 1\n" in said and "convolutions: " in said
    model = onnx.load(tmp_path / "model.onnx")
    assert "Max" in op_types(model) and "Relu" not in op_types(model)
    assert [(function.domain, function.name) for function in model.functions] == [("my.domain", "Head")]
    assert model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "rows"
    assert (tmp_path / "report.sarif").exists()


def test_the_quantization_options_of_0_2(tmp_path):
    shutil.copy(RELEASES["0.2"] / "quantize.yaml", tmp_path)
    shutil.copy(EXAMPLE.with_suffix(".npz"), tmp_path / "data.npz")
    run("export", EXAMPLE, "--config", tmp_path / "quantize.yaml")
    assert "QuantizeLinear" in op_types(onnx.load(tmp_path / "quantized.onnx"))
