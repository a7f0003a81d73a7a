"""Times opweave beside cp and PyTorch's two exporters, as whole processes at opset 18, and prints Markdown tables.

Each model's figures are saved as soon as they are measured, so a second run goes on where the first one stopped.
"""

import argparse
import fnmatch
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import measure, tables

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PEERS = ["dynamo", "torchscript"]
TABLES = {
    "pretrained": tables.each_model,
    "large": tables.each_model,
    "live": tables.from_live,
    "scaling": tables.growth,
    "models": tables.means,
}
SUITES = {"pretrained": "benchmark.pretrained", "large": "large", "models": "models"}
OPSETS_TO_JUDGE = {"pretrained": [9, 10, 13, 18, 26], "large": [18], "models": []}
LIVE = ["resnet50", "bert_base"]
SYNTHETIC = ["plain_chain", "chain_of_writes", "wide_graph"]


def jobs_of(part: str, args: argparse.Namespace, out: Path) -> dict[str, Callable[[], measure.Figures]]:
    if part == "scaling":
        return {kind: functools.partial(measure.scaling, kind, [2_000, 20_000], out) for kind in SYNTHETIC}
    if part == "live":
        return {name: functools.partial(measure.live, "large", name, out, args.peers) for name in LIVE}
    suite, programs = SUITES[part], CACHE / "yardstick"
    command = [sys.executable, "-m", "yardstick", "build", suite, "--cache", str(programs), "--only", args.only]
    subprocess.run([*command, "--jobs", "1"], check=True, stdout=sys.stderr)
    return {
        file.stem: functools.partial(
            measure.model, suite, file.with_suffix(".pt2"), out, args.peers, OPSETS_TO_JUDGE[part]
        )
        for file in sorted((programs / suite).glob("*.npz"))
    }


def run_part(part: str, args: argparse.Namespace) -> tables.Results:
    record = args.results / f"{part}.json"
    results = json.loads(record.read_text()) if record.exists() else {}
    if args.print_only:
        return results
    with tempfile.TemporaryDirectory(dir=args.results) as scratch:
        for name, job in jobs_of(part, args, Path(scratch, "model.onnx")).items():
            complete = name in results and (part == "scaling" or all(peer in results[name] for peer in args.peers))
            if fnmatch.fnmatch(name, args.only) and (args.again or not complete):
                print(f"measuring {part}/{name}", file=sys.stderr)
                results[name] = job()
                record.with_suffix(".new").write_text(json.dumps(results, indent=1))
                record.with_suffix(".new").replace(record)
    return results


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {processor[1] if processor else os.uname().machine}, {gibibytes:.0f} GiB of memory"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="measure only the models of this name")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="which of PyTorch's exporters to run")
    parser.add_argument("--again", action="store_true", help="measure again what has been measured")
    parser.add_argument("--print-only", action="store_true", help="measure nothing")
    parser.add_argument("--results", type=Path, default=CACHE / "opweave/benchmark", help="figures and outputs go here")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(TABLES):
        parser.error(f"there is no part {unknown.pop()}")
    args.results.mkdir(parents=True, exist_ok=True)
    print(machine())
    for part in args.parts or TABLES:
        if results := run_part(part, args):
            print(f"\n### {part}\n\n{TABLES[part](results)}", flush=True)


if __name__ == "__main__":
    main()
