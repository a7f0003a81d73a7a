"""Runs and times the processes. It imports nothing heavy: a child's peak memory starts from its parent's size."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Figures = dict[str, Any]
Command = list[str | Path]

CHILD: Command = [sys.executable, "-m", "benchmark.child"]
REPEATS = 9


def timed(command: Command, folder: Path) -> Figures | None:
    """Wall seconds and peak megabytes of a process that writes into `folder`. None if it fails."""
    for file in folder.iterdir():
        file.unlink()
    os.sync()
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        figures = {"seconds": time.perf_counter() - start, "megabytes": usage.ru_maxrss * 1024 / 1e6}
        process.returncode = status
        output.seek(0)
        if status != 0:
            return None
        return figures | (json.loads(output.readlines()[-1]) if command[0] == CHILD[0] else {})


def side_by_side(commands: dict[str, Command], folder: Path) -> dict[str, Figures | None]:
    """The median time and the highest memory of commands that take turns, after one round to warm the caches."""
    # The order changes, since a command gains or loses by the memory that the one before it has freed.
    orders = itertools.islice(itertools.cycle(itertools.permutations(commands)), REPEATS + 1)
    rounds = [{name: timed(commands[name], folder) for name in order} for order in orders][1:]

    def summary(name: str) -> Figures | None:
        runs = [figures for turn in rounds if (figures := turn[name])]
        if len(runs) < REPEATS:
            return None
        seconds = statistics.median(run["seconds"] for run in runs)
        return {"seconds": seconds, "megabytes": max(run["megabytes"] for run in runs)}

    return {name: summary(name) for name in commands}


def opweave(program: Path, out: Path, *flags: str) -> Command:
    return [os.environ["OPWEAVE"], "export", program, "-o", out, *flags]


def verdict(program: Path, out: Path, opset: int) -> str:
    """The yardstick's, on opweave's export."""
    if timed(opweave(program, out, "--opset", str(opset)), out.parent) is None:
        return "refused"
    command = [*CHILD, "verdict", out, program.with_suffix(".npz"), str(opset)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def model(suite: str, program: Path, out: Path, peers: list[str], opsets: list[int]) -> Figures:
    quick: dict[str, Command] = {
        "cp": ["cp", "--reflink=never", program, out],
        "opweave": opweave(program, out),
        "float16": opweave(program, out, "--float16"),
    }
    slow: dict[str, Command] = {
        "dynamo": [*CHILD, "dynamo", program, out],
        "torchscript": [*CHILD, "torchscript", suite, program.stem, out],
    }
    return {
        "bytes": program.stat().st_size,
        **side_by_side(quick, out.parent),
        **{peer: timed(slow[peer], out.parent) for peer in peers},
        "verdicts": {str(opset): verdict(program, out, opset) for opset in opsets},
    }


def live(suite: str, name: str, out: Path, peers: list[str]) -> Figures:
    exporters = ["capture", "opweave", *peers]
    return {exporter: timed([*CHILD, "live", exporter, suite, name, out], out.parent) for exporter in exporters}


def scaling(kind: str, sizes: list[int], out: Path) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        programs = {str(nodes): Path(scratch, f"{nodes}.pt2") for nodes in sizes}
        for nodes, program in programs.items():
            subprocess.run([*CHILD, "synthetic", kind, nodes, program], check=True, stdout=subprocess.DEVNULL)
        return side_by_side({nodes: opweave(program, out) for nodes, program in programs.items()}, out.parent)
