"""Rewrites, options and versions, with the pack tests/packs/npu.cpp."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from helpers import OPWEAVE, op_types, pack, run, save
from yardstick.suites.programs import case

FOUND = ("--plugin-dir", pack("npu"))
X = torch.linspace(-2, 2, 12).view(3, 4)


def exported(program, out, *flags):
    """With the profile, and verified through the expansions."""
    run("export", program, "-o", out, *FOUND, "--profile=npu", "--verify-data", program.with_suffix(".npz"), *flags)
    return onnx.load(out)


@pytest.fixture(scope="module")
def add_relu(tmp_path_factory):
    return save(case(lambda x: torch.relu(x + x.sin()).cos(), X), tmp_path_factory.mktemp("add_relu") / "m")


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    return save(case(nn.Linear(4, 5, bias=False), X[None]), tmp_path_factory.mktemp("linear") / "m")


def test_one_fusion_serves_saved_and_traced_programs(add_relu, tmp_path, out):
    assert op_types(exported(add_relu, out)) == ["Sin", "AddRelu", "Cos"]
    torch.jit.trace(lambda x: torch.relu(x + x.sin()).cos(), X).save(str(tmp_path / "traced.pt"))
    run("export", tmp_path / "traced.pt", "-o", out, *FOUND, "--profile=npu", "--shape=0=3,4", "--dtype=0=f32")
    assert op_types(onnx.load(out)) == ["Sin", "AddRelu", "Cos"]


def test_a_found_rewrite_stays_off(add_relu, out):
    run("export", add_relu, "-o", out, *FOUND)
    model = onnx.load(out)
    assert op_types(model) == ["Sin", "Add", "Relu", "Cos"]
    assert "opweave.packs" not in {entry.key for entry in model.metadata_props}


@pytest.mark.parametrize("other_use", [lambda y: y, torch.neg], ids=["output", "node"])
def test_a_value_with_another_use_is_not_fused_and_explain_says_so(other_use, tmp_path, out):
    program = save(case(lambda x: (torch.relu(y := x + x.sin()), other_use(y)), X), tmp_path / "m")
    assert {"Add", "Relu"} <= set(op_types(exported(program, out)))
    said = run("explain", "relu", program, *FOUND, "--profile=npu").stdout
    assert "another node reads the sum too" in said
    assert "npu.cpp:" in said


def test_a_rewrite_reaches_into_subgraphs(tmp_path, out):
    def branches(x):
        return torch.cond(x.sum() > -1, lambda x: torch.relu(x + x.sin()), lambda x: x.cos(), (x,))

    (choice,) = (
        node for node in exported(save(case(branches, X), tmp_path / "m"), out).graph.node if node.op_type == "If"
    )
    assert sorted(node.op_type for branch in choice.attribute for node in branch.g.node) == ["AddRelu", "Cos", "Sin"]


def test_a_rewrite_may_start_at_a_denied_operator(add_relu, out):
    assert op_types(exported(add_relu, out, "--deny=Relu", "--deny=Add")) == ["Sin", "AddRelu", "Cos"]


def test_a_denied_domain_turns_the_rewrite_down(add_relu, out):
    assert op_types(exported(add_relu, out, "--deny=com.npu::*")) == ["Sin", "Add", "Relu", "Cos"]


def test_an_operator_of_a_later_opset_is_rewritten_or_expanded(tmp_path, out):
    gelu = nn.functional.gelu
    model = exported(save(case(lambda x: (gelu(x), gelu(x[0])), X), tmp_path / "m"), out)
    assert [node.domain for node in model.graph.node if node.op_type == "Gelu"] == ["com.npu"]
    assert op_types(model).count("Erf") == 1
    onnx.checker.check_model(model)


@pytest.mark.parametrize(("fault", "complaint"), [("dtype", "it gave f64[3, 4]"), ("later", "does not come before")])
def test_a_faulty_rewrite_is_an_error(fault, complaint, add_relu, out):
    said = run("export", add_relu, "-o", out, *FOUND, "--pack=npu", f"--pack-option=npu.fault={fault}", status=1).stderr
    assert "faulty-pack" in said and "'npu'" in said and complaint in said


def test_arithmetic_on_a_large_weight_folds_in_little_memory(tmp_path, out):
    layer = nn.Linear(4096, 8192, bias=False)
    program = save(case(layer, torch.randn(1, 1, 4096)), tmp_path / "m")
    # A fresh process measures, since a child's peak starts at that of its parent.
    peak = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = ["python", "-c", peak, OPWEAVE, "export", program, "-o", out, *FOUND, "--pack=npu"]
    kibibytes = int(subprocess.run(command, capture_output=True, check=True).stdout)
    model = onnx.load(out)
    assert op_types(model) == ["Dense"]
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    weight = layer.weight.detach().numpy().T
    np.testing.assert_array_equal(constants[model.graph.node[0].input[1]], weight / np.abs(weight).max(0))
    assert kibibytes * 1024 < weight.nbytes * 0.75


def test_an_option_comes_from_the_flag_the_config_the_profile_or_the_pack(linear, tmp_path, out):
    def tile(*flags):
        run("export", linear, "-o", out, *FOUND, *flags)
        return onnx.load(out).graph.node[0].attribute[0].i

    (config := tmp_path / "export.yaml").write_text("profile: npu\npack_options: {npu: {tile: 64}}")
    assert tile("--pack=npu") == 8
    assert tile("--profile=npu") == 32
    assert tile("--config", config) == 64
    assert tile("--config", config, "--pack-option=npu.tile=128") == 128


@pytest.mark.parametrize(
    ("option", "complaint"), [("npu.tiles=4", "did you mean 'npu.tile'"), ("npu.tile=wide", "takes an integer")]
)
def test_a_bad_option_is_an_error(option, complaint, linear, out):
    assert complaint in run("export", linear, "-o", out, *FOUND, "--pack=npu", "--pack-option", option, status=2).stderr


def test_the_version_is_listed_and_written(linear, out):
    assert [p["version"] for p in json.loads(run("packs", "--json", *FOUND).stdout) if p["name"] == "npu"] == ["1.2.3"]
    assert {entry.key: entry.value for entry in exported(linear, out).metadata_props}["opweave.packs"] == "npu 1.2.3"


def test_a_disabled_pack_is_not_loaded(linear, out):
    environment = os.environ | {"LD_DEBUG": "files"}
    assert "npu.so" in run("export", linear, "-o", out, *FOUND, env=environment).stderr
    assert "npu.so" not in run("export", linear, "-o", out, *FOUND, "--disable=npu", env=environment).stderr


def test_a_tied_weight_is_folded_for_each_kernel(tmp_path, out):
    weight = torch.randn(64, 64)
    program = save(case(lambda x: (x @ weight).sin() + weight, torch.randn(64, 64)), tmp_path / "m")
    assert op_types(exported(program, out)) == ["Dense", "Sin", "Add"]
