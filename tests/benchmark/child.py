"""The benchmark's heavy work, each piece in a process of its own. The last line printed is the answer, as JSON."""

import json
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


def verdict(model: str, expected: str, opset: str) -> str:
    from yardstick.judge import judge

    return judge(Path(model), Path(expected), int(opset)).kind


def synthetic(kind: str, nodes: str, path: str) -> None:
    import archives

    getattr(archives, kind)(Path(path), int(nodes))


JOBS: list[Callable[..., Any]] = [dynamo, torchscript, verdict, synthetic]

if __name__ == "__main__":
    print("\n" + json.dumps({job.__name__: job for job in JOBS}[sys.argv[1]](*sys.argv[2:])))
