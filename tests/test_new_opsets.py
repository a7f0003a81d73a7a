"""Opsets that the host has never heard of: 27 from its example, and an invented 28."""

import onnx
import pytest

from helpers import built, op_types, pack, run
from test_suites import MODELS
from yardstick.judge import judge

OPSET27 = ("--plugin-dir", pack("opset27"))
OPSET28 = (*OPSET27, "--plugin-dir", pack("opset28"))


@pytest.fixture(scope="module")
def rectify():
    """Tells onnx's checker of the invented operator."""
    parameter = onnx.defs.OpSchema.FormalParameter
    floats = [("T", ["tensor(float)"], "")]
    inputs, outputs = [parameter("X", "T")], [parameter("Y", "T")]
    onnx.defs.register_schema(
        onnx.defs.OpSchema("Rectify", "", 28, inputs=inputs, outputs=outputs, type_constraints=floats)
    )
    yield
    onnx.defs.deregister_schema("Rectify", 28, "")


@pytest.mark.parametrize("opset", [27, 28])
def test_models(opset, rectify, tmp_path, out):
    (config := tmp_path / "export.yaml").write_text(f"opset: {opset}")
    written = set()
    for program in built("models", MODELS).values():
        run("export", program, "-o", out, "--config", config, *OPSET28)
        model = onnx.load(out)
        assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", opset)]
        assert model.ir_version == {27: 13, 28: 14}[opset]
        model.ir_version = 13  # the highest that the checker knows
        onnx.checker.check_model(model)
        written.update(op_types(model))

        # But for one name the model is one of opset 26, which onnxruntime loads.
        for node in model.graph.node:
            node.op_type = "Relu" if node.op_type == "Rectify" else node.op_type
        model.opset_import[0].version = 26
        onnx.save(model, out)
        verdict = judge(out, program.with_suffix(".npz"), 26)
        assert verdict.kind == "pass", verdict.detail
    assert written & {"Relu", "Rectify"} == {{27: "Relu", 28: "Rectify"}[opset]}


def test_an_opset_needs_all_below_it(activations, out):
    said = run("export", activations["relu"], "-o", out, "--opset=28", "--plugin-dir", pack("opset28"), status=1).stderr
    assert "27" in said
    assert not out.exists()


def test_older_opsets_are_as_without_the_packs(tmp_path, out):
    program = built("models", ["resnet18"])["resnet18"]
    run("export", program, "-o", out, "--opset=26")
    run("export", program, "-o", tmp_path / out.name, "--opset=26", *OPSET28)
    assert out.read_bytes() == (tmp_path / out.name).read_bytes()
