"""What verification takes as inputs and outputs, and what it calls a difference."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import opweave
from helpers import EXAMPLE, run
from yardstick.case import Fn

WRONG_ABS = [{"op": "aten::abs", "node": "Sin", "inputs": ["self"]}]


def verified(model, inputs, out, **options):
    report = opweave.export(model if isinstance(model, nn.Module) else Fn(model), inputs, out, verify=True, **options)
    assert all(comparison.matches for comparison in report.comparisons), report
    return report


def fails(model, inputs, out, says="verification-failed", **options):
    with pytest.raises(opweave.ExportError, match=says):
        verified(model, inputs, out, **options)


def near_ties():
    """Pairs of rows whose sums differ only by rounding."""
    rows = torch.rand(32, 300, generator=torch.Generator().manual_seed(0))
    return torch.stack([rows, rows.flip(1)], 1)


@pytest.mark.parametrize(
    "decide",
    [
        lambda sums: (sums.argsort(1), sums.topk(1).indices, sums.min(1).indices),
        lambda sums: (sums[:, 0] - sums[:, 1] > 0, (sums[:, 0] >= sums[:, 1]).float()),
        lambda sums: torch.tensor([5.0, -7.0])[sums.argmax(1)],
        lambda sums: (sums - 150).relu().flatten().topk(50).indices,
        lambda sums: (sums / 10).long().flatten().topk(20).indices,
    ],
    ids=["order", "threshold", "gathered", "zeros", "integers"],
)
def test_ties_raise_no_alarm(decide, out):
    assert "ties or rounding decide" in str(verified(lambda x: decide(x.abs().sum(2)), near_ties(), out))


def test_a_wrong_index_is_no_tie(out):
    fails(lambda x: x.abs().argmax(1), torch.randn(16, 9), out, rules=WRONG_ABS)
    strictly = [{"op": "aten::ge.Tensor", "node": "Greater", "inputs": ["self", "other"]}]
    fails(lambda x: x.relu() >= x, torch.randn(9), out, rules=strictly)


def test_a_long_sum_raises_no_alarm(out):
    def sums(x):
        return x.abs().cumsum(0)[-1], x.abs().norm()

    assert "ties or rounding decide" in str(verified(sums, torch.full((1 << 18,), 0.1), out))
    fails(sums, torch.full((1 << 18,), 0.1), out, rules=WRONG_ABS)


@pytest.mark.parametrize("options", [{}, {"verify_cosine": 0.999}])
def test_a_mask_hides_no_wrong_value(options, out):
    mask = torch.where(torch.arange(8) > 1, -1e9, 0)
    fails(lambda x: (x.abs() + mask).log_softmax(1), torch.randn(5, 8), out, rules=WRONG_ABS, **options)


def test_tolerances_and_the_cosine(out):
    x = torch.linspace(0.01, 0.3, 20)  # where the sine is up to 1.5% off
    fails(torch.abs, x, out, rules=WRONG_ABS)
    verified(torch.abs, x, out, rules=WRONG_ABS, verify_rtol=0.02)
    verified(torch.abs, x, out, rules=WRONG_ABS, verify_atol=0.005)
    assert 0.9999 < verified(torch.abs, x, out, rules=WRONG_ABS, verify_cosine=0.9999).comparisons[0].cosine < 1
    fails(torch.abs, x, out, "cosine similarity .*, below 0.999999", rules=WRONG_ABS, verify_cosine=0.999999)
    fails(lambda x: x.sum(2), near_ties(), out, verify_rtol=0, verify_atol=0)


def test_every_kind_of_input_and_output(out):
    class Model(nn.Module):
        def forward(self, given, count, nothing, *, scale):
            spectrum, (half, keep) = given["spectrum"], given["rest"]
            return {"a": [spectrum * 2, None], "b": (half + half, ~keep), "n": count * spectrum.size(0), "s": scale}

    given = {
        "spectrum": torch.randn(3, dtype=torch.complex64),
        "rest": (torch.randn(2).bfloat16(), torch.rand(2) > 0.5),
    }
    dynamic = torch.export.Dim.DYNAMIC
    shapes = {"given": {"spectrum": {0: "n"}, "rest": (None, None)}, "count": dynamic, "nothing": None, "scale": None}
    report = verified(Model(), (given, 5, None), out, kwargs={"scale": 1.5}, dynamic_shapes=shapes)
    assert len(report.comparisons) == 2 * len(report.outputs) == 10


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total = self.total + x.abs()
        return x.neg()


def test_a_new_state_is_compared_and_the_module_keeps_its_old_one(out):
    model, x = Counting(), torch.randn(3)
    state = torch.get_rng_state()
    assert [comparison.name for comparison in verified(model, x, out).comparisons][1:] == ["new_total"]
    fails(model, x, out, "expected 'new_total'", rules=WRONG_ABS)
    assert model.total.tolist() == [0, 0, 0] and torch.equal(torch.get_rng_state(), state)


def test_cut_and_exposed_modules_are_compared(out):
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
    assert len(verified(model, torch.randn(2, 3), out, cut=["1"], expose=["0"]).comparisons) == 2


class Rows(nn.Module):
    def forward(self, x: Tensor, factor: float, flip: bool) -> tuple[list[Tensor], int]:
        rows = []
        for i in range(x.size(0)):
            rows.append(x[i].abs() * factor)
        return rows, -1 if flip else x.size(0)


def test_a_sequence_and_numbers_of_a_script_module(tmp_path, out):
    model, x = torch.jit.script(Rows()), torch.randn(3, 4)
    report = verified(model, (x, 2.0, False), out, dynamic_axes={"x": [0]}, input_names=["x"])
    assert report.outputs[0].dtype == "sequence of f32"
    fails(model, (x, 2.0, False), out, "item 0", dynamic_axes={"x": [0]}, input_names=["x"], rules=WRONG_ABS)

    model.save(tmp_path / "m.pt")
    flags = ("-o", out, "--shape", "x=n,4", "--dtype", "x=f32", "--verify-data", tmp_path / "data.npz")
    rows = list(x.abs().numpy() * 2)
    for arrays, status in [
        ({"out0": rows, "out1": 3}, 0),
        ({f"out0_{i}": row for i, row in enumerate(rows)}, 0),
        ({f"out{i}": value for i, value in enumerate([*rows, 3])}, 0),
        ({"out0": rows[:2]}, 1),
    ]:
        np.savez(tmp_path / "data.npz", in0=x, in1=2.0, in2=False, **arrays)
        said = run("export", tmp_path / "m.pt", *flags, status=status).stderr
        assert ("differs" if status else "matches") + "  output_0: sequence of 3 tensors" in said


def test_ties_in_the_users_data_and_labels_beside_it(tmp_path, out):
    model, x = Fn(lambda x: x.sum(2).argmax(1)), near_ties()
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "m.pt2")
    np.savez(tmp_path / "data.npz", run1_in0=x, run1_out0=model(x), labels=["cat", "dog"], more=np.array([{}]))
    said = run("export", tmp_path / "m.pt2", "-o", out, "--verify-data", tmp_path / "data.npz").stderr
    assert "ties or rounding decide" in said and "'labels' holds no numbers" in said


def test_a_fault_of_the_optimizer_is_told_as_such(out):
    """onnxruntime folds a Pad of zeros into a MaxPool, which pads with minus infinity."""
    body = "p = Constant <value_ints = [0, 0, 1, 0, 0, 1]> () q = Pad (self, p) y = MaxPool <kernel_shape = [3]> (q)"
    rules = [{"op": "aten::relu", "function": f'<opset_import: ["" : 18]> F (self) => (y) {{ {body} }}'}]
    fails(torch.relu, -torch.rand(1, 4, 1), out, "only with the runtime's optimizer on", rules=rules, profile="onnx")


RUNTIME = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void start(void) { fprintf(stderr, "<%s>", getenv("ORT_DISABLE_TELEMETRY")); }
"""


def test_telemetry_is_off_before_the_runtime_starts(tmp_path, out):
    library = tmp_path / "runtime.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=RUNTIME, text=True, check=True)
    variables = os.environ | {"OPWEAVE_ONNXRUNTIME": str(library), "ORT_DISABLE_TELEMETRY": "0"}
    assert "<1>" in run("export", EXAMPLE, "-o", out, "--verify", status=1, env=variables).stderr


def test_paths_and_names_in_a_locale_that_is_not_utf8(out):
    code = (
        "import opweave, os, sys; f = os.fsdecode(b'gr\\xf6\\xdfe')\n"
        "report = opweave.export(sys.argv[1], f=f + '.onnx', reports=[f + '.html'], output_names=['gr\\xf6\\xdfe'])\n"
        "assert report.outputs[0].name == 'gr\\xf6\\xdfe'"
    )
    for locale in ({"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"LC_ALL": "C.UTF-8"}):
        variables = os.environ | locale | {"PYTHONPATH": os.path.dirname(opweave.__path__[0])}
        subprocess.run([sys.executable, "-c", code, EXAMPLE], env=variables, cwd=out.parent, check=True)
        assert sorted(os.listdir(os.fsencode(out.parent))) == [b"gr\xf6\xdfe.html", b"gr\xf6\xdfe.onnx"]
