"""Files that ask for too much are refused, and large honest ones pass, in 2 GiB of address space."""

import json
import resource
import struct
import zipfile

import numpy as np
import pytest

import archives
from archives import GRAPH, Graph, unpack, zip_up
from helpers import run, sample


def capped(program, out, status):
    """The message, on one line. Running out of processor time ends the process, which fails the test."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    message = " ".join(run("export", program, "-o", out, status=status, preexec_fn=cap).stderr.split())
    assert "internal-error" not in message
    return message


def symbol(name):
    return f"Symbol('{name}', positive=True, integer=True)"


def claim_size(path, name, size):
    """Changes how large the archive's directory says that a member is."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"model/" + name.encode()) - 22, size)
    path.write_bytes(content)
    return path


def deep_json(path):
    return zip_up(path, unpack(sample("cond")) | {GRAPH: "[" * 100_000 + "]" * 100_000})


def deep_subgraphs(path):
    graph = Graph()
    x = graph.input("x", [1])
    inner = graph.returning(x)
    for _ in range(70):
        graph = Graph()
        body = {"as_graph": {"graph": inner}}
        inner = graph.returning(graph.node("higher_order.cond", [1], {"": body, "x": graph.input("x", [1])}))
    return graph.save(path, "n0")


def many_nodes(path):
    graph = Graph()
    x = graph.input("x", [1])
    graph.graph["nodes"] = [{}] * 250_001
    return graph.save(path, x)


def high_rank(path):
    graph = Graph()
    return graph.save(path, graph.input("x", [1] * 65))


def repeated_weight(path):
    graph = Graph()
    return graph.save(path, graph.weight("w", np.ones(1, np.float32), shape=[1 << 20, 1 << 20], strides=[0, 0]))


def inflating(member, size):
    return lambda path: claim_size(zip_up(path, unpack(sample("cond")), compression=zipfile.ZIP_DEFLATED), member, size)


def endless_pickle(path):
    weights = zip_up(path, {"data.pkl": b"\x80\2" + b"]" * 5_000_000}, compression=zipfile.ZIP_DEFLATED).read_bytes()
    return zip_up(path, unpack(sample("cond", "2.8.0")) | {"data/weights/model.pt": weights})


TOO_MUCH = {
    "model.json' is over the limit of 1024": deep_json,
    "nesting of subgraphs and arguments is over the limit of 64": deep_subgraphs,
    "number of nodes is over the limit": many_nodes,
    "rank is over the limit of 64": high_rank,
    "over the limit of 1 GiB": repeated_weight,
    "model.json' is over the limit of 512 MiB": inflating(GRAPH, 4_000_000_000),
    "inflated size is over the limit of 1024 MiB": inflating("data/weights/weight_0", 4_000_000_000),
    "a compressed member of the archive is damaged": inflating(GRAPH, 100),
    "opcodes in a pickle is over the limit": endless_pickle,
}


@pytest.mark.parametrize("words", TOO_MUCH)
def test_limits(tmp_path, out, words):
    assert words in capped(TOO_MUCH[words](tmp_path / "model.pt2"), out, status=1)
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize(
    "expression",
    [
        f"Pow(Add({', '.join(symbol(f's{i}') for i in range(40))}), Integer(8))",
        "Pow(" * 20 + symbol("s0") + ", Integer(8))" * 20,
        "FloorDiv(Pow(Add(" * 20 + symbol("s0") + f", {symbol('s1')}), Integer(8)), {symbol('s2')})" * 20,
        "Identity(" * 1000 + symbol("s0") + ")" * 1000,
        f"Mul(Integer({2**62}), Integer({2**62}), {symbol('s0')})",
        f"FloorDiv({symbol('s0')}, Integer(0))",
    ],
    ids=["many terms", "high degree", "exponential text", "deep", "overflow", "division by zero"],
)
def test_a_size_that_cannot_be_represented_is_unknown(tmp_path, out, expression):
    graph = Graph()
    y = graph.node("aten.sin.default", [expression], {"self": graph.input("x", [expression])})
    capped(graph.save(tmp_path / "model.pt2", y), out, status=0)


def test_a_huge_constant_is_not_folded(tmp_path, out):
    graph = Graph()
    ones = graph.node("aten.ones.default", [1 << 20, 1 << 20], {"size": {"as_ints": [1 << 20, 1 << 20]}})
    capped(graph.save(tmp_path / "model.pt2", graph.node("aten.sin.default", [1 << 20] * 2, {"self": ones})), out, 0)
    assert out.stat().st_size < 10_000


def test_sizes_that_overflow_are_refused(tmp_path, out):
    graph = Graph()
    x = graph.input("x", [1 << 40])
    repeated = graph.node("aten.repeat.default", [0], {"self": x, "repeats": {"as_ints": [1 << 40]}})
    assert "does not fit in 64 bits" in capped(graph.save(tmp_path / "model.pt2", repeated), out, status=1)


@pytest.mark.parametrize("make", [archives.plain_chain, archives.chain_of_writes, archives.wide_graph])
def test_long_and_wide_graphs_need_no_deep_stack(tmp_path, out, make):
    program = make(tmp_path / "model.pt2", 4000)
    done = run(
        *("export", program, "-o", out, "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10)),
    )
    assert sum(op["count"] for op in json.loads(done.stdout)["operators"]) >= 2000
