"""Profiles, denials and `opweave inspect`."""

import json
import re
import runpy

import onnx
import pytest
import torch

from helpers import ROOT, built, check, op_types, run, sample, save
from yardstick.exporters import opweave_fixed
from yardstick.judge import judge
from yardstick.suites.programs import case

PROFILES = sorted(path.stem for path in (ROOT / "profiles").glob("*.yaml"))
MODELS = ("mobilenet_v3", "vit", "bert", "gpt2", "recommender")
DENIED = (
    "Abs Neg Not Or Reciprocal Range Einsum CumSum Trilu IsNaN GatherND HardSwish Gelu LayerNormalization"
).split()


def all_op_types(graph):
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {node.op_type for node in graph.node}.union(*map(all_op_types, inner))


def denying(ops):
    return [flag for op in ops for flag in ("--deny", op)]


def test_the_default_profile_is_that_of_the_installed_runtime():
    script = runpy.run_path(str(ROOT / "scripts/onnxruntime_profile.py"))
    assert script["generate"]() == script["PROFILE"].read_text()


@pytest.mark.parametrize("name", PROFILES)
def test_shipped_profiles_say_where_they_come_from_and_work(name, out):
    text = (ROOT / "profiles" / f"{name}.yaml").read_text()
    assert all(re.search(rf"^{key}: \S", text, re.MULTILINE) for key in ("source", "version", "tested"))
    run("export", sample("conv_bn"), "-o", out, "--profile", name, "--shape", "x=2,2,4,4")
    opset = onnx.load(out).opset_import[0].version
    assert judge(out, sample("conv_bn").with_suffix(".npz"), opset, fixed=True).kind == "pass"


def every_denied_operator(x, rows):
    functional = torch.nn.functional
    return (
        x.abs(), -x, ~(x > 0) | x.isnan(), x.reciprocal(), torch.arange(x.shape[0]), torch.einsum("ij,kj->ik", x, x),
        x.cumsum(0), x.tril(), x[rows, rows], x.index_put((rows,), x[:2] * 2), functional.hardswish(x),
        functional.gelu(x), functional.layer_norm(x, [4]),
    )  # fmt: skip


def test_denied_operators_are_expanded(tmp_path, out):
    torch.manual_seed(0)
    runs = [(torch.randn(n, 4), torch.tensor([2, 0])) for n in (3, 5)]
    program = save(case(every_denied_operator, *runs), tmp_path / "denied")
    denied = {*DENIED, "ScatterND"}
    assert len(denied & all_op_types(check(program, out, opset=20).graph)) >= 10
    assert not denied & all_op_types(check(program, out, *denying(denied), opset=20).graph)


@pytest.mark.parametrize("name", MODELS)
def test_models_do_without_the_denied_operators(name, out):
    model = check(built("models", MODELS)[name], out, *denying(DENIED), opset=19)
    assert not set(DENIED) & all_op_types(model.graph)


@pytest.mark.parametrize("name", MODELS)
def test_fixed_sizes_leave_no_shape_node(name, out):
    program = built("models", MODELS)[name]
    opweave_fixed(program, out, 18, None)
    assert not {"Shape", "Size"} & all_op_types(onnx.load(out).graph)
    assert judge(out, program.with_suffix(".npz"), 18, fixed=True).kind == "pass"


def test_a_profile_in_a_file(tmp_path, out):
    (tmp_path / "base.yaml").write_text("opsets: 9-20\nmax_ir: 6\n")
    (tmp_path / "board.yaml").write_text("extends: base.yaml\ndeny:\n  - Relu: it is broken\n")
    run("export", sample("conv_bn"), "-o", out, "--profile", tmp_path / "board.yaml")
    model = onnx.load(out)
    assert (model.opset_import[0].version, model.ir_version) == (11, 6)
    assert "Relu" not in op_types(model)


@pytest.mark.parametrize(
    ("profile", "flags", "status", "message"),
    [
        ("fixed_shapes: true", (), 1, "--shape x="),
        ("max_rank: 3", (), 1, "ranks up to 3"),
        ("allow: [Conv]", ("--shape", "x=1,2,4,4"), 1, "board has no Relu"),
        ("allow: [Conv, Relu, BatchNormalization]", (), 1, "this target cannot check that"),
        ("opsets: 10-11", ("--opset", 13), 2, "allows opsets 10 to 11"),
        ("{opsets: 18, max_ir: 7}", (), 2, "impossible"),
        ("opsets: 18", ("--deny", "Convv"), 2, "did you mean 'Conv'"),
    ],
)
def test_what_a_profile_rules_out(tmp_path, out, profile, flags, status, message):
    (tmp_path / "board.yaml").write_text(profile)
    done = run("export", sample("conv_bn"), "-o", out, "--profile", tmp_path / "board.yaml", *flags, status=status)
    assert message in done.stderr
    assert not out.exists()


def test_inspect_lists_the_interface_and_the_operators():
    found = json.loads(run("inspect", sample("conv_bn"), "--shape", "x=n,2,4,4", "--json").stdout)
    assert found["inputs"] == [{"name": "x", "dtype": "f32", "shape": ["n", "2", "4", "4"]}]
    assert found["outputs"][0]["shape"] == ["n", "3", "4", "4"]
    assert {op["op"]: op["count"] for op in found["operators"]}["aten::conv2d"] == 1
    assert (found["opsets"], found["blocked"]) == (list(range(9, 27)), [])


def test_inspect_says_what_blocks_an_opset_and_writes_nothing(tmp_path, out):
    program = save(case(lambda x: (x.bfloat16() * 2).float(), torch.ones(2)), tmp_path / "halves")
    before = set(tmp_path.rglob("*"))
    text = run("inspect", program, cwd=tmp_path).stdout
    assert "Converts at opsets 13-26." in text
    assert re.search(r"^9-12 +aten::\S+ +.*needs opset 13", text, re.MULTILINE)
    assert set(tmp_path.rglob("*")) == before
    run("export", program, "-o", out, "--opset", "lowest")
    assert onnx.load(out).opset_import[0].version == 13


def test_inspect_describes_a_model_that_converts_nowhere():
    text = run("inspect", sample("conv_bn"), "--profile", "horizon").stdout
    assert "Converts at no opset." in text
    assert re.search(r"^x +f32\[x_dim0, 2, 4, 4\]", text, re.MULTILINE)
    run("inspect", sample("conv_bn").with_suffix(".npz"), status=1)
