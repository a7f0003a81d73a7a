"""What the exported graphs are like: true in the shapes that they declare, lean, and as precise as PyTorch."""

import copy
import csv
import statistics

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

from helpers import ROOT, built, check, op_types, run, save
from test_suites import MODELS
from yardstick.case import Case, Fn


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def false_shapes(path, data):
    """The values whose declared sizes a run contradicts: a number is wrong, or one name stands for two sizes."""
    model = onnx.load(path)
    declared = [*model.graph.input, *model.graph.output, *model.graph.value_info]
    declared = [value for value in declared if value.type.tensor_type.HasField("shape")]
    declared = [value for value in declared if value.type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16]
    exposed = onnx.load(path)
    del exposed.graph.value_info[:], exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(v.name for v in declared))
    session, false = session_of(exposed), []
    with np.load(data) as arrays:
        for r in range(sum(key.endswith("_out0") for key in arrays)):
            feed = {value.name: arrays[f"run{r}_in{i}"] for i, value in enumerate(session.get_inputs())}
            results = dict(zip((value.name for value in session.get_outputs()), session.run(None, feed), strict=True))
            named = {}
            for value in declared:
                dims, shape = value.type.tensor_type.shape.dim, results[value.name].shape
                claimed = tuple(
                    named.setdefault(dim.dim_param, size)
                    if dim.dim_param
                    else dim.dim_value
                    if dim.HasField("dim_value")
                    else size
                    for dim, size in zip(dims, shape, strict=False)
                )
                if claimed != shape or len(dims) != len(shape):
                    false.append(f"{value.name} is {shape} in run {r}, not {claimed}")
    return false


@pytest.mark.parametrize("opset", [9, 18])
def test_the_shapes_of_intermediate_values_are_true(opset, out):
    checked = 0
    for name, program in built("programs").items():
        if run("export", program, "-o", out, "--opset", opset, status=None).returncode == 0:
            assert not false_shapes(out, program.with_suffix(".npz")), name
            checked += 1
    assert checked >= 48


def test_graphs_have_fewer_nodes_than_the_dynamo_exporter_writes(out):
    with open(ROOT / "tests/yardstick/peers/models.csv") as file:
        peer = {row["case"]: int(row["dynamo_18_nodes"]) for row in csv.DictReader(file) if row["dynamo_18_nodes"]}
    ratios = []
    for name, program in built("models", [name for name in MODELS if name in peer]).items():
        run("export", program, "-o", out)
        ratios.append(len(onnx.load(out).graph.node) / peer[name])
    assert statistics.geometric_mean(ratios) <= 1


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.hidden, self.head = nn.Embedding(50, 16), nn.Linear(16, 16), nn.Linear(16, 50, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids):
        return self.head(self.hidden(self.embedding(ids)))


def test_weights_keep_their_names_and_tied_ones_are_stored_once(tmp_path, out):
    model = check(save(Case(Tied().eval(), [(torch.tensor([[1, 2, 3]]),)]), tmp_path / "tied"), out)
    names = {weight.name for weight in model.graph.initializer}
    assert names - {"embedding.weight", "head.weight"} == {"hidden.weight", "hidden.bias"}
    assert len(names) == 3


def test_a_large_mask_is_not_folded_into_the_file(tmp_path, out):
    case = Case(Fn(lambda x: x + torch.ones(400, 400).tril()), [(torch.randn(400),)])
    assert "Trilu" in op_types(check(save(case, tmp_path / "mask"), out))
    assert out.stat().st_size < 2000


def test_a_bfloat16_model_is_as_precise_as_in_pytorch(tmp_path, out):
    """With 8 bits, the order of roundings shows. So both are measured against the same weights in float64."""
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True) for _ in range(2)]
    low = nn.Sequential(*layers, nn.RMSNorm(64), nn.Linear(64, 50)).bfloat16().eval()
    x = torch.randn(2, 12, 64).bfloat16().float()
    wrapper = Fn(lambda x: low(x.bfloat16()).float())
    wrapper.low = low
    run("export", save(Case(wrapper, [(x,)]), tmp_path / "low"), "-o", out)
    session = session_of(onnx.load(out))
    ours = session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]
    exact = copy.deepcopy(low).double()(x.double()).detach().numpy()
    assert np.abs(ours - exact).mean() <= 1.25 * np.abs(wrapper(x).detach().numpy() - exact).mean()
