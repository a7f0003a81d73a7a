"""At other sizes than the example's, a model is right, or it fails in a check that the export has named."""

import json

import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import opweave
from helpers import run


def inputs_of(shapes):
    """Two inputs are written as "2x8 3"."""
    return [torch.randn([int(n) for n in shape.split("x")]) for shape in shapes.split()]


def export(how, function, example, path, *flags):
    """Returns the conditions and the warnings. Every dimension is dynamic."""
    model = type("Model", (nn.Module,), {"forward": staticmethod(function)})().eval()
    inputs = tuple(inputs_of(example))
    dims = tuple(dict.fromkeys(range(x.dim()), Dim.AUTO) for x in inputs)
    if how == "live":
        report = opweave.export(model, inputs, path, dynamic_shapes=dims)
        return list(report.conditions), [problem for problem in report.problems if problem.severity == "warning"]
    torch.export.save(torch.export.export(model, inputs, dynamic_shapes=dims), path.with_suffix(".pt2"))
    report = json.loads(run("export", path.with_suffix(".pt2"), "-o", path, "--json", *flags).stdout)
    return report["conditions"], [problem for problem in report["problems"] if problem["severity"] == "warning"]


def compare(function, path, shapes):
    inputs, session = inputs_of(shapes), onnxruntime.InferenceSession(path)
    [got] = session.run(None, {port.name: x.numpy() for port, x in zip(session.get_inputs(), inputs, strict=True)})
    torch.testing.assert_close(torch.from_numpy(got), function(*inputs))


def pooled_and_convolved(x):
    return F.conv1d(
        F.max_pool2d(x[:, None, None], (1, 2), 3, ceil_mode=True)[:, 0], torch.ones(1, 1, 2), stride=2
    ).flatten(1)


RIGHT_EVERYWHERE = {
    "truncation": (lambda x: x[:, :512] * 2, "2x8", "2x600", "1x1", "0x513"),
    "truncation of a long example": (lambda x, y: x[:, :16] * y[:, :16], "2x20 2x20", "2x5 2x5", "3x40 3x40"),
    "the last one": (lambda x: x[:, -1:].squeeze(1), "2x8", "1x1", "3x40"),
    "a sum over nothing": (lambda x: x @ x.T, "5x8", "5x0", "2x3"),
    "a selection after a slice": (lambda x: x[:, :16].sum() + x[x > -9][None].sum(), "2x8", "2x40"),
    "sections": (lambda x: x.tensor_split(2)[1] + 1, "6", "7", "1"),
    "the last few": (lambda x: x[:, -16:].mean(1), "2x8", "2x40", "2x1"),
    "broadcasting": (lambda x, y: x + y, "4x3 4x3", "4x3 1x3", "1x3 5x1"),
    "broadcast for a loss": (lambda x, y: torch.sub(*torch.broadcast_tensors(x, y)), "4x3 4x3", "4x3 1x3"),
    "einsum": (lambda x, y: torch.einsum("ij,jk->ik", x, y), "2x3 3x4", "2x1 3x4", "2x3 1x4"),
    "windows": (pooled_and_convolved, "2x20", "2x21", "3x22", "1x7"),
    "a scale factor": (lambda x: F.interpolate(x[None], scale_factor=0.3).sum(1), "2x20", "2x4", "3x41"),
    "a size from a float": (lambda x: x[:, : torch.sym_int(x.size(1) * 0.3)] + 1, "2x20", "2x2", "2x4", "3x41"),
}


@pytest.mark.parametrize("how", ["saved", "live"])
@pytest.mark.parametrize("name", RIGHT_EVERYWHERE)
def test_an_operators_guard_is_no_condition(how, name, out):
    function, example, *others = RIGHT_EVERYWHERE[name]
    assert export(how, function, example, out) == ([], [])
    for shapes in (example, *others):
        compare(function, out, shapes)


def mean_of_a_slice(x):
    y = x[:, :16]
    return y.sum(1) / y.size(1)


def original_after_broadcasting(x, y):
    wide = torch.broadcast_tensors(x, y)[0]
    return wide.sum() + y.sum()


def written_after_a_copy(x):
    y = x + 1
    copy = y.t().contiguous()
    y.add_(1)
    return copy


def written_through_a_flat_slice(x):
    y = x + 1
    y[:, :16].reshape(-1).zero_()
    return y


def zeros_like_an_empty_operand(x):
    return x[:, None] + torch.zeros(0)


# The example, sizes at which the model is right, and sizes at which it would not be.
CONDITIONAL = {
    "a branch": (lambda x: x.flip(1) if x.size(1) > 100 else -x, "2x8", "3x100", "2x101"),
    "a branch next to a slice's bound": (lambda x: x[:3] if x.size(0) > 2 else -x, "8", "3", "2"),
    "arithmetic on floats": (lambda x: x[1:] + int(x.size(0) * 0.5), "5", "4", "2"),
    "rounding": (lambda x: x + int(round(x.size(0) * 0.3)), "8", "7", "9"),
    "parity": (lambda x: x + 1 if x.size(0) % 2 else x - 1, "4", "6", "5"),
    "a branch on two sizes": (lambda x: x + 1 if x.size(0) < x.size(1) else x - 1, "2x8", "5x6", "6x6"),
    "a size of merged axes": (lambda x, y: (x + y).reshape(y.size(0), -1), "4x2 4x2", "3x2 3x2", "4x2 1x2"),
    "an operator that returns its input": (original_after_broadcasting, "4 4", "5 5", "5 1"),
    "the first axis of size 3": (
        lambda x: torch.cross(y := x[:, :, None].expand(-1, -1, 3).cumsum(2), y.cos()),
        "4x2",
        "5x4",
        "4x3",
    ),
    "a copy": (written_after_a_copy, "4x3", "2x5", "1x3"),
}


@pytest.mark.parametrize("how", ["saved", "live"])
@pytest.mark.parametrize("name", CONDITIONAL)
def test_a_model_checks_its_conditions(how, name, out):
    function, example, inside, outside = CONDITIONAL[name]
    conditions, _ = export(how, function, example, out)
    assert {entry.key: entry.value for entry in onnx.load(out).metadata_props}["valid_only_where"] == "; ".join(
        conditions
    )
    compare(function, out, inside)
    with pytest.raises(Exception, match="valid only where"):
        compare(function, out, outside)


@pytest.mark.parametrize(("example", "outside"), [("2x8", "2x17"), ("2x20", "2x15")])
def test_the_size_of_a_slice_is_exact_only_in_a_live_capture(example, outside, out):
    export("saved", mean_of_a_slice, example, out)
    compare(mean_of_a_slice, out, "3x16")
    with pytest.raises(Exception, match="valid only where"):
        compare(mean_of_a_slice, out, outside)
    assert export("live", mean_of_a_slice, example, out) == ([], [])
    compare(mean_of_a_slice, out, outside)


def test_a_write_through_a_slice_that_was_whole_in_the_example(out):
    export("saved", written_through_a_flat_slice, "2x8", out)
    compare(written_through_a_flat_slice, out, "3x16")
    with pytest.raises(Exception, match="valid only where"):
        compare(written_through_a_flat_slice, out, "2x17")


def test_too_few_pieces_fail_and_crash_nothing(out):
    def last_piece(x):
        return torch.full((x.size(0),), 3.0).split(3)[-1]

    export("saved", last_piece, "8", out)
    compare(last_piece, out, "7")
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        compare(last_piece, out, "2")


def test_checks_can_be_left_out(out):
    function, example, _, outside = CONDITIONAL["a branch"]
    flags = ["--shape=x=batch,time", "--runtime-checks=false"]
    conditions, warnings = export("saved", function, example, out, *flags)
    assert conditions == ["time <= 100"] and len(warnings) == 1
    assert [node.op_type for node in onnx.load(out).graph.node] == ["Neg"]
    compare(lambda x: -x, out, outside)


@pytest.mark.parametrize(
    ("function", "outside"),
    [
        (lambda x: x + 1 if x.size(0) == 1 else x - 1, "1"),
        (lambda x: (x + 1 if x.size(0) > 16 else x)[:16], "17"),
    ],
)
def test_a_live_capture_sees_branches_that_a_file_hides(function, outside, out):
    export("live", function, "4", out)
    compare(function, out, "5")
    with pytest.raises(Exception, match="valid only where"):
        compare(function, out, outside)


def test_a_shortcut_for_one_element_needs_no_check(out):
    def function(x):
        return x.cumsum(0) if x.size(0) > 1 else x + 0

    assert export("live", function, "4", out) == ([], [])
    compare(function, out, "1")


def test_a_language_model_takes_a_single_token(out):
    from transformers import GPT2Config, GPT2Model

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = GPT2Model(GPT2Config(vocab_size=99, n_embd=8, n_layer=1, n_head=2))

        def forward(self, ids, mask):
            return self.body(ids, attention_mask=mask, use_cache=False)[0]

    ids, axes = torch.randint(99, (2, 7)), {0: "batch", 1: "time"}
    report = opweave.export(Model().eval(), (ids, ids > -1), out, dynamic_axes={"ids": axes, "mask": axes}, verify=True)
    assert report.conditions == ["mask.shape[0] == batch", "mask.shape[1] == time"]
    assert "time=1," in report.comparisons[-1].name


def test_an_empty_operand_is_not_taken_for_zero(out):
    export("saved", zeros_like_an_empty_operand, "4", out)
    compare(zeros_like_an_empty_operand, out, "3")


def test_a_size_from_the_data_may_be_squeezed(out):
    class Model(nn.Module):
        def forward(self, n):
            return torch.zeros(n[0], 4).squeeze(0)

    opweave.export(Model(), (torch.tensor([3]),), out)
    session = onnxruntime.InferenceSession(out)
    assert session.run(None, {"n": torch.tensor([5]).numpy()})[0].shape == (5, 4)
    with pytest.raises(Exception, match="valid only where"):
        session.run(None, {"n": torch.tensor([1]).numpy()})


def test_a_derived_dimension_keeps_its_formula(out):
    report = opweave.export(nn.ReLU(), (torch.ones(6),), out, dynamic_shapes=({0: 2 * Dim("b")},))
    assert list(report.inputs[0].shape) == ["2*b"]
    compare(torch.relu, out, "10")


def test_a_lazy_conjugate_is_resolved(out):
    class Filter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("w", torch.fft.fft(torch.randn(8)).conj())

        def forward(self, x):
            return torch.fft.ifft(torch.fft.fft(x) * self.w).real

    opweave.export(model := Filter(), (torch.randn(8),), out)
    compare(model, out, "8")
