"""Compares the latency in onnxruntime of opweave's files with that of PyTorch's exporters' files.

    export PYTHONPATH=tests
    python -m yardstick build benchmark.latency
    python scripts/benchmark_inference.py --suite benchmark.latency --pack microsoft \\
        ~/.cache/yardstick/benchmark.latency/*.pt2

opweave and the dynamo exporter read the same .pt2 file; the TorchScript exporter traces the suite's live module. Each
file runs on the first inputs in the .npz beside the program, on one thread with onnxruntime's default optimizations.
The files take turns, and are timed in CPU time. A speedup is the median over the rounds of the peer's time divided by
opweave's, with its quartiles. The dynamo exporter needs onnxscript 0.7.
"""

import argparse
import contextlib
import functools
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from yardstick.__main__ import make_case, one_line
from yardstick.exporters import EXPORTERS

OPWEAVE = os.environ.get("OPWEAVE", Path(__file__).resolve().parent.parent / "build/release/bin/opweave")
LEAST_ROUNDS = 5

Runner = Callable[[], object]


def export_with_opweave(program: Path, out: Path, opset: int, packs: list[str]) -> None:
    flags = [word for name in packs for word in ("--pack", name)]
    command = [str(part) for part in (OPWEAVE, "export", program, "-o", out, "--opset", opset, *flags)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)


def count_nodes(model: Path) -> int:
    return sum(node.op_type != "Constant" for node in onnx.load(model, load_external_data=False).graph.node)


def runner(model: Path, data: Path) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with np.load(data) as arrays:
        feed = {value.name: arrays[f"run0_in{i}"] for i, value in enumerate(session.get_inputs())}
    run = functools.partial(session.run, None, feed)
    for _ in range(2):  # the second run allocates by the plan that the first one recorded
        run()
    return run


def milliseconds(runners: dict[str, Runner], seconds: float) -> dict[str, list[float]]:
    """Each round starts with another file, so that none always inherits the same caches."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    order = list(runners)
    end = time.thread_time() + seconds
    while time.thread_time() < end or len(times[order[0]]) < LEAST_ROUNDS:
        for name in order:
            start = time.thread_time()
            runners[name]()
            times[name].append(1000 * (time.thread_time() - start))
        order = order[1:] + order[:1]
    return times


def load_files(program: Path, scratch: Path, args: argparse.Namespace) -> dict[str, tuple[int, Runner]]:
    """By exporter, the number of nodes and what runs the file."""
    files = {}
    data = program.with_suffix(".npz")
    for name, packs in {"opweave": [], "+".join(["opweave", *args.pack]): args.pack}.items():
        out = scratch / f"{name}.onnx"
        export_with_opweave(program, out, args.opset, packs)
        files[name] = count_nodes(out), runner(out, data)
    for peer in ["dynamo", "torchscript"] if args.suite else ["dynamo"]:
        out = (args.keep or scratch) / f"{program.stem}.{peer}.{args.opset}.onnx"
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            if not out.exists():
                with contextlib.redirect_stderr(io.StringIO()):
                    EXPORTERS[peer](program, out, args.opset, lambda: make_case(args.suite, program.stem))
            files[peer] = count_nodes(out), runner(out, data)
        except Exception as error:
            print(f"{program.stem}: the {peer} exporter is left out: {one_line(str(error))[:80]}")
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--opset", type=int, default=18)
    parser.add_argument("--pack", action="append", default=[], help="also time opweave's file with this domain pack")
    parser.add_argument("--suite", help="the programs' yardstick suite, with which the TorchScript exporter joins in")
    parser.add_argument("--seconds", type=float, default=4, help="how long to time the files of each model")
    parser.add_argument("--keep", type=Path, help="a folder that keeps PyTorch's files for the next run")
    args = parser.parse_args()
    all_ratios = defaultdict(list)
    for program in args.programs:
        with tempfile.TemporaryDirectory() as scratch:
            files = load_files(program, Path(scratch), args)
            times = milliseconds({name: run for name, (_, run) in files.items()}, args.seconds)
        print(f"{program.stem}, {len(times['opweave'])} rounds")
        peers = [name for name in files if not name.startswith("opweave")]
        for name, (nodes, _) in files.items():
            line = f"  {name:20}{nodes:6} nodes{statistics.median(times[name]):10.3f} ms"
            for peer in [] if name in peers else peers:
                ratios = [theirs / ours for theirs, ours in zip(times[peer], times[name], strict=True)]
                low, middle, high = statistics.quantiles(ratios, n=4)
                line += f"   {middle:.3f} ({low:.2f} to {high:.2f}) of {peer}'s speed"
                all_ratios[name, peer].append((nodes / files[peer][0], middle))
            print(line, flush=True)
    for (name, peer), pairs in all_ratios.items():
        size, speed = (statistics.geometric_mean(column) for column in zip(*pairs, strict=True))
        print(f"{name} / {peer}, geometric mean of {len(pairs)}: nodes {size:.3f}, speed {speed:.3f}")
    return 0 if all_ratios else 1


if __name__ == "__main__":
    sys.exit(main())
