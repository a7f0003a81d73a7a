"""Runs each family of operators at a real size, in onnxruntime and in eager PyTorch, and prints the ratio of the times.

A program is captured at a small size, with the sizes that then grow left dynamic. Both sides use one thread.
"""

import argparse
import fnmatch
import resource
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import onnxruntime
import torch

from helpers import OPWEAVE
from yardstick import isolate
from yardstick.__main__ import warm_up
from yardstick.suites.programs import case

from .real_sizes import PROGRAMS

MOST_TIMES_EAGER, NEGLIGIBLE_SECONDS, MOST_SECONDS, MOST_BYTES = 20, 0.02, 30, 4 << 30
SMALL = 8


def seconds(job):
    spans = []
    for _ in range(2):
        start = time.thread_time()
        job()
        spans.append(time.thread_time() - start)
    return min(spans)


def measure(name, opset):
    program, inputs, size = PROGRAMS[name]
    torch.manual_seed(0)
    small, large = (x if isinstance(x, tuple) else (x,) for x in (inputs(SMALL), inputs(size)))
    both = case(program, small, large)
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "model.pt2")
        torch.export.save(torch.export.export(both.module, small, dynamic_shapes=both.dynamic_shapes), saved)
        command = [OPWEAVE, "export", saved, "--opset", str(opset)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return "refused"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(saved.with_suffix(".onnx"), options)
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), large, strict=True)}
    signal.alarm(MOST_SECONDS)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    eager, exported = seconds(lambda: program(*large)), seconds(lambda: session.run(None, feed))
    verdict = "quick" if exported <= max(MOST_TIMES_EAGER * eager, NEGLIGIBLE_SECONDS) else "slow"
    verdict += ", with a warning" if "costly" in done.stderr else ""
    return f"{verdict}: {exported / eager:.1f} times eager's {eager * 1000:.1f} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmark.cost", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN", help="of the programs' names")
    parser.add_argument("--opsets", type=int, nargs="+", default=[18])
    args = parser.parse_args()
    names = [name for name in PROGRAMS if any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns)]
    jobs = [(name, opset) for name in names for opset in args.opsets]
    warm_up()
    for (name, opset), result in isolate.each(lambda job: measure(*job), jobs, 1):
        line = f"failed: {' '.join(str(result).split())[:100]}" if isinstance(result, Exception) else result
        print(f"{name}, opset {opset}: {line}", flush=True)


if __name__ == "__main__":
    main()
