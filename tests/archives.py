"""Writes and alters .pt2 archives without PyTorch, for files that it would not write, or only slowly."""

import json
import zipfile

import numpy as np

GRAPH = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"
DTYPES = {"int64": 5, "float16": 6, "float32": 7}


def unpack(path):
    """The members by name, without the top folder."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if any(name.endswith("/archive_format") for name in members):
        return {name.split("/", 1)[1]: content for name, content in members.items()}
    return members


def zip_up(path, members, folder="model/", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(folder + name, content)
    return path


def edit_json(members, name, change):
    document = json.loads(members[name])
    change(document)
    members[name] = json.dumps(document)
    return members


def tensor(name):
    return {"as_tensor": {"name": name}}


def tensor_meta(shape, dtype="float32", strides=None):
    """A size may be the text of an expression."""

    def sizes(items):
        return [{"as_expr": {"expr_str": n}} if isinstance(n, str) else {"as_int": n} for n in items]

    if strides is None:
        strides = [1] * len(shape)
        for i in reversed(range(1, len(shape))):
            open_size = isinstance(shape[i], str) or isinstance(strides[i], str)
            strides[i - 1] = "Unknown()" if open_size else strides[i] * shape[i]
    offset = {"as_int": 0}
    return {
        "dtype": DTYPES[dtype],
        "sizes": sizes(shape),
        "strides": sizes(strides),
        "storage_offset": offset,
        "layout": 7,
    }


class Graph:
    """A program under construction. Values are names."""

    def __init__(self):
        self.graph = {"inputs": [], "outputs": [], "nodes": [], "tensor_values": {}}
        self.specs, self.weights, self.storages = [], {}, {}

    def input(self, name, shape, dtype="float32"):
        return self._placeholder(name, tensor_meta(shape, dtype), {"user_input": {"arg": tensor(name)}})

    def weight(self, name, array, shape=None, strides=None):
        meta = tensor_meta(shape or array.shape, array.dtype.name, strides)
        self.weights[name] = {"path_name": name, "use_pickle": False, "tensor_meta": meta}
        self.storages[f"data/weights/{name}"] = np.ascontiguousarray(array).tobytes()
        return self._placeholder(name, meta, {"parameter": {"arg": {"name": name}, "parameter_name": name}})

    def node(self, op, shape, arguments, dtype="float32", strides=None):
        """An argument is a value, a list of values, a number, or the JSON of an argument."""
        name = f"n{len(self.graph['nodes'])}"
        self.graph["tensor_values"][name] = tensor_meta(shape, dtype, strides)
        self.graph["nodes"].append(
            {
                "target": f"torch.ops.{op}",
                "inputs": [{"name": key, "arg": _argument(value)} for key, value in arguments.items()],
                "outputs": [tensor(name)],
                "metadata": {"nn_module_stack": f"L__self__,,Model;L__self__{name},layers.{name},Layer"},
            }
        )
        return name

    def returning(self, *outputs):
        return {**self.graph, "outputs": [tensor(name) for name in outputs]}

    def members(self, *outputs):
        signature = {
            "input_specs": self.specs,
            "output_specs": [{"user_output": {"arg": tensor(name)}} for name in outputs],
        }
        program = {
            "graph_module": {"graph": self.returning(*outputs), "signature": signature},
            "schema_version": {"major": 8, "minor": 20},
        }
        return {
            **self.storages,
            WEIGHTS: json.dumps({"config": self.weights}),
            GRAPH: json.dumps(program),
            "archive_format": "pt2",
        }

    def save(self, path, *outputs):
        return zip_up(path, self.members(*outputs))

    def _placeholder(self, name, meta, spec):
        self.graph["inputs"].append(tensor(name))
        self.graph["tensor_values"][name] = meta
        self.specs.append(spec)
        return name


def _argument(value):
    if isinstance(value, str):
        return tensor(value)
    if isinstance(value, list):
        return {"as_tensors": [{"name": name} for name in value]}
    if isinstance(value, dict):
        return value
    return {"as_int": value} if isinstance(value, int) else {"as_float": value}


def plain_chain(path, nodes):
    graph = Graph()
    x = graph.input("x", [4, 8])
    for i in range(nodes // 2):
        x = graph.node("aten.sin.default", [4, 8], {"self": x})
        x = graph.node("aten.add.Tensor", [4, 8], {"self": x, "other": i + 0.5})
    return graph.save(path, x)


def chain_of_writes(path, nodes):
    """Adds to one row after another of one tensor, in place and through views."""
    graph = Graph()
    base = graph.node("aten.clone.default", [4, 8], {"self": graph.input("x", [4, 8])})
    for i in range(nodes // 2):
        row = graph.node("aten.select.int", [8], {"self": base, "dim": 0, "index": i % 4})
        graph.node("aten.add_.Tensor", [8], {"self": row, "other": i + 0.5})
    return graph.save(path, base)


def wide_graph(path, nodes):
    """Many branches from one input, each with a weight of its own, joined by one node."""
    graph = Graph()
    weights = [graph.weight(f"w{i}", np.full(8, i + 2, np.float32)) for i in range(nodes // 2)]
    x = graph.input("x", [4, 8])
    products = [graph.node("aten.mul.Tensor", [4, 8], {"self": x, "other": weight}) for weight in weights]
    branches = [graph.node("aten.sin.default", [4, 8], {"self": product}) for product in products]
    return graph.save(path, graph.node("aten.cat.default", [4 * len(branches), 8], {"tensors": branches}))
