"""Scripted and traced files."""

import os
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision

import scripted
from helpers import BUILD, check, op_types, pack, run, sample
from yardstick.case import tensors

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = ["--shape", "x=rows,3", "--dtype", "x=f32"]
MIXED = torch.tensor([[-1.0, 0.5, 0.0], [2.0, 1.0, 0.5], [-3.0, 1.0, 0.0], [4.0, -1.0, 1.0]])
MATRICES = [MIXED, -MIXED, MIXED[:1] / 100, -torch.ones(5, 3)]


def save(module, folder, inputs):
    """Saves the module, and beside it what it gives for each input."""
    arrays = {}
    for r, x in enumerate(inputs):
        arrays[f"run{r}_in0"] = x.numpy()
        with torch.no_grad(), torch.jit.optimized_execution(False):
            arrays |= {f"run{r}_out{i}": y.numpy() for i, y in enumerate(tensors(module(x.clone())))}
    np.savez(folder / "model.npz", **arrays)
    module.save(str(folder / "model.pt"))
    return folder / "model.pt"


@pytest.mark.parametrize("function", scripted.PROGRAMS, ids=lambda function: function.__name__)
def test_scripted_program(function, tmp_path, out):
    program = save(torch.jit.script(function), tmp_path, MATRICES)
    for opset in sorted({max(opset, scripted.PROGRAMS[function]) for opset in (9, 11, 18)}):
        check(program, out, *ROWS, opset=opset)


@pytest.mark.parametrize("function", scripted.UNCLEAR, ids=lambda function: function.__name__)
def test_a_write_of_unclear_reach_is_refused(function, tmp_path, out):
    program = save(torch.jit.script(function), tmp_path, [])
    assert "unclear-write" in run("export", program, "-o", out, *ROWS, status=1).stderr


@pytest.mark.parametrize("count", [1, 3])
def test_a_list_input_has_the_items_that_are_stated(count, tmp_path, out):
    program = save(torch.jit.script(scripted.of_a_list), tmp_path, [])
    assert "--shape features_0=" in run("export", program, "-o", out, status=1).stderr
    feeds = {f"features_{i}": MATRICES[i + 1] for i in range(count)} | {"scale": MIXED[:1]}
    flags = [flag for name in feeds for flag in (f"--shape={name}={name}_rows,3", f"--dtype={name}=f32")]
    run("export", program, "-o", out, *flags)
    session = onnxruntime.InferenceSession(out)
    assert [port.name for port in session.get_inputs()] == list(feeds)
    [result] = session.run(None, {name: x.numpy() for name, x in feeds.items()})
    np.testing.assert_allclose(result, scripted.of_a_list(MATRICES[1 : count + 1], MIXED[:1]), rtol=1e-6)


def test_nothing_is_folded_from_a_buffer_that_is_written(tmp_path, out):
    run("export", save(torch.jit.script(scripted.Counter()), tmp_path, []), "-o", out, *ROWS)
    session = onnxruntime.InferenceSession(out)
    first, calls = session.run(None, {"x": MIXED.numpy()})
    second, calls = session.run(None, {"x": MIXED.numpy(), "calls": calls})
    assert (first.tolist(), second.tolist(), calls) == (MIXED.tolist(), (MIXED * 2).tolist(), 2)


@pytest.mark.parametrize("make", [lambda: scripted.History(0, 3), lambda: scripted.History(0), scripted.Streaming])
@pytest.mark.parametrize("opset", [11, 18])
def test_a_state_that_starts_empty(make, opset, tmp_path, out):
    module = torch.jit.script(make().eval())
    run("export", save(module, tmp_path, []), "-o", out, *ROWS, "--opset", opset)
    onnx.checker.check_model(out, full_check=True)
    session, state = onnxruntime.InferenceSession(out), {}
    for x in (MIXED, -MIXED, MIXED[:1], MIXED[1:2], MIXED):
        result, *rest = session.run(None, {"x": x.numpy(), **state})
        state = {port.name.removeprefix("new_"): y for port, y in zip(session.get_outputs()[1:], rest, strict=True)}
        np.testing.assert_allclose(result, module(x).detach(), rtol=1e-4, atol=1e-6)


def test_the_rank_of_an_empty_state_is_not_mistaken(tmp_path, out):
    run("export", save(torch.jit.script(scripted.AsksForRank(0)), tmp_path, []), "-o", out, *ROWS)
    with pytest.raises(Exception, match="filled before its use"):
        onnxruntime.InferenceSession(out).run(None, {"x": MIXED.numpy()})


def test_errors_say_what_to_do(tmp_path, out):
    program = save(torch.jit.script(scripted.optionals_and_checks), tmp_path, [])
    said = run("export", program, "-o", out, status=1).stderr
    assert "--shape x=" in said
    assert "--dtype x=" in said
    said = run("export", program, "-o", out, "--shape", "x=3", "--dtype", "x=f32", status=1).stderr
    assert "needs a matrix of floats" in said
    with zipfile.ZipFile(tmp_path / "damaged.pt", "w") as damaged, zipfile.ZipFile(program) as whole:
        for name in whole.namelist():
            damaged.writestr(name, b"junk" if name.endswith("data.pkl") else whole.read(name))
    assert "libtorch cannot load" in run("export", tmp_path / "damaged.pt", "-o", out, status=1).stderr
    stub = tmp_path / "torchscript.so"
    stub.write_bytes((BUILD / "lib/opweave/torchscript.so").read_bytes())
    said = run("export", program, "-o", out, "--plugin-dir", stub, "--pack=torchscript", status=1).stderr
    assert "install opweave-torchscript again" in said


def test_a_pack_overrides_prim_if(tmp_path, out):
    program = save(torch.jit.script(scripted.writes_in_a_branch), tmp_path, MATRICES)
    assert "If" in op_types(check(program, out, *ROWS))
    assert "If" not in op_types(check(program, out, *ROWS, "--plugin-dir", pack("own_if"), "--pack", "own_if"))


def test_a_python_call_goes_to_the_rule_for_its_name(tmp_path, out):
    program = tmp_path / "program"
    flags = ["-o", out, "--plugin-dir", pack("python_calls"), "--pack", "python_calls"]
    program.write_text("Other")
    assert "python::Other" in run("export", program, *flags, status=1).stderr
    program.write_text("Negate")
    run("export", program, *flags)
    assert op_types(onnx.load(out)) == ["Neg"]


def test_only_torchscript_loads_libtorch(tmp_path, out):
    environment = os.environ | {"LD_DEBUG": "files"}
    assert "libtorch" not in run("export", sample("conv_bn"), "-o", out, env=environment).stderr
    program = save(torch.jit.script(scripted.if_on_data), tmp_path, [])
    assert "libtorch" in run("export", program, "-o", out, *ROWS, env=environment).stderr


def test_scripted_resnet(tmp_path, out):
    torch.manual_seed(0)
    images = [torch.randn(1, 3, 32, 32), torch.randn(2, 3, 32, 32)]
    program = save(torch.jit.script(torchvision.models.resnet18().eval()), tmp_path, images)
    model = check(program, out, "--shape", "x=batch,3,32,32", "--dtype", "x=f32")
    assert "If" not in op_types(model)
    assert "fc.weight" in [weight.name for weight in model.graph.initializer]


class Detector(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, image):
        found = self.model([image])[0]
        return found["boxes"], found["scores"], found["labels"]


def faster_rcnn():
    detection = torchvision.models.detection
    backbone = torch.nn.Conv2d(3, 8, 8, stride=8, bias=False)
    backbone.out_channels = 8
    return detection.FasterRCNN(
        backbone,
        num_classes=3,
        min_size=64,
        max_size=64,
        image_mean=[0, 0, 0],
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((16, 32),), ((1.0,),)),
        box_roi_pool=torchvision.ops.MultiScaleRoIAlign(["0"], 2, 2),
        rpn_post_nms_top_n_test=20,
        box_score_thresh=0.4,
    )


def ssdlite():
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=3, score_thresh=0.6, detections_per_img=5, topk_candidates=20
    )
    # Untrained, its activations die out unless batch norm has seen some.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.head(list(model.backbone(torch.randn(2, 3, 160, 160)).values()))
    return model


@pytest.mark.parametrize("make", [faster_rcnn, ssdlite])
def test_traced_detector(make, tmp_path, out):
    torch.manual_seed(0)
    model = make().eval()
    busy, blank = torch.randn(3, 64, 64) * 4, torch.full((3, 64, 64), 0.5 if make is ssdlite else 0.0)
    if make is ssdlite:
        model.score_thresh = 0.0
        with torch.no_grad():
            model.score_thresh = float(model([blank])[0]["scores"][0]) + 0.01
    program = save(torch.jit.trace(Detector(model), busy, check_trace=False), tmp_path, [busy, blank])
    with np.load(program.with_suffix(".npz")) as expected:
        assert len(expected["run0_out1"]) > 0
        assert len(expected["run1_out1"]) == 0
    check(program, out)


def run_unfused(out, x):
    """onnxruntime's fused integer kernels saturate on processors without VNNI."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(out, options)
    return session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]


def test_a_quantized_layer_is_within_a_step(tmp_path, out):
    torch.manual_seed(0)
    model, images = torch.ao.quantization.QuantWrapper(torch.nn.Conv2d(3, 8, 3)).eval(), torch.randn(2, 3, 8, 8)
    model.qconfig = torch.ao.quantization.get_default_qconfig(torch.backends.quantized.engine)
    torch.ao.quantization.prepare(model, inplace=True)(images)
    torch.ao.quantization.convert(model, inplace=True)
    run("export", save(torch.jit.trace(model, images), tmp_path, []), "-o", out)
    steps = np.abs(run_unfused(out, images) - model(images).numpy()) / model.module.scale
    assert steps.max() < 1.5 and steps.mean() < 0.01


def on_powers_of_two(observer, **options):
    class Rounded(observer):
        def calculate_qparams(self):
            scale, zero_point = super().calculate_qparams()
            return scale.log2().ceil().exp2(), zero_point // 2 * 2

    return Rounded.with_args(**options)


def test_quantized_mobilenet(tmp_path, out):
    """An untrained network magnifies one value that rounds the other way, so the scales and biases are numbers with
    which float32 computes exactly. With even zero points, it is the same to round before or after adding them."""
    torch.manual_seed(0)
    model = torchvision.models.quantization.mobilenet_v2(width_mult=0.25, num_classes=10)
    images = torch.randn(4, 3, 64, 64)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model(images)
    model.eval().fuse_model()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data = (parameter.data * 64).round() / 64
    model.qconfig = torch.ao.quantization.QConfig(
        activation=on_powers_of_two(torch.ao.quantization.MinMaxObserver, quant_min=0, quant_max=127),
        weight=on_powers_of_two(
            torch.ao.quantization.PerChannelMinMaxObserver, dtype=torch.qint8, qscheme=torch.per_channel_symmetric
        ),
    )
    torch.ao.quantization.prepare(model, inplace=True)(images)
    torch.ao.quantization.convert(model, inplace=True)
    run("export", save(torch.jit.trace(model, images, check_trace=False), tmp_path, []), "-o", out)
    got = run_unfused(out, images)
    assert len(np.unique(got)) > 10
    np.testing.assert_array_equal(got, model(images).numpy())
