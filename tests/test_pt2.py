"""What the reader makes of a program's signature, sizes and weights."""

import json
import zipfile
from typing import NamedTuple

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from torch.export import Dim

from archives import GRAPH, WEIGHTS, edit_json, unpack, zip_up
from helpers import run
from yardstick.case import Fn


def saved(path, module, args, kwargs=None, dynamic_shapes=None, **options):
    torch.export.save(torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes), path, **options)
    return path


def exported(program, out, *flags):
    run("export", program, "-o", out, *flags)
    onnx.checker.check_model(out, full_check=True)
    return onnx.load(out).graph


def names(values):
    return [value.name for value in values]


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


class Pair(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor


class Nested(torch.nn.Module):
    def forward(self, pixelValues, scale, batch, *, Mask):
        total = pixelValues * scale + batch["ids"][0] + batch["ids"][1] + Mask
        return {"Logits": total, "absent": None, "past": (total + 1, total + 2)}


def test_inputs_and_outputs_keep_their_python_names(tmp_path, out):
    a, b, c, d = torch.randn(4, 2).unbind()
    graph = exported(saved(tmp_path / "m.pt2", Nested(), (a, 2, {"ids": [b, c]}), {"Mask": d}), out)
    assert names(graph.input) == ["pixelValues", "batch_ids_0", "batch_ids_1", "Mask"]
    assert names(graph.output) == ["Logits", "past_0", "past_1"]


def test_the_fields_of_a_named_tuple_name_outputs(tmp_path, out):
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_pt2.Pair")
    program = saved(tmp_path / "m.pt2", Fn(lambda x: Pair(x + 1, x + 2)), (torch.ones(2),))
    assert names(exported(program, out).output) == ["first", "second"]


def test_nodes_and_weights_are_named_by_module(tmp_path, out):
    module = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Conv1d(2, 3, 1)), torch.nn.ReLU())
    graph = exported(saved(tmp_path / "m.pt2", module, (torch.ones(1, 2, 4),)), out)
    assert names(graph.node) == ["0.0/Conv", "1/Relu"]
    assert names(graph.initializer) == ["0.0.weight", "0.0.bias"]
    assert b"test_pt2" not in out.read_bytes()


def test_a_node_that_pytorch_added_belongs_to_no_module(tmp_path, out):
    def disown(program):
        (node,) = program["graph_module"]["graph"]["nodes"]
        node["metadata"]["nn_module_stack"] = ",".join(["_empty_nn_module_stack_from_metadata_hook"] * 3)

    members = unpack(saved(tmp_path / "m.pt2", torch.nn.Sequential(torch.nn.ReLU()), (torch.ones(2),)))
    graph = exported(zip_up(tmp_path / "m.pt2", edit_json(members, GRAPH, disown)), out)
    assert names(graph.node) == ["Relu"]


def test_sizes_take_their_names_from_an_extra_file(tmp_path, out):
    module, shapes = Fn(lambda x: torch.cat([x, x, x[:1]])), (({0: Dim("n", min=2)},),)
    program = saved(tmp_path / "m.pt2", module, (torch.ones(3, 2),), dynamic_shapes=shapes)
    (symbol,) = json.loads(unpack(program)[GRAPH])["range_constraints"]
    with zipfile.ZipFile(program, "a") as archive:
        archive.writestr("m/extra/opweave.json", json.dumps({"dim_names": {symbol: "batch"}}))
    graph = exported(program, out)
    assert (dims(graph.input[0]), dims(graph.output[0])) == (["batch", 2], ["2*batch + min(batch, 1)", 2])


class EvenOnly(torch.nn.Module):
    def forward(self, x, y):
        return x + y if x.shape[0] % 2 == 0 else x - y


def test_assumptions_are_shown_but_shared_sizes_are_not(tmp_path, out):
    args, shapes = (torch.ones(4), torch.ones(4)), ({0: Dim.AUTO}, {0: Dim.AUTO})
    message = run("export", saved(tmp_path / "m.pt2", EvenOnly(), args, dynamic_shapes=shapes), "-o", out).stderr
    assert "x_dim0%2 == 0" in message and "y_dim0%2 == 0" in message
    assert "] == " not in message


class Weights(torch.nn.Module):
    def __init__(self, weights):
        super().__init__()
        for name, weight in weights.items():
            self.register_buffer(name, weight, persistent=name != "transient")

    def forward(self):
        return tuple(self.buffers())


def test_weights_of_every_layout_and_dtype(tmp_path, out):
    base = torch.arange(48.0).reshape(2, 2, 3, 4)
    weights = {
        "offset": base[1, :, 1:, ::2],
        "channels_last": base.contiguous(memory_format=torch.channels_last),
        "expanded": torch.tensor([1.0, 2.0]).expand(3, 2),
        "transient": base.mT + 1,
        "empty": torch.ones(0, 3),
        "scalar": torch.tensor(True),
        **{str(dtype)[6:] + "_values": base.to(dtype).mT for dtype in (torch.float16, torch.int8, torch.float64)},
    }
    graph = exported(saved(tmp_path / "m.pt2", Weights(weights), ()), out)
    written = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    source = {node.output[0]: node.input[0] for node in graph.node}
    for output, weight in zip(graph.output, weights.values(), strict=True):
        np.testing.assert_array_equal(written[source[output.name]], weight.numpy(), strict=True)


def test_a_meta_weight_is_refused(tmp_path, out):
    program = saved(tmp_path / "m.pt2", torch.nn.Linear(2, 2, device="meta"), (torch.ones(2, device="meta"),))
    assert "'weight' has no data" in run("export", program, "-o", out, status=1).stderr


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickled_weights_of_any_protocol(tmp_path, out, protocol):
    module = Weights({"plain": torch.arange(6.0).reshape(2, 3).T, "wide": torch.arange(3).to(torch.uint16)})
    members = unpack(saved(tmp_path / "m.pt2", module, ()))
    expected = exported(tmp_path / "m.pt2", out)
    torch.save(module.state_dict(), tmp_path / "weights.pt", pickle_protocol=protocol)
    members["data/weights/model.pt"] = (tmp_path / "weights.pt").read_bytes()
    del members[WEIGHTS]
    assert exported(zip_up(tmp_path / "old.pt2", members), out) == expected

    torch.save({"plain": torch.ones(3, 2, dtype=torch.complex64).conj()}, tmp_path / "weights.pt")
    members["data/weights/model.pt"] = (tmp_path / "weights.pt").read_bytes()
    assert "lazy conjugate" in run("export", zip_up(tmp_path / "old.pt2", members), "-o", out, status=1).stderr
