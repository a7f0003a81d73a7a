"""torch.onnx.ops nodes in the input. Symbolic ones are written by hand, as only torch 2.14 saves them."""

import numpy as np
import onnx
import pytest

from archives import Graph, tensor, tensor_meta
from helpers import built, check, op_types, run
from yardstick.runtimes import onnxruntime

X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(2, 3, 4)
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def symbolic(path, op, attributes=(), *, domain="", version=None, results=((FLOAT, X.shape),)):
    """A program of one node on X. An attribute is (name, type, values)."""
    values, positions = {"i": [], "f": [], "s": []}, []
    for _, kind, items in attributes:
        pool = values[kind[0]]
        positions.append([len(pool), len(pool) + len(items)])
        pool.extend(items)
    dtypes, shapes = zip(*results, strict=True)
    several = len(results) > 1
    graph = Graph()
    arguments = {
        "inputs": [graph.input("x", X.shape)],
        "op_type": {"as_string": op},
        **(
            {"onnx_dtypes": {"as_ints": dtypes}, "shapes": {"as_int_lists": shapes}}
            if several
            else {"onnx_dtype": dtypes[0], "shape": {"as_ints": shapes[0]}}
        ),
        "attr_keys": {"as_strings": [name for name, _, _ in attributes]},
        "attr_types": {"as_strings": [kind for _, kind, _ in attributes]},
        "attr_pos": {"as_int_lists": positions},
        "attr_ints": {"as_ints": values["i"]},
        "attr_floats": {"as_floats": values["f"]},
        "attr_strs": {"as_strings": values["s"]},
        "metadata_props_keys": {"as_strings": []},
        "metadata_props_values": {"as_strings": []},
        "domain": {"as_string": domain},
        "version": {"as_none": True} if version is None else version,
    }
    graph.node(f"onnx_symbolic._symbolic{'_multi_out' if several else ''}.default", shapes[0], arguments)
    names = [f"y{i}" for i in range(len(results))]
    for name, (dtype, shape) in zip(names, results, strict=True):
        graph.graph["tensor_values"][name] = tensor_meta(shape, "int64" if dtype == INT64 else "float32")
    graph.graph["nodes"][-1]["outputs"] = [
        {"as_tensors": [{"name": name} for name in names]} if several else tensor("y0")
    ]
    return graph.save(path / "symbolic.pt2", *names)


def results_of(model):
    return onnxruntime(model, [value.name for value in onnx.load(model).graph.output])({"x": X})


@pytest.mark.parametrize(("name", "op", "count"), [("attention", "Attention", 3), ("rotary", "RotaryEmbedding", 4)])
def test_nodes_of_opset_23(out, name, op, count):
    assert op_types(check(built("cases.onnx_ops")[name], out, opset=23)).count(op) == count


def test_standard_node(tmp_path, out):
    run("export", symbolic(tmp_path, "LeakyRelu", [("alpha", "f", [0.5])], version=16), "-o", out)
    np.testing.assert_array_equal(results_of(out)[0], np.where(X < 0, X / 2, X))


def test_standard_node_with_several_results(tmp_path, out):
    attributes = [("axis", "i", [2]), ("num_outputs", "i", [2])]
    run("export", symbolic(tmp_path, "Split", attributes, results=[(FLOAT, (2, 3, 2))] * 2), "-o", out)
    np.testing.assert_array_equal(results_of(out), np.split(X, 2, 2))


def test_node_of_another_domain(tmp_path, out):
    attributes = [
        ("a", "i", [3]),
        ("b", "fs", [0.5, 2.0]),
        ("c", "s", ["x"]),
        ("d", "is", [4]),
        ("e", "ss", ["y", "z"]),
    ]
    results = [(FLOAT, (2, 3)), (INT64, (5,))]
    run("export", symbolic(tmp_path, "Mine", attributes, domain="com.example", version=3, results=results), "-o", out)
    model = onnx.load(out)
    onnx.checker.check_model(model, full_check=True)
    [node] = model.graph.node
    assert (node.domain, node.op_type, len(node.output)) == ("com.example", "Mine", 2)
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": 18, "com.example": 3}
    written = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    assert written == {"a": 3, "b": [0.5, 2.0], "c": b"x", "d": [4], "e": [b"y", b"z"]}


@pytest.mark.parametrize(
    ("op", "settings", "opset", "reason"),
    [
        ("Softmax", {"version": 11}, 13, "blacklists"),
        ("Softmax", {"version": 13}, 11, "written for opset 13"),
        ("Nonesuch", {}, 18, "Nonesuch"),
        ("Relu", {"attributes": [("slope", "f", [1.0])]}, 18, "slope"),
        ("Relu", {"results": [(INT64, X.shape)]}, 18, "not the dtype"),
    ],
)
def test_wrong_node_is_refused(tmp_path, out, op, settings, opset, reason):
    done = run("export", symbolic(tmp_path, op, **settings), "-o", out, "--opset", opset, status=1)
    assert reason in done.stderr
    assert "faulty-pack" not in done.stderr
