#!/usr/bin/env python3
"""Rewrites docs/reference/operators.md from the packs of the command that OPWEAVE names, by default the release build's."""

import argparse
import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OPWEAVE = os.environ.get("OPWEAVE", str(ROOT / "build/release/bin/opweave"))
INTRODUCTION = """\
# Operators

`scripts/operator_table.py` writes this page from the packs. `opweave ops --opset N` gives the same list with your own
packs, and `opweave explain OP` shows an operator's rules. [Coverage](coverage.md) has the scores.

- "From opset" is the first opset at which the operator exports. Some arguments, dtypes or sizes need a later one,
  and the refusal says why.
- In-place and `out=` forms follow from the functional one, and are not listed.
- All of Core ATen is here. For an `aten` operator that is missing, call
  `run_decompositions()` on the program before saving it.
- From opset 22 onnxruntime has no kernels for random numbers, so the default profile refuses those operators there.
"""


def listing(*arguments: str) -> Any:
    return json.loads(subprocess.run([OPWEAVE, *arguments, "--json"], capture_output=True, check=True).stdout)


def first_opsets() -> dict[str, int]:
    """Of every operator but the building blocks, which no program holds."""
    packs = [pack for pack in listing("packs") if pack["kind"] == "opset"]
    first: dict[str, int] = {}
    for opset in range(min(pack["first_opset"] for pack in packs), max(pack["last_opset"] for pack in packs) + 1):
        for op in listing("ops", "--opset", str(opset)):
            if not op["name"].startswith("weave::"):
                first.setdefault(op["name"], opset)
    return first


def page(first: dict[str, int]) -> str:
    """A table for each namespace, with a row for the overloads of an operator that start at the same opset."""
    tables: dict[str, dict[tuple[str, int], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, opset in sorted(first.items()):
        space, _, rest = name.partition("::")
        op, _, overload = rest.partition(".")
        tables[space][op, opset].append(overload or "default")
    lines = [INTRODUCTION]
    for space in sorted(tables, key=lambda space: (space != "aten", space)):
        lines += [f"## `{space}`", "", "| Operator | Overloads | From opset |", "|---|---|--:|"]
        lines += [f"| `{op}` | {', '.join(names)} | {opset} |" for (op, opset), names in sorted(tables[space].items())]
        lines.append("")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--print", action="store_true", help="print the page instead")
    only_print = parser.parse_args().print
    text = page(first_opsets())
    if only_print:
        print(text, end="")
    else:
        (ROOT / "docs/reference/operators.md").write_text(text)


if __name__ == "__main__":
    main()
