#!/usr/bin/env python3
"""Rewrites the generated tables in docs/, from the source and from the command that OPWEAVE names.

A page asks for one with the lines `<!-- generated: NAME -->` and `<!-- end -->`. TABLES has the names.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
OPWEAVE = os.environ.get("OPWEAVE", str(ROOT / "build/release/bin/opweave"))
GENERATED = re.compile(r"^(<!-- generated: (\w+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)


def printed(*arguments: str | Path) -> str:
    return subprocess.run([OPWEAVE, *arguments], capture_output=True, text=True, check=True).stdout


def listing(*arguments: str) -> Any:
    return json.loads(printed(*arguments, "--json"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def with_flags_as_code(text: str) -> str:
    return re.sub(r"(?<![`\w-])--?[a-z][-a-z0-9]*(=\w+)?", r"`\g<0>`", text)


def commands() -> str:
    rows = []
    for name in re.findall(r"^  (\S+)", printed("--help").partition("SUBCOMMANDS:")[2], re.MULTILINE):
        purpose, _, rest = printed(name, "--help").partition("\n\n")
        usage = rest.strip().splitlines()[0].replace(" [OPTIONS]", "")
        rows.append([f"`{usage}`", with_flags_as_code(" ".join(purpose.split())) + "."])
    return table(["Command", "Purpose"], rows)


def options() -> str:
    source = (ROOT / "exporter/config/options.cpp").read_text()
    entry = r'\{\{"(\w+)",\s*"(--[^"]+)",\s*"([^"]*)",\s*((?:"[^"]*"\s*)+)\},\s*(\w+),'
    rows = []
    for key, flag, value, strings, kind in re.findall(entry, source):
        meaning = with_flags_as_code("".join(re.findall(r'"([^"]*)"', strings)))
        rows.append([f"`{f'{flag} {value}'.strip()}`" + " *" * (kind != "single"), f"`{key}`", meaning + "."])
    return table(["Flag", "Config key and Python keyword", "Meaning"], rows)


def diagnostics() -> str:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.sarif")
        printed("export", ROOT / "examples/small_cnn.pt2", "-o", Path(folder, "model.onnx"), "--report", report)
        rules = json.loads(report.read_text())["runs"][0]["tool"]["driver"]["rules"]
    rows = (
        [rule["id"], f"`{rule['name']}`", rule["shortDescription"]["text"], with_flags_as_code(rule["help"]["text"])]
        for rule in rules
    )
    return table(["Id", "Name", "Cause", "Remedy"], rows)


def profiles() -> str:
    rows = []
    for path in sorted(ROOT.glob("profiles/*.yaml")):
        profile = yaml.safe_load(path.read_text())
        opsets = re.sub(r"^(\d+)-$", r"from \1", str(profile["opsets"])).replace("-", " to ")
        shapes = "static" if profile.get("fixed_shapes") else "any"
        tested = "yes" if profile["tested"] else "no"
        name = f"[`{path.stem}`](../../profiles/{path.name})"
        rows.append([name, profile["version"], opsets, profile.get("max_ir", "any"), shapes, tested])
    return table(["Profile", "Version described", "Opsets", "Highest IR version", "Shapes", "Tested by running"], rows)


def passes() -> str:
    """In the order of pipeline.cpp, each with the comment above the declaration of its function."""
    folder = ROOT / "exporter/passes"
    pipeline = (folder / "pipeline.cpp").read_text()
    source = "".join(path.read_text() for path in sorted(folder.rglob("*.hpp"))) + pipeline
    comments = {name: text for text, name in re.findall(r"((?:^///.*\n)+)bool (\w+)\(", source, re.MULTILINE)}
    comments["rewrite_and_optimize"] = comments["apply_rewrites"] + "Then `optimize` runs again."
    comments["rewrite_float16"] = "Offers each node to the rewrites again. " + comments["rewrite_float16"]
    groups = {
        "torch_passes": "On the PyTorch graph",
        "early_onnx_passes": "On the ONNX graph",
        "late_onnx_passes": "On the ONNX graph",
        "expand_pass": "Only for `--verify`",
    }
    rows = []
    for variable, entries in re.findall(r"^constexpr \S+ (\w+_pass(?:es)?)\b([^;]*);", pipeline, re.MULTILINE):
        for name, function in re.findall(r'\{"([-\w]+)", (\w+)\}', entries):
            if function not in comments:
                sys.exit(f"the pass {name} needs a /// comment above the declaration of {function}")
            purpose = " ".join(comments[function].replace("///", "").split())
            rows.append([f"`{name}`", groups.get(variable, "Inside `optimize`"), purpose])
    return table(["Pass", "Runs", "Purpose"], rows)


def first_opsets() -> dict[str, int]:
    """Of every operator but the building blocks, which no program holds."""
    packs = [pack for pack in listing("packs") if pack["kind"] == "opset"]
    first: dict[str, int] = {}
    for opset in range(min(pack["first_opset"] for pack in packs), max(pack["last_opset"] for pack in packs) + 1):
        for op in listing("ops", "--opset", str(opset)):
            if not op["name"].startswith("weave::"):
                first.setdefault(op["name"], opset)
    return first


def operators() -> str:
    """A table for each namespace, with a row for the overloads of an operator that start at the same opset."""
    spaces: dict[str, dict[tuple[str, int], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, opset in sorted(first_opsets().items()):
        space, _, rest = name.partition("::")
        op, _, overload = rest.partition(".")
        spaces[space][op, opset].append(overload or "default")
    sections = []
    for space in sorted(spaces, key=lambda space: (space != "aten", space)):
        rows = ([f"`{op}`", ", ".join(names), opset] for (op, opset), names in sorted(spaces[space].items()))
        sections.append(f"### `{space}`\n\n" + table(["Operator", "Overloads", "From opset"], rows))
    return "\n".join(sections)


TABLES = {make.__name__: make for make in (commands, options, diagnostics, profiles, passes, operators)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a table is out of date")
    only_check = parser.parse_args().check
    outdated = []
    for page in sorted(ROOT.glob("docs/**/*.md")):
        old = page.read_text()
        new = GENERATED.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", old)
        if new != old and only_check:
            outdated.append(str(page.relative_to(ROOT)))
        elif new != old:
            page.write_text(new)
    if outdated:
        sys.exit(f"out of date: {', '.join(outdated)}; run scripts/doc_tables.py")


if __name__ == "__main__":
    main()
