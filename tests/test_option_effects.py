"""Each option does what it says or is refused, and what is written is a valid model."""

import json
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from archives import Graph
from helpers import BUILD, op_types, run
from test_config_rules import FUNCTION
from test_interface import assert_close, export, outputs_of
from yardstick.suites.programs import Holder

X = torch.linspace(-1, 1, 8).view(2, 4)


def saved(folder, module):
    torch.export.save(torch.export.export(module, (X.clone(),)), folder / "m.pt2")
    return folder / "m.pt2"


@pytest.fixture
def two(tmp_path):
    """Returns relu(x) and neg(x)."""
    graph = Graph()
    x = graph.input("x", [2, 4])
    results = [graph.node(f"aten.{op}.default", [2, 4], {"self": x}) for op in ("relu", "neg")]
    return graph.save(tmp_path / "two.pt2", *results)


def rules(folder, *items):
    (folder / "rules.json").write_text(json.dumps({"rules": items}))
    return "--config", folder / "rules.json"


def kept(op, body, **more):
    function = f'<domain: "d", opset_import: ["" : 13]> {body}'
    return {"op": f"aten::{op}", "inline": False, "function": function, **more}


@pytest.mark.parametrize(
    "first",
    [lambda x: x.float(), lambda x: x.contiguous().to("cpu"), lambda x: torch.dropout(x, 0.5, False), torch.relu_],
    ids=["cast", "two in a row", "dropout", "in place"],
)
def test_a_cut_does_not_give_the_modules_input(tmp_path, out, first):
    block = Holder(lambda _, x: first(x).sin())
    model = Holder(lambda m, x: m.block(h := x * 2) + h, block=block)
    export(saved(tmp_path, model), out, "--cut", "block")
    got = outputs_of(out, X)
    assert list(got) == ["block"]
    assert_close(got["block"], block(X * 2))


def test_a_cut_at_a_module_that_returns_its_input(tmp_path, out):
    def patch(_, x):
        x = x.float()
        x[0] += 1
        return x

    model = Holder(lambda m, x: m.patch(m.act(x * 2)).sin(), act=nn.ReLU(inplace=True), patch=Holder(patch))
    export(saved(tmp_path, model), out, "--cut", "act,patch")
    got = outputs_of(out, X)
    assert_close(got["act"], (X * 2).relu())
    assert_close(got["patch"], patch(None, (X * 2).relu()))


@pytest.mark.parametrize("flags", [[], ["--deny", "Identity"], ["--deny", "Identity", "--float16"]])
def test_copies_of_outputs_are_counted_and_checked(tmp_path, out, flags):
    def forward(m, x):
        y = torch.cond(x.sum() > 1, lambda t: t.sin(), lambda t: t.clone(), (x,))
        return x, y, y, m.w

    model = Holder(forward, w=torch.ones(3))
    report = json.loads(run("export", saved(tmp_path, model), "-o", out, "--json", *flags).stdout)
    onnx.checker.check_model(out, full_check=True)
    nodes = list(onnx.load(out).graph.node)
    held = Counter(n.op_type for n in nodes + [n for node in nodes for a in node.attribute for n in a.g.node])
    assert held == Counter(entry["op"] for entry in report["operators"] for _ in range(entry["count"]))
    assert held["Identity"] == (0 if flags else 4)
    for got, want in zip(outputs_of(out, X.half() if "--float16" in flags else X).values(), model(X), strict=True):
        assert_close(got, want, 1e-3)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return x.sum(0) if bool(x.sum() > 0) else x", "rank"),
        ("return x[0] if x.size(0) > 1 else x", "rank"),
        ("return []", "no tensor|dtype"),
    ],
)
def test_an_output_without_a_type_is_refused(tmp_path, out, body, cause):
    torch.jit.CompilationUnit(f"def forward(x):\n    {body}\n").forward.save(str(tmp_path / "m.pt"))
    said = run("export", tmp_path / "m.pt", "-o", out, "--shape=x=n,4", "--dtype=x=f32", status=1).stderr
    assert any(word in said for word in cause.split("|")) and not out.exists()


def test_a_default_name_gives_way(two, out):
    model = export(two, out, "--rename-output", "0=output_1")
    assert [port.name for port in model.graph.output] == ["output_1", "output_1_"]
    assert_close(outputs_of(out, X)["output_1"], X.relu())


@pytest.mark.parametrize(
    ("flag", "status", "words"),
    [
        ("--disable=opset18/aten::relu", 2, "that pack has no rule for aten::relu"),
        ("--metadata=size=" + os.fsdecode(b"gro\xdf"), 2, "not UTF-8"),
        ("--json=maybe", 2, "maybe"),
        ("--keep-float32=Relu", 0, "no effect without --float16"),
        ("--verify-atol=0.1", 0, "no effect without --verify"),
        ("--quiet=false", 0, "wrote"),
    ],
)
def test_no_flag_is_ignored(two, out, flag, status, words):
    assert words in run("export", two, "-o", out, flag, status=status).stderr


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"op": "aten::rleu"}, 0, "did you mean 'aten::relu'"),
        ({"op": "aten::relu.Tensor"}, 0, "the program has aten::relu instead"),
        ({"since": 20}, 0, "fits none of the nodes"),
        ({"version": 13}, 2, "'since' gives the opset"),
        ({"inline": False}, 2, "'inline' is for a function"),
    ],
)
def test_no_rule_is_ignored(tmp_path, two, out, change, status, words):
    rule = {"op": "aten::relu", "node": "Abs", "inputs": ["self"]} | change
    assert words in run("export", two, "-o", out, *rules(tmp_path, rule), status=status).stderr


def test_a_rule_for_another_model_is_no_mistake(tmp_path, two, out):
    rule = {"op": "aten::sin", "node": "Sin", "inputs": ["self"]}
    assert "warning" not in run("export", two, "-o", out, *rules(tmp_path, rule)).stderr


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (kept("neg", "F (self) => (y) { y = Neg (self) }"), "different functions under one name, d::F"),
        (kept("neg", "G (self) => (y) { y = Neg (self) }", version=2), "version 2 of the domain d"),
        (kept("neg", "G (self) => (y) { y = Neg (self) }", attributes={"a": 1}), "no attribute 'a'"),
        (kept("neg", "G (self) => (y) { y = Elu <alpha: float = @a> (self) }"), "'@a' is no attribute"),
    ],
)
def test_kept_functions_that_do_not_fit(tmp_path, two, out, second, words):
    first = kept("relu", "F (self) => (y) { y = Relu (self) }")
    assert words in run("export", two, "-o", out, *rules(tmp_path, first, second), status=2).stderr


def test_defaults_of_a_function_need_ir_version_9(tmp_path, out):
    graph = Graph()
    y = graph.node("config_rules.leaky.default", [2, 4], {"x": graph.input("x", [2, 4])})
    (tmp_path / "c.yaml").write_text(FUNCTION % "false")
    model = export(graph.save(tmp_path / "m.pt2", y), out, "--config", tmp_path / "c.yaml")
    assert model.ir_version == 9 and model.functions[0].attribute_proto


HOST = """
import ctypes, locale, sys
locale.setlocale(locale.LC_ALL, "comma")
assert locale.localeconv()["decimal_point"] == ","
class Request(ctypes.Structure):
    _fields_ = [("size", ctypes.c_uint32), ("input_path", ctypes.c_char_p), ("unused", ctypes.c_void_p * 3),
                ("output_path", ctypes.c_char_p)]
library, config, model, output = (word.encode() for word in sys.argv[1:])
api = ctypes.CDLL(library)
api.opw_exporter_create.restype = ctypes.c_void_p
request = Request(size=ctypes.sizeof(Request), input_path=model, output_path=output)
api.opw_export(ctypes.c_void_p(api.opw_exporter_create(config)), ctypes.byref(request))
"""


def test_numbers_in_a_rule_under_a_locale_with_decimal_commas(tmp_path, two, out):
    (tmp_path / "source").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    subprocess.run(["localedef", "-c", "-i", tmp_path / "source", tmp_path / "comma"], capture_output=True, check=False)
    function = '<opset_import: ["" : 13]> F (self) => (y) { y = LeakyRelu <alpha = 0.25> (self) }'
    node = {"op": "aten::neg", "node": "Elu", "inputs": ["self"], "attributes": {"alpha": 0.125}}
    config = json.dumps({"rules": [{"op": "aten::relu", "function": function}, node]})
    command = [sys.executable, "-c", HOST, BUILD / "lib/libopweave.so", config, two, out]
    subprocess.run(command, env=os.environ | {"LOCPATH": str(tmp_path)}, check=True)
    model = onnx.load(out)
    assert op_types(model) == ["LeakyRelu", "Elu"]
    assert np.array_equal([node.attribute[0].f for node in model.graph.node], [0.25, 0.125])
