"""Packs from elsewhere: the tutorials' commands, other compilers, an older interface, and faults."""

import os
import shutil
import subprocess

import onnx
import pytest

import manual
from helpers import ROOT, check, op_types, pack, run, sample

EXAMPLES = ROOT / "custom_ops_examples"


@pytest.mark.parametrize(
    ("example", "operators", "says"),
    [
        ("1_new_rule", ["Add", "Add", "Div", "Div", "Erf", "Exp", "Gemm", *["Mul"] * 5, "Sigmoid"], "too coarsely"),
        ("2_redirect", ["Cast", "Concat", "Gemm", "Mul", "QuickGelu", "Sigmoid"], "quick_gelu"),
        ("3_own_domain", ["Gemm", "RunningMedian", "RunningMedian", "Sub"], "onnxruntime matches PyTorch"),
        ("4_application", [], "opsets 11 and 20 agree on 8 values"),
        ("6_new_opset", ["CausalConvWithState", "Tanh"], "opset 27 matches PyTorch"),
    ],
)
def test_tutorial(example, operators, says, installation, tmp_path):
    folder = shutil.copytree(EXAMPLES / example, tmp_path / example, ignore=shutil.ignore_patterns("build"))
    page = folder / "README.md"
    sources = "".join(path.read_text() for path in folder.glob("*.cpp"))
    for line in "".join(block.text for block in manual.blocks(page) if block.language == "cpp").splitlines():
        assert line in sources

    variables = {"PATH": f"{installation / 'bin'}:{os.environ['PATH']}", "CMAKE_GENERATOR": "Ninja"}
    [(_, said)] = manual.follow_each({page: folder}, variables)
    assert not isinstance(said, Exception), said
    assert says in said
    assert sorted(op for file in folder.glob("model.onnx") for op in op_types(onnx.load(file))) == operators


def test_a_pack_in_c_with_a_shorter_table(out):
    model = check(
        sample("conv_bn"), out, "--plugin-dir", pack("plain_c"), "--pack", "plain_c", "--runtime-checks=false"
    )
    assert op_types(model) == ["Conv", "Max"]


def test_a_pack_from_the_system_compiler(installation, out, tmp_path):
    compiler = shutil.which("g++", path=os.defpath) or shutil.which("clang++", path=os.defpath)
    if compiler is None:
        pytest.skip("the system has no C++ compiler of its own")
    source = tmp_path / "other.cpp"
    source.write_text(
        "#include <opweave/weave.hpp>\nusing namespace opweave;\n"
        'OPWEAVE_PACK(pack, "other") {\n'
        '  pack.rule("aten::relu", since(9), [](Context&, Value) -> Value { decline("falls through"); });\n'
        '  pack.rule("aten::relu", since(9), [](Context& cx, Value x) { return weave::clip(cx, x, 0, 1e30); });\n}\n'
    )
    command = [compiler, "-std=c++20", "-shared", "-fPIC", "-I", installation / "include", source]
    subprocess.run([*command, "-o", tmp_path / "other.so"], check=True, env={"PATH": os.defpath})
    flags = "--plugin-dir", tmp_path, "--pack", "other", "--runtime-checks=false"
    assert op_types(check(sample("conv_bn"), out, *flags)) == ["Conv", "Clip"]
    # The pack is the first to ask for libstdc++, and onnxruntime may need a newer one than the system's.
    command = [installation / "bin/opweave", "export", sample("conv_bn"), "-o", out, *flags, "--verify"]
    subprocess.run(command, check=True, env={"PATH": os.defpath})


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("throws", "out of order"),
        ("throws_a_number", "not a std::exception"),
        ("wrong_dtype", "it gave i64["),
        ("wrong_shape", "where PyTorch has f32["),
        ("no_tensor", "not a tensor"),
        ("wild_handle", "not a tensor"),
        ("unknown_operator", "Rellu"),
        ("unknown_attribute", "slope"),
        ("mixed_dtypes", "f64"),
        ("out_of_scope", "outside the subgraph"),
    ],
)
def test_a_faulty_pack_fails_the_export_by_name(fault, complaint, out):
    flags = "--plugin-dir", pack("faulty"), "--pack", "faulty"
    done = run("export", sample("conv_bn"), "-o", out, *flags, status=1, env=os.environ | {"OPWEAVE_TEST_FAULT": fault})
    assert "the rule for aten::relu in pack 'faulty' failed" in done.stderr
    assert complaint in done.stderr
    assert not out.exists()
