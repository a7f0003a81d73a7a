"""Scores whole suites, and prints a Markdown table for each, with PyTorch's two exporters beside opweave.

Each model runs with onnxruntime's optimiser off and on. The sweep fails if a verdict is invalid, wrong or a crash, or
if too few operators pass. `growth` is no suite, but the yardstick's timed checks.
"""

import argparse
import csv
import fnmatch
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from helpers import JOBS, ROOT, verdicts, warm_up_judge
from yardstick import isolate
from yardstick.__main__ import KINDS, one_line
from yardstick.judge import Verdict

EVERY_OPSET = range(9, 27)
SOME_OPSETS = (9, 11, 13, 18, 26)
SUITES = {
    "programs": EVERY_OPSET,
    "field": EVERY_OPSET,
    "reports": EVERY_OPSET,
    "legacy": EVERY_OPSET,
    "models": EVERY_OPSET,
    "operators": EVERY_OPSET,
    "variants.phase": SOME_OPSETS,
    "variants.int32": SOME_OPSETS,
    "variants.decomposed": SOME_OPSETS,
}
GROWTH = "growth"
PEERS = ("dynamo", "torchscript")
# How many cases of `operators` must pass, by opset and at any other.
FLOORS, OTHER_FLOOR = {9: 1317, 13: 1317, 18: 1317}, 1314
# The saved program itself gives other values than the eager run that it is compared with.
DIFFER_IN_PYTORCH = {"variants.decomposed": ("linspace-i64", "linspace.tensor_overload-i64")}


def programs_of(suite, options):
    """Builds the cases that the cache lacks."""
    folder = options.cache / suite
    if options.build:
        flags = ["--cache", options.cache, "--only", options.only, "--jobs", str(JOBS)]
        subprocess.run([sys.executable, "-m", "yardstick", "build", suite, *flags], stdout=sys.stderr, check=True)
    names = fnmatch.filter(sorted(path.stem for path in folder.glob("*.npz")), options.only)
    if not names:
        sys.exit(f"no case of {suite} matches {options.only}")
    return {name: folder / f"{name}.pt2" for name in names}


def score(programs, opsets):
    """The verdicts by opset and case. Each case has a fork of this process, so that a crash costs only that case."""
    results = {opset: {} for opset in opsets}
    for name, found in isolate.each(lambda name: verdicts(programs[name], opsets), programs, JOBS):
        for opset in opsets:
            results[opset][name] = Verdict("crash", str(found)) if isinstance(found, Exception) else found[opset]
    return results


def peer_cell(rows, column):
    if not rows or column not in rows[0]:
        return ""
    counts = Counter(row[column] for row in rows)
    return f"{counts['pass']} ({counts['invalid'] + counts['wrong'] + counts['crash']})"


def table(suite, names, results):
    recorded = ROOT / f"tests/yardstick/peers/{suite}.csv"
    peers = PEERS if recorded.exists() else ()
    rows = [row for row in csv.DictReader(recorded.read_text().splitlines()) if row["case"] in names] if peers else []
    lines = [["Opset", *KINDS, *(f"{peer}: pass (defective)" for peer in peers)]]
    lines.append(["--:"] * len(lines[0]))
    for opset, found in results.items():
        counts = Counter(verdict.kind for verdict in found.values())
        lines.append([opset, *(counts[kind] for kind in KINDS), *(peer_cell(rows, f"{p}_{opset}") for p in peers)])
    return f"### `{suite}`: {len(names)} cases\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def defects(suite, results):
    """Those that are opweave's, as lines, and the names of the cases that no exporter can pass."""
    ours, pytorchs = [], set()
    for opset, found in results.items():
        for name, verdict in sorted(found.items()):
            if verdict.kind == "wrong" and name in DIFFER_IN_PYTORCH.get(suite, ()):
                pytorchs.add(name)
            elif verdict.kind not in ("pass", "refused"):
                ours.append(f"`{name}` at opset {opset}: {verdict.kind}: {one_line(verdict.detail)}")
    return ours, sorted(pytorchs)


def shortfalls(results):
    for opset, found in results.items():
        floor = FLOORS.get(opset, OTHER_FLOOR)
        if sum(verdict.kind == "pass" for verdict in found.values()) < floor:
            yield f"Fewer than {floor} cases pass at opset {opset}."


def sweep(suite, options):
    """Prints and writes one suite's results, and says whether they are good."""
    programs = programs_of(suite, options)
    results = score(programs, options.opsets or SUITES.get(suite, EVERY_OPSET))
    failures, pytorchs = defects(suite, results)
    if suite == "operators" and options.only == "*":
        failures += shortfalls(results)
    notes = failures + [
        f"`{name}` counts as wrong, but PyTorch's decomposed program differs from eager PyTorch itself."
        for name in pytorchs
    ]
    text = table(suite, programs, results) + "\n" + "".join(f"- {note}\n" for note in notes)
    print(text, flush=True)
    (options.out / f"{suite}.md").write_text(text)
    plain = {
        opset: {name: {"kind": v.kind, "detail": one_line(v.detail), "nodes": v.nodes} for name, v in found.items()}
        for opset, found in results.items()
    }
    (options.out / f"{suite}.json").write_text(json.dumps(plain, indent=1, sort_keys=True))
    return not failures


def check_growth():
    return subprocess.run([sys.executable, "-m", "yardstick.faults", GROWTH], check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="scripts/sweep", description=__doc__)
    everything = [*SUITES, GROWTH]
    parser.add_argument("suites", nargs="*", default=everything, help=f"by default {', '.join(everything)}")
    parser.add_argument("--opsets", type=int, nargs="+", help=f"by default all, but {SOME_OPSETS} for the variants")
    parser.add_argument("--only", default="*", help="a glob of case names")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/yardstick", help="holds the built suites")
    parser.add_argument("--no-build", dest="build", action="store_false", help="score only the cases in the cache")
    parser.add_argument("--out", type=Path, default=ROOT / "build/sweep", help="gets SUITE.md and SUITE.json")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    warm_up_judge()
    good = [check_growth() if suite == GROWTH else sweep(suite, options) for suite in options.suites]
    return int(not all(good))


if __name__ == "__main__":
    sys.exit(main())
