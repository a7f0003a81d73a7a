"""--verify at other sizes, with PyTorch at hand and without."""

import dataclasses
import json
import subprocess
import sys
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.export import Dim

import opweave
from helpers import EXAMPLE, run, sample
from yardstick.case import Fn

AUTO = {0: Dim.AUTO}
WRONG_RELU = [{"op": "aten::relu", "node": "Abs", "inputs": ["self"]}]


def relu_as(body):
    return [{"op": "aten::relu", "function": f'<opset_import: ["" : 18]> F (self) => (y) {{ {body} }}'}]


def wrong_at(size):
    """A relu that adds 1 where the first dimension has that size."""
    return relu_as(
        f"n = Shape <end = 1> (self) bad = Constant <value_ints = [{size}]> () is = Equal (n, bad) "
        "one = Cast <to = 1> (is) r = Relu (self) y = Add (r, one)"
    )


def saved(path, function, *inputs, dims=None):
    torch.export.save(torch.export.export(Fn(function), inputs, dynamic_shapes=dims and (dims,)), path)
    return path


def failure(*arguments, **options):
    with pytest.raises(opweave.ExportError) as raised:
        opweave.export(*arguments, verify=True, **options)
    (problem,) = (problem for problem in raised.value.report.problems if problem.severity == "error")
    assert problem.name == "verification-failed", problem
    return problem.message


@pytest.mark.parametrize(
    ("function", "dim", "size"),
    [
        (torch.relu, Dim.AUTO, 1),
        (torch.relu, Dim.AUTO, 2),
        (lambda x: x.relu()[:40], Dim.AUTO, 40),
        (lambda x: x.relu()[:40], Dim.AUTO, 41),
        (lambda x: x.relu()[::2][-20:], Dim.AUTO, 41),
        (torch.relu, Dim("n", max=77), 77),
        (lambda x: x.relu() if x.size(0) // 3 < 11 else x, Dim.AUTO, 32),
    ],
)
def test_a_fault_at_one_size_is_found(function, dim, size, out):
    message = failure(Fn(function), torch.randn(6, 3), out, dynamic_shapes=(({0: dim},),), rules=wrong_at(size))
    assert f"={size}: the model does not give the expected" in message and "optimizer off or on" in message


def test_sizes_that_pytorch_or_a_condition_rules_out_are_skipped(out):
    model = Fn(lambda x: x[2] + 1 if x.size(0) <= 50 else -x[2])
    report = opweave.export(model, torch.randn(6, 3), out, dynamic_shapes=(({0: "n"},),), verify=True)
    assert "n=1,2 (PyTorch raises an error); n=51 (outside the model's conditions)" in str(report)
    assert "49,50:" in report.comparisons[-1].name and report.conditions == ["n <= 50"]


def test_a_huge_bound_is_left_out(out):
    model = Fn(lambda x: (x[:100_000] @ x.T).sum())
    report = opweave.export(model, torch.randn(6, 3), out, dynamic_shapes=(({0: "n"},),), verify=True)
    assert "n=99999,100000,100001 (too much memory or time)" in str(report)


def test_positions_in_the_example_do_not_keep_a_size_from_being_tried(out):
    inputs = torch.randn(6, 3), torch.tensor([5, 4])
    model = Fn(lambda x, i: x.relu()[i])
    assert "=1: " in failure(model, inputs, out, dynamic_shapes=((AUTO, None),), rules=wrong_at(1))


def test_an_example_of_zeros_hides_nothing(out):
    assert "other values" in failure(nn.ReLU(), torch.zeros(4, 3), out, rules=WRONG_RELU)


def test_a_program_a_script_module_and_their_files_are_compared(tmp_path, out):
    x = torch.randn(6, 3)
    program = torch.export.export(nn.ReLU(), (x,), dynamic_shapes=(AUTO,))
    torch.export.save(program, tmp_path / "m.pt2")
    torch.jit.trace(nn.ReLU(), x).save(tmp_path / "traced.pt")
    torch.jit.script(nn.ReLU()).save(tmp_path / "scripted.pt")
    for model, inputs, options in [
        (program, (), {}),
        (tmp_path / "m.pt2", (), {}),
        (tmp_path / "traced.pt", (), {"shapes": {0: ["n", 3]}}),
        (tmp_path / "scripted.pt", (), {"shapes": {0: ["n", 3]}, "dtypes": {0: "f32"}}),
        (torch.jit.script(nn.ReLU()), x, {"dynamic_axes": {"0": [0]}}),
    ]:
        assert "=1: " in failure(model, inputs, out, rules=wrong_at(1), **options)


@pytest.mark.parametrize(
    ("name", "version"), [("slice_assign", "2.6.0"), ("conv_bn", "2.8.0"), ("slice_assign", "2.14.1")]
)
def test_files_of_other_releases_are_compared(name, version, out):
    report = opweave.export(sample(name, version), f=out, verify=True)
    assert all(comparison.matches for comparison in report.comparisons), report


def test_a_file_that_needs_its_own_code_is_compared_only_if_trusted(tmp_path, out):
    library = torch.library.Library("verified", "FRAGMENT")
    library.define("same(Tensor x) -> Tensor")
    library.impl("same", torch.clone, "CompositeExplicitAutograd")
    path = saved(tmp_path / "m.pt2", torch.ops.verified.same, torch.randn(3))
    rules = [{"op": "verified::same", "schema": "(Tensor x) -> Tensor", "node": "Neg", "inputs": ["x"]}]
    report = opweave.export(path, f=out, verify=True, rules=rules)
    assert not report.comparisons[0].compared and "--trust-remote-code" in str(report)
    assert "does not give" in failure(path, f=out, rules=rules, trust_remote_code=True)


def test_the_packages_command_compares(tmp_path, out):
    (config := tmp_path / "c.json").write_text(json.dumps({"verify": True, "rules": WRONG_RELU}))
    command = [sys.executable, "-m", "opweave", "export", EXAMPLE, "-o", out, "--config", config, "--json"]
    done = subprocess.run(command, capture_output=True, check=False, cwd=opweave.__path__[0] + "/..")
    assert done.returncode == 1 and not json.loads(done.stdout)["comparisons"][0]["matches"]


def without_pytorch(path, out, *flags, rules=(), status=0):
    (config := path.with_suffix(".json")).write_text(json.dumps({"rules": rules or None}))
    return run("export", path, "-o", out, "--verify", "--config", config, *flags, status=status).stderr


def test_without_pytorch_other_sizes_must_run(tmp_path, out):
    path = saved(tmp_path / "m.pt2", torch.relu, torch.randn(2, 4), dims=({0: Dim("batch")},))
    body = "s = Constant <value_ints = [2, 4]> () y = Reshape (self, s)"
    assert "runs only at" in without_pytorch(path, out, rules=relu_as(body), status=1)


def test_without_pytorch_a_size_that_is_too_small_is_no_failure(tmp_path, out):
    torch.jit.trace(nn.Conv1d(2, 2, 5), torch.randn(1, 2, 9)).save(path := tmp_path / "m.pt")
    assert "warning[OW105" not in without_pytorch(path, out, "--shape", "0=batch,2,time")


class Pair(NamedTuple):
    table: torch.Tensor
    row: torch.Tensor


@dataclasses.dataclass
class Record:
    table: torch.Tensor
    row: torch.Tensor


class Image(torch.Tensor):
    pass


torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="verify.Pair")
torch.export.register_dataclass(Record, serialized_type_name="verify.Record")


@pytest.mark.parametrize("kind", [Pair, Record])
def test_examples_in_the_users_classes_are_read(kind, tmp_path, out):
    """Made-up positions would be out of range."""
    example = kind(torch.randn(3, 2).as_subclass(Image), torch.tensor([100]))
    path = saved(tmp_path / "m.pt2", lambda given: given.table[given.row - 99], example)
    assert "ran " in without_pytorch(path, out)
    assert opweave.export(path, f=out, verify=True).comparisons[0].matches


def test_inputs_are_made_up_for_a_trace(tmp_path, out):
    model = Fn(lambda ids, keep: torch.ones(1, 3)[ids] * keep[..., None])
    torch.jit.trace(model, (torch.zeros(2, 4, dtype=torch.long), torch.rand(2, 4) > 0.5)).save(
        path := tmp_path / "m.pt"
    )
    assert "ran " in without_pytorch(path, out)
