"""opweave.onnx.export beside the TorchScript exporter, on one call: python -m benchmark.drop_in [MODEL...]."""

import os
import re
import statistics
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import torch

import opweave.onnx
from yardstick.__main__ import make_case
from yardstick.case import tensors

ROUNDS = 5


def mebibytes(process, key):
    return int(re.search(key + r":\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def added_memory(job):
    """The growth of this process, and the whole of its child."""
    peaks, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.005):
            with suppress(OSError, TypeError):
                for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                    if Path(f"/proc/{child}/comm").read_text().strip() == "opweave":
                        peaks.append(mebibytes(child, "VmHWM"))

    Path("/proc/self/clear_refs").write_text("5")
    before = mebibytes("self", "VmRSS")
    threading.Thread(target=watch).start()
    job()
    done.set()
    return mebibytes("self", "VmHWM") - before + max(peaks)


def seconds(job):
    """Of the processor, with those of child processes."""
    start = time.process_time() + sum(os.times()[2:4])
    job()
    return time.process_time() + sum(os.times()[2:4]) - start


def measure(name, folder):
    case = make_case("large", name)
    model, example, runs = case.module.eval(), case.runs[0], list(map(tensors, case.runs))
    axes = {
        f"x{i}": [axis for axis in range(variants[0].dim()) if len({each.shape[axis] for each in variants}) > 1]
        for i, variants in enumerate(zip(*runs, strict=True))
    }
    call = {"f": f"{folder}/m.onnx", "opset_version": 18, "dynamo": False, "input_names": [*axes], "dynamic_axes": axes}
    jobs = [
        lambda: torch.export.export(model, example, dynamic_shapes=case.dynamic_shapes),
        lambda: opweave.onnx.export(model, example, **call),
        lambda: torch.onnx.export(model, example, **call),
    ]
    opweave.onnx.export(torch.nn.ReLU(), torch.ones(1), call["f"])  # pays for the imports
    memory = added_memory(jobs[1]) * 2**20 / sum(weight.nbytes for weight in model.state_dict().values())
    rounds = [[seconds(job) for job in jobs] for _ in range(ROUNDS + 1)][1:]
    capture, ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"| `{name}` | {capture:.2f} s | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.2f}x | {memory:.2f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for model_name in sys.argv[1:] or ["resnet50", "bert_base"]:
            measure(model_name, scratch)
