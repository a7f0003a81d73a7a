"""Keeps the tree as docs/internals/architecture.md describes it."""

import functools
import graphlib
import re
from pathlib import Path

import pytest

from helpers import ROOT, operators

# Each may include itself and what is listed, with all that those may include.
MAY_USE = {
    "include": [],
    "support": ["include"],
    "ir/sizes": ["support"],
    "ir/tensors": ["support"],
    "ir/listing": ["ir/tensors"],
    "ir/torch": ["ir/sizes", "ir/listing"],
    "ir/onnx": ["ir/sizes", "ir/listing"],
    "ir/legality": ["ir/onnx"],
    "ir/builder": ["ir/legality"],
    "core": ["ir/builder", "ir/torch"],
    "exporter/passes": ["core"],
    "exporter": ["exporter/passes"],
    "cli": ["support"],
    "plugins/common": ["include"],
    **{pack: ["plugins/common"] for pack in ("opset9", "opset10", "opset18")},
    **{
        str(folder.parent.relative_to(ROOT)): ["plugins/common"]
        for folder in ROOT.glob("plugins/*/*/CMakeLists.txt")
        if folder.parent.parent.name != "common"
    },
}
HOST = ("support", "ir", "core", "exporter", "cli")
PACKS = ("opset9", "opset10", "opset18", "plugins")
SYSTEM_HEADER = re.compile(r"#include <(sys/\w+\.h|unistd\.h|fcntl\.h|dlfcn\.h|poll\.h|pthread\.h|signal\.h|csignal)>")
RETIRED_WORDS = re.compile(
    r"\b((?<![.\w])twin(?!\()|(en)?tangle|(?<!clang-)tidy(ing)?|contest|losers?|misfit|recipes?|vouch\w*|stand-ins?"
    r"|open sizes?|last check|node in hand|departs|stranger's|settle inputs)\b",
    re.IGNORECASE,
)


def sources(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path.relative_to(ROOT) for path in paths if path.suffix in (".cpp", ".hpp", ".h"))


def text_of(path):
    return (ROOT / path).read_text()


def includes(path):
    """Of the project's own headers."""
    names = re.findall(r'#include "(.+\.hpp)"', text_of(path))
    return [path.parent / name if (ROOT / path.parent / name).exists() else Path(name) for name in names]


def layer_of(path):
    return max((layer for layer in MAY_USE if path.is_relative_to(layer)), key=len)


@functools.cache
def reach(layer):
    return {layer}.union(*map(reach, MAY_USE[layer]))


def test_each_folder_includes_only_those_below_it():
    wrong = [
        f"{path} includes {header}"
        for path in sources("include", *HOST, *PACKS)
        for header in includes(path)
        if ".." in header.parts or layer_of(header) not in reach(layer_of(path))
    ]
    assert wrong == []


def test_the_includes_between_folders_have_no_cycle():
    order = graphlib.TopologicalSorter()
    for path in sources(*HOST, *PACKS):
        order.add(path.parent, *(header.parent for header in includes(path) if header.parent != path.parent))
    assert Path("core/dispatch") in list(order.static_order())


def test_the_core_is_thin():
    assert sum(text_of(path).count("\n") for path in sources("core")) <= 5000


def test_the_host_calls_the_operating_system_from_one_folder():
    callers = {path.parent for path in sources(*HOST) if SYSTEM_HEADER.search(text_of(path))}
    assert callers == {Path("support/os")}


def test_each_operator_is_found_by_its_name():
    names = {re.match(r"\w+::\w+", operator["name"])[0] for operator in operators(26)}
    written = set(re.findall(r'"(\w+::\w+)["(.]', "".join(map(text_of, sources(*PACKS)))))
    assert len(names) > 1000
    assert names - written == set()


@pytest.mark.parametrize("pack", ["opset9", "opset10", "opset18"])
def test_each_file_of_a_pack_is_registered(pack):
    for path in sources(pack):
        if found := re.search(r"namespace opweave::\w+::(\w+) \{.*\nvoid add_to\(", text_of(path), re.DOTALL):
            lister = path.with_name("register.cpp" if len(path.parts) > 2 else "pack.cpp")
            assert f" {found[1]}::add_to(pack);" in text_of(lister)


def test_no_retired_word_is_left():
    pages = [Path("README.md"), *(path.relative_to(ROOT) for path in ROOT.glob("docs/**/*.md"))]
    paths = [*pages, *sources("include", *HOST, *PACKS)]
    assert [f"{path}: {found[0]}" for path in paths if (found := RETIRED_WORDS.search(text_of(path)))] == []
