"""The benchmark's heavy work, each piece in a process of its own. The last line printed is the answer, as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def dynamo(program: str, out: str) -> dict[str, float]:
    """Imports only what a user's script would."""
    start = time.perf_counter()
    import onnxscript.function_libs.torch_lib.ops  # noqa: F401 (torch.onnx.export would import these later)
    import torch
    import torch._dynamo
    import torch.onnx._internal.exporter._compat

    imports = time.perf_counter() - start
    torch.onnx.export(torch.export.load(program), f=out, opset_version=18, dynamo=True, verbose=False)
    return {"imports": imports}


def torchscript(suite: str, name: str, out: str) -> dict[str, float]:
    """This exporter needs the live model. Making that is not its work, so it is timed to be left out."""
    from yardstick.__main__ import make_case
    from yardstick.exporters import torchscript as export

    import torch  # noqa: F401  # isort: skip

    start = time.perf_counter()
    case = make_case(suite, name)
    left_out = time.perf_counter() - start
    export(Path(), Path(out), 18, lambda: case)
    return {"left_out": left_out}


def live(exporter: str, suite: str, name: str, out: str) -> dict[str, float]:
    """The median time from a live module to its file. A first export, which is not timed, pays for the lazy imports."""
    import torch

    import opweave
    from yardstick.__main__ import make_case
    from yardstick.exporters import torchscript

    case = make_case(suite, name)
    arguments, options = (case.module, case.runs[0], out), {"opset_version": 18, "dynamic_shapes": case.dynamic_shapes}
    export = {
        "capture": lambda: torch.export.export(*arguments[:2], dynamic_shapes=case.dynamic_shapes),
        "opweave": lambda: opweave.export(*arguments, **options),
        "dynamo": lambda: torch.onnx.export(*arguments, **options, dynamo=True, verbose=False),
        "torchscript": lambda: torchscript(Path(), Path(out), 18, lambda: case),
    }[exporter]

    def once() -> float:
        for file in Path(out).parent.iterdir():
            file.unlink()
        start = time.perf_counter()
        export()
        return time.perf_counter() - start

    return {"seconds": statistics.median([once() for _ in range(4)][1:])}


def verdict(model: str, expected: str, opset: str) -> str:
    from yardstick.judge import judge

    return judge(Path(model), Path(expected), int(opset)).kind


def synthetic(kind: str, nodes: str, path: str) -> None:
    import archives

    getattr(archives, kind)(Path(path), int(nodes))


JOBS: list[Callable[..., Any]] = [dynamo, torchscript, live, verdict, synthetic]

if __name__ == "__main__":
    print("\n" + json.dumps({job.__name__: job for job in JOBS}[sys.argv[1]](*sys.argv[2:])))
