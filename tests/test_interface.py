"""Shaping the interface: cut, expose, names, float16, int32 and metadata."""

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from onnx.reference import ReferenceEvaluator
from torch import nn

from helpers import built, check, op_types, run, sample, save
from yardstick.case import Case
from yardstick.suites.programs import Holder, case

FLOAT, HALF, INT32 = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT32
SINGLE_PORTS = ("--keep-float32", "inputs", "--keep-float32", "outputs")


@torch.library.custom_op("interface_tests::postprocess", mutates_args=())
def postprocess(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


postprocess.register_fake(torch.empty_like)


def export(program, out, *flags):
    run("export", program, "-o", out, *flags)
    onnx.checker.check_model(out, full_check=True)
    return onnx.load(out)


def outputs_of(path, *inputs):
    session = onnxruntime.InferenceSession(path)
    feeds = {port.name: np.asarray(x) for port, x in zip(session.get_inputs(), inputs, strict=True)}
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))


def assert_close(got, want, tolerance=1e-5):
    np.testing.assert_allclose(got, want.detach().numpy(), rtol=tolerance, atol=tolerance)


def dtypes(ports):
    return [port.type.tensor_type.elem_type for port in ports]


class Patch(nn.Module):
    """Writes into its result after computing it."""

    def forward(self, x):
        y = x * 2
        y[:, 0] = 7
        return y


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), Patch())
        self.frozen = nn.Linear(6, 5)
        self.shared = nn.Tanh()
        self.head = nn.Linear(5, 2)

    def forward(self, x):
        x = self.body(x)
        with torch.no_grad():
            x = self.frozen(x) + 1
        return postprocess(self.head(self.shared(self.shared(x))))


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    torch.manual_seed(0)
    module = Net().eval()
    batched = Case(module, [(torch.randn(2, 4),)], ({0: torch.export.Dim.DYNAMIC},))
    program = save(batched, tmp_path_factory.mktemp("net") / "net")
    return module, program, torch.randn(5, 4)


def test_what_follows_a_cut_need_not_be_supported(net, out):
    module, program, x = net
    assert "interface_tests::postprocess" in run("export", program, "-o", out, status=1).stderr
    model = export(program, out, "--cut", "body")
    assert_close(outputs_of(out, x)["body"], module.body(x))
    assert not any("head" in weight.name for weight in model.graph.initializer)


def test_a_later_write_does_not_reach_an_exposed_value(net, out):
    module, program, x = net
    export(program, out, "--cut", "head", "--expose", "body.0", "--expose", "mul")
    got = outputs_of(out, x)
    assert list(got) == ["head", "body.0", "mul"]
    assert_close(got["body.0"], module.body[0](x))
    assert_close(got["mul"], module.body[0](x).relu() * 2)
    assert_close(got["head"], module(x))


def test_cuts_inside_no_grad(net, out):
    module, program, x = net
    export(program, out, "--cut", "frozen")
    assert_close(outputs_of(out, x)["frozen"], module.frozen(module.body(x)))


def test_a_cut_at_a_module_that_runs_twice_gives_its_last_result(net, out):
    module, program, x = net
    export(program, out, "--cut", "shared")
    assert_close(list(outputs_of(out, x).values())[-1], (module.frozen(module.body(x)) + 1).tanh().tanh())


def test_exposed_values_follow_the_outputs(out):
    model = check(sample("conv_bn"), out, "--expose", "conv")
    assert [port.name for port in model.graph.output] == ["output", "conv"]


def test_names_and_metadata(out):
    flags = ("--rename-input", "x=image", "--rename-output", "0=x", "--metadata", "labels=a=1,b=2")
    model = check(sample("conv_bn"), out, *flags)
    assert [port.name for port in [*model.graph.input, *model.graph.output]] == ["image", "x"]
    assert {entry.key: entry.value for entry in model.metadata_props}["labels"] == "a=1,b=2"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--cut", "convv"), "did you mean 'conv'"),
        (("--expose", "nothing.like.it"), "no module or value"),
        (("--rename-output", "outpt=y"), "did you mean 'output'"),
        (("--rename-input", "1=y"), "inputs are x"),
        (("--rename-input", "x=output"), "would be named 'output'"),
        (("--rename-input", "x=a", "--rename-input", "0=b"), "renamed twice"),
        (("--float16", "--keep-float32", "Softmx"), "did you mean 'Softmax'"),
        (("--shape", "x=1,5,4,4"), "fixed at 2"),
    ],
)
def test_a_name_or_size_that_the_model_lacks(out, flags, message):
    assert message in run("export", sample("conv_bn"), "-o", out, *flags, status=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("opset", [9, 18])
def test_float16(out, opset):
    arrays = np.load(sample("conv_bn").with_suffix(".npz"))
    model = export(sample("conv_bn"), out, "--float16", "--opset", opset, "--runtime-checks=false")
    assert dtypes([*model.graph.input, *model.graph.output]) == [HALF, HALF]
    assert {weight.data_type for weight in model.graph.initializer} == {HALF}
    assert "Cast" not in op_types(model)
    got = outputs_of(out, arrays["run0_in0"].astype(np.float16))["output"]
    np.testing.assert_allclose(got, arrays["run0_out0"], atol=1e-2)


@pytest.mark.parametrize("kept", ["Conv", "conv"])
def test_float16_keeps_operators_modules_and_ports(out, kept):
    model = export(
        sample("conv_bn"), out, "--float16", "--keep-float32", kept, "--keep-float32", "x", "--runtime-checks=false"
    )
    assert dtypes([*model.graph.input, *model.graph.output]) == [FLOAT, HALF]
    assert op_types(model) == ["Conv", "Cast", "Relu"]


def hazards(self, x, mask):
    """Each result is wrong, infinite or NaN if every node simply becomes float16."""
    big = x * 1000
    norm = big / (big.pow(2).sum(-1, keepdim=True) + 1e-12).sqrt()
    masked = (x + (1 - mask.float()) * torch.finfo(torch.float32).min).softmax(-1)
    positions = (torch.arange(x.shape[0]).float() + 5001).sin()[:, None] + x
    branch = torch.cond(x.sum() > 0, lambda t: t + self.bias, lambda t: t - 1, (x,))
    return norm, masked, positions, x * 1e5 / 3e5, branch


def test_float16_leaves_alone_what_it_would_spoil(tmp_path, out):
    torch.manual_seed(0)
    module = Holder(hazards, bias=torch.randn(4))
    runs = [(torch.rand(n, 4) + 1, torch.tensor([[1, 1, 0, 1]] * n)) for n in (2, 3)]
    program = save(case(module, *runs), tmp_path / "hazards")
    model = export(program, out, "--float16", *SINGLE_PORTS)
    # onnxruntime would compute in float32 and hide the faults.
    feeds = {port.name: x.numpy() for port, x in zip(model.graph.input, runs[1], strict=True)}
    for got, want in zip(ReferenceEvaluator(model).run(None, feeds), module(*runs[1]), strict=True):
        assert_close(got, want, 5e-3)


def test_pretrained_resnet50_in_float16_and_cut(out):
    program = built("pretrained", ["resnet50"])["resnet50"]
    arrays = np.load(program.with_suffix(".npz"))
    images = arrays["run1_in0"]
    export(program, out, "--float16")
    # The yardstick's tolerance for float16.
    np.testing.assert_allclose(outputs_of(out, images.astype(np.float16))["output"], arrays["run1_out0"], rtol=2e-2)

    export(program, out, "--cut", "layer3")
    backbone = timm.create_model("resnet50.a1_in1k", pretrained=True, features_only=True, out_indices=[3]).eval()
    assert_close(outputs_of(out, images)["layer3"], backbone(torch.from_numpy(images))[0], 1e-3)


def test_int32(tmp_path, out):
    module = Holder(lambda self, ids, _: (self.table(ids), ids * 2, ids), table=nn.Embedding(9, 3))
    ids = torch.tensor([[1, 8, 0]])
    model = export(save(case(module, (ids, ids.clone())), tmp_path / "ids"), out, "--int32")
    assert dtypes([*model.graph.input, *model.graph.output]) == [INT32, INT32, FLOAT, INT32, INT32]
    for got, want in zip(outputs_of(out, ids.int(), ids.int()).values(), module(ids, ids), strict=True):
        assert_close(got, want)
