"""Follows the first tutorial, and the examples in the pages beside it."""

import os
import re
import subprocess

import onnx

from helpers import EXAMPLE, OPWEAVE, ROOT, run


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial_and_the_hooks_for_inner_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{OPWEAVE.parent}:{os.environ['PATH']}")
    variables = {}
    exec(*blocks("guide/getting-started.md", "python"), variables)
    (tmp_path / "export.yaml").write_text(*blocks("guide/getting-started.md", "yaml"))
    subprocess.run(["bash", "-ec", "".join(blocks("guide/getting-started.md", "sh"))], check=True)
    assert onnx.load("model-11.onnx").opset_import[0].version == 11
    assert [size.dim_value for size in onnx.load("fixed.onnx").graph.output[0].type.tensor_type.shape.dim] == [1, 3]

    exec(*blocks("reference/verification.md", "python"), variables)
    assert run("export", "model.pt2", "--verify-data", "data.npz").stderr.count("matches") == 4


def test_the_example_config(tmp_path, out):
    (tmp_path / "export.yaml").write_text(*blocks("reference/config.md", "yaml"))
    run("export", EXAMPLE, "-o", out, "--config", tmp_path / "export.yaml")
    assert onnx.load(out).graph.output[0].name == "scores" and (tmp_path / "export.sarif").exists()


def test_the_printed_graphs_of_one_linear_layer(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{OPWEAVE.parent}:{os.environ['PATH']}")
    (tmp_path / "model.py").write_text(*blocks("internals/one-linear-layer.md", "python"))
    commands = ["bash", "-ec", *blocks("internals/one-linear-layer.md", "sh")]
    printed = subprocess.run(commands, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    graphs = blocks("internals/one-linear-layer.md", "text")
    assert graphs
    assert [graph for graph in graphs if graph not in printed] == []
