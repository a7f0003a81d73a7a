"""Compares opweave's graphs with those of torch.onnx.export(dynamo=True): nodes, and latency in onnxruntime.

    PYTHONPATH=tests python -m yardstick build models
    python scripts/benchmark_inference.py ~/.cache/yardstick/models/*.pt2

The suite benchmark.latency has bert-base-uncased and SmolLM2, for use with --pack microsoft.

Both export the same .pt2 file, and run on the first inputs in the .npz beside it, on one thread with onnxruntime's
default optimizations. The two take turns, and each one's median counts. PyTorch's exporter needs onnxscript 0.7.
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
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch

OPWEAVE = os.environ.get("OPWEAVE", Path(__file__).resolve().parent.parent / "build/release/bin/opweave")
LEAST_RUNS = 5


def export_with_opweave(program: Path, out: Path, opset: int, flags: list[str]) -> None:
    command = [str(part) for part in (OPWEAVE, "export", program, "-o", out, "--opset", opset, *flags)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)


def export_with_pytorch(program: Path, out: Path, opset: int) -> None:
    with contextlib.redirect_stderr(io.StringIO()):
        torch.onnx.export(torch.export.load(program), f=out, opset_version=opset, dynamo=True, verbose=False)


def count_nodes(model: Path) -> int:
    return sum(node.op_type != "Constant" for node in onnx.load(model, load_external_data=False).graph.node)


def runner(model: Path, data: Path) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with np.load(data) as arrays:
        feed = {value.name: arrays[f"run0_in{i}"] for i, value in enumerate(session.get_inputs())}
    run = functools.partial(session.run, None, feed)
    run()
    return run


def median_milliseconds(runners: list[Callable[[], object]], seconds: float) -> list[float]:
    times: list[list[float]] = [[] for _ in runners]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < LEAST_RUNS:
        for run, taken in zip(runners, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(time.perf_counter() - start)
    return [1000 * statistics.median(taken) for taken in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--opset", type=int, default=18)
    parser.add_argument("--pack", action="append", default=[], help="a domain pack for opweave's file")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each pair of files")
    parser.add_argument("--keep", type=Path, help="a folder that keeps PyTorch's files for the next run")
    args = parser.parse_args()
    packs = [word for name in args.pack for word in ("--pack", name)]
    node_ratios, time_ratios = [], []
    print(f"{'model':24}{'nodes':>7}{'dynamo':>8}{'ms':>10}{'dynamo':>10}")
    for program in args.programs:
        with tempfile.TemporaryDirectory() as scratch:
            ours, data = Path(scratch) / "model.onnx", program.with_suffix(".npz")
            theirs = (args.keep or Path(scratch)) / f"{program.stem}.{args.opset}.onnx"
            theirs.parent.mkdir(parents=True, exist_ok=True)
            export_with_opweave(program, ours, args.opset, packs)
            try:
                if not theirs.exists():
                    export_with_pytorch(program, theirs, args.opset)
                peer = runner(theirs, data)
            except Exception as error:
                print(f"{program.stem:24}left out, PyTorch's exporter fails: {' '.join(str(error).split())[:80]}")
                continue
            nodes = count_nodes(ours), count_nodes(theirs)
            times = median_milliseconds([runner(ours, data), peer], args.seconds)
        print(f"{program.stem:24}{nodes[0]:7}{nodes[1]:8}{times[0]:10.3f}{times[1]:10.3f}", flush=True)
        node_ratios.append(nodes[0] / nodes[1])
        time_ratios.append(times[0] / times[1])
    if not node_ratios:
        return 1
    means = [statistics.geometric_mean(ratios) for ratios in (node_ratios, time_ratios)]
    print(f"opweave / dynamo, geometric mean of {len(node_ratios)}: nodes {means[0]:.3f}, latency {means[1]:.3f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
