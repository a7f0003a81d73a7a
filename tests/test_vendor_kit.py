"""The vendor's tutorial and the kit, built against an installation. scripts/check_packages tries their wheels."""

import os
import shutil
import subprocess
import sys

import onnx
import pytest

from helpers import ROOT, op_types, run
from test_first_export import blocks

TUTORIAL = "extending/vendor-package.md"


def build_and_test(project, installation):
    """Runs the project's own tests, and returns the folder that a wheel would install."""
    package = project / "acme_opweave"
    environment = os.environ | {
        "PATH": f"{installation / 'bin'}:{os.environ['PATH']}",
        "CMAKE_GENERATOR": "Ninja",
        "OPWEAVE_PLUGIN_PATH": str(package),
        "PYTHONPATH": str(ROOT / "python"),
    }
    for command in (
        ["cmake", "-S", ".", "-B", "build"],
        ["cmake", "--build", "build"],
        ["cmake", "--install", "build", "--prefix", "."],
        ["opweave", "packs", "--check", package / "acme.so"],
        [sys.executable, "-m", "pytest", "-q"],
    ):
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return package


def test_the_tutorial(installation, tmp_path, monkeypatch):
    run("new-pack", "acme", cwd=tmp_path)
    monkeypatch.chdir(project := tmp_path / "acme")
    subprocess.run(["bash", "-ec", *(block for block in blocks(TUTORIAL, "sh") if "allow:" in block)], check=True)
    source = project / "src/pack.cpp"
    source.write_text(source.read_text().removesuffix("}\n") + "".join(blocks(TUTORIAL, "cpp")) + "}\n")
    flags = "--plugin-dir", build_and_test(project, installation), "--profile=acme"

    exec(*blocks(TUTORIAL, "python"), {"__name__": "model"})
    explained = run("explain", "relu", "model.pt2", *flags).stdout
    assert "it does not follow an Add" in explained
    run("export", "model.pt2", *flags, "--verify")
    assert op_types(onnx.load("model.onnx")) == ["Gemm", "AddRelu", "Silu", "Relu"]


def test_the_kit(installation, tmp_path):
    kit = ROOT / "custom_ops_examples/5_vendor_kit"
    build_and_test(shutil.copytree(kit, tmp_path / "kit", ignore=shutil.ignore_patterns("build")), installation)


@pytest.mark.parametrize("name", ["Acme", "a-b", "../up", "1st", "microsoft"])
def test_new_pack_refuses_a_bad_name(name, tmp_path):
    assert f"'{name}'" in run("new-pack", name, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_new_pack_overwrites_nothing(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/README.md").write_text("mine")
    assert "exists already" in run("new-pack", "acme", cwd=tmp_path, status=2).stderr
    assert [path.read_text() for path in (tmp_path / "acme").iterdir()] == ["mine"]
