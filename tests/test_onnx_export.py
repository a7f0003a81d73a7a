"""The arguments of opweave.onnx.export, and what it leaves behind."""

import importlib.util
import inspect
import io
import os
import signal
import sys
import threading
import time

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn, randn
from torch.export import Dim
from torch.onnx import TrainingMode

import opweave
from helpers import JOBS, pack
from onnx_calls import Exported, needs_onnxscript
from opweave import _conversion
from yardstick import isolate
from yardstick.calls import attempt, module, sizes
from yardstick.suites import calls

X = randn(2, 3)


def test_the_calls_of_the_yardstick():
    names = [name for name in vars(calls) if name.startswith("call_")]
    if importlib.util.find_spec("onnxscript") is None:
        names.remove("call_translation_table")
    Exported(nn.Linear(3, 2), X)  # imports what each fork would
    verdicts = dict(isolate.each(lambda name: attempt(getattr(calls, name), "opweave"), names, JOBS))
    assert {name: found for name, found in verdicts.items() if getattr(found, "kind", "") != "pass"} == {}


def test_the_signature_is_pytorchs():
    def parameters(function):
        return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]

    assert parameters(opweave.onnx.export)[:-1] == parameters(torch.onnx.export)


def test_a_run_may_replace_the_weights():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).eval()
    exported = Exported(model, randn(2, 3, 3), keep_initializers_as_inputs=True)
    exported.matches(x := randn(2, 3, 3))
    for weight in (model[0].weight, model[1].running_mean):
        weight.data.normal_()
    given = {name: model.state_dict()[name].numpy() for name in ("0.weight", "1.running_mean")}
    np.testing.assert_allclose(exported.run(x, **given)[0], model(x).detach(), atol=1e-5)


@pytest.mark.parametrize("make", [lambda model: model, torch.jit.script], ids=["eager", "scripted"])
def test_without_the_weights(make):
    model = nn.Linear(3, 2).eval()
    exported = Exported(make(model), X, export_params=False)
    assert not exported.proto.graph.initializer and set(exported.inputs[1:]) == {"weight", "bias"}
    given = {name: weight.numpy() for name, weight in model.state_dict().items()}
    np.testing.assert_allclose(exported.run(X, **given)[0], model(X).detach(), atol=1e-6)


def test_a_literal_is_no_weight():
    exported = Exported(module(lambda _, x: x * torch.tensor([1.0, 2, 3])), X, export_params=False)
    exported.matches(X)


def test_further_input_names_go_to_the_weights():
    exported = Exported(nn.Linear(3, 2), X, input_names=["x", "w", "b"], keep_initializers_as_inputs=True)
    assert exported.inputs == ["x", "w", "b"]


def test_without_constant_folding():
    model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2)).eval()
    assert Exported(model, X[None]).ops == ["Conv"]
    exported = Exported(model, X[None], do_constant_folding=False)
    assert exported.ops == ["Conv", "BatchNormalization"]
    exported.matches(X[None])


def test_modules_as_functions():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(3, 3), nn.Tanh()) for _ in range(2)), nn.Softmax(1)).eval()
    some = Exported(model, X, dynamic=False, export_modules_as_functions={nn.Linear})
    assert some.ops == ["Linear", "Tanh", "Linear", "Tanh", "Softmax"] and len(some.proto.functions) == 1
    every = Exported(model, X, export_modules_as_functions=True)
    assert [node.domain for node in every.proto.graph.node] == ["torch.nn.modules.container"]
    for exported in (some, every):
        exported.matches(randn(2, 3))


def test_training_mode_is_kept_on_request_and_modes_are_restored():
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout())
    model[0].eval()
    assert "Dropout" in Exported(model, X, training=TrainingMode.TRAINING).ops
    assert "Dropout" not in Exported(model, X).ops
    assert [each.training for each in model.modules()] == [True, False, True]
    assert model[0].num_batches_tracked == 0


def test_writes_give_no_further_outputs():
    def forward(self, x):
        self.count += 1
        return x.mul_(self.count) + 1

    model = module(forward)
    model.register_buffer("count", torch.ones(1))
    exported = Exported(model, X.clone())
    assert len(exported.inputs) == 1 and model.count == 1
    assert len(exported.warnings) == 1 and "'count'" in exported.warnings[0]
    exported.matches(X)


def test_names_of_axes():
    axes = {"a": {0: "0"}, "b": {0: "0"}, "y": {0: "0", -1: "columns", 5: "none"}, "typo": [0]}
    names = {"input_names": ["a", "b"], "output_names": ["y"]}
    exported = Exported(module(lambda _, a, b: a + b), (X[:1], X[1:]), dynamic_axes=axes, **names)
    assert sizes(exported.proto.graph.output[0]) == ["dim_0", "columns"]
    assert [word in " ".join(exported.warnings) for word in ("'typo'", "no axis 5")] == [True, True]
    assert len(exported.warnings) == 2
    exported.matches(randn(4, 3), randn(4, 3))


def test_axes_of_outputs_alone():
    exported = Exported(module(lambda _, x: x.nonzero()), X, output_names=["y"], dynamic_axes={"y": {0: "n"}})
    assert sizes(exported.proto.graph.output[0]) == ["n", 2]


def test_dynamic_shapes_beat_dynamic_axes():
    both = {"dynamic_shapes": ({0: "new"},), "dynamic_axes": {"x": {0: "old"}}}
    assert sizes(Exported(nn.Linear(3, 2), X, input_names=["x"], dynamo=True, **both).proto.graph.input[0])[0] == "new"


def test_the_sizes_of_an_exported_program_get_names():
    program = torch.export.export(nn.Linear(3, 2), (X,), dynamic_shapes=({0: Dim.DYNAMIC},))
    assert sizes(Exported(program, (), dynamic_shapes=({0: Dim("b")},)).proto.graph.input[0]) == ["b", 3]


def test_a_module_that_brings_its_example():
    class Exportable(torch.onnx.ExportableModule):
        def forward(self, x):
            return x + 1

        def example_arguments(self):
            return (X,), None

        def input_names(self):
            return ("given",)

    assert Exported(Exportable(), ()).inputs == ["given"]


def test_the_debugging_arguments(out, tmp_path):
    files = {"report": True, "profile": True, "dump_exported_program": True, "artifacts_dir": tmp_path / "a"}
    model = nn.Linear(3, 2)
    opweave.onnx.export(model, (X,), out, verify=True, **files)
    assert sorted(os.listdir(tmp_path / "a")) == ["model.prof", "model.pt2", "model.report.html"]
    assert torch.equal(torch.export.load(tmp_path / "a/model.pt2").module()(X), model(X))


@pytest.mark.parametrize(("options", "files"), [({}, 2), ({"external_data": False}, 1), ({"dynamo": False}, 1)])
def test_external_data(out, options, files):
    opweave.onnx.export(nn.Linear(300, 4), randn(1, 300), out, **options)
    assert len(os.listdir(out.parent)) == files


@needs_onnxscript
def test_the_program_can_be_called():
    program = opweave.onnx.export(model := nn.Linear(3, 2), (X,))
    torch.testing.assert_close(program(X)[0], model(X))
    assert len(program.model.graph) == 1 and program.exported_program.graph


def test_our_own_options(out):
    exported = Exported(nn.GELU(), X, deny=["Gelu"], metadata={"a": "b"})
    assert "Erf" in exported.ops and exported.proto.metadata_props[0].value == "b"
    with pytest.raises(opweave.ExportError, match="opset9.none"):
        opweave.onnx.export(nn.ReLU(), X, out, pack_options={"opset9.none": 1})
    with pytest.warns(opweave.ExportWarning, match="--verify-library has no effect"):
        opweave.onnx.export(nn.ReLU(), X, out, verify_libraries=[pack("wrong_relu")])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_ATEN}, "ONNX_ATEN"),
        ({"training": True}, "TrainingMode"),
        ({"opset_version": 8}, "9 to 26"),
        ({"custom_translation_table": {torch.relu: torch.relu}}, "torch.ops"),
        ({"export_params": False, "verify": True}, "cannot be verified"),
        ({"enable_onnx_checker": True}, "unknown key"),
    ],
)
def test_what_cannot_be_honoured_raises(options, says):
    with pytest.raises(RuntimeError, match=says):
        opweave.onnx.export(nn.ReLU(), X, io.BytesIO(), **options)


def test_weights_pass_no_temporary_file(out, monkeypatch):
    sizes_seen, run = [], _conversion.run_export

    def watched(path, *rest):
        sizes_seen.extend(file.stat().st_size for file in path.parent.rglob("*"))
        return run(path, *rest)

    monkeypatch.setattr(_conversion, "run_export", watched)
    whole = randn(600, 1000)
    model = module(lambda self, x: x @ self.a + self.b, a=nn.Parameter(whole[100:].T), b=whole[0, ::2])
    opweave.onnx.export(model, x := randn(1, 1000), out)
    assert 0 < sum(sizes_seen) < whole.nbytes / 20
    got = onnxruntime.InferenceSession(out).run(None, {"x": x.numpy()})[0]
    np.testing.assert_allclose(got, model(x).detach(), atol=1e-3)


def test_ctrl_c_ends_the_child(out, tmp_path, monkeypatch):
    started = tmp_path / "pid"
    command = tmp_path / "slow"
    script = f"open({str(started)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    command.write_text(f"#!{sys.executable}\nimport os, time; {script}\n")
    command.chmod(0o755)
    monkeypatch.setenv("OPWEAVE", str(command))

    def interrupt():
        while not (started.exists() and started.read_text()):
            time.sleep(0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        opweave.onnx.export(nn.Linear(3, 2), X, out)
    assert not os.path.exists(f"/proc/{started.read_text()}") and not out.exists()
