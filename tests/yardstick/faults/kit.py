"""What the checks share. A check runs in an empty folder and a process of its own, and raises if it falls short."""

from __future__ import annotations

import copy
import importlib
import os
import re
import resource
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx.reference import ReferenceEvaluator

from ..case import Fn, fresh, tensors

Check = Callable[[], None]
Checks = dict[str, Check]
Model = Callable[..., Any]  # a module, or a plain function, whose inputs are called args_0, args_1...
IN, OUT, MOST_SECONDS, MOST_BYTES = "model.pt2", "out.onnx", 60, 3 << 30
HALF = onnx.TensorProto.FLOAT16


@dataclass
class Done:
    status: int
    said: str  # the messages, without the code and the paths that they echo
    printed: bytes
    seconds: float  # of processor time


def need(holds: object, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)


def write(name: str, text: str) -> str:
    Path(name).write_text(text, encoding="utf-8")
    return name


def module(forward: Callable[..., Any], **members: Any) -> torch.nn.Module:
    made = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(made, name, member)
    return made.eval()


def as_module(model: Model) -> torch.nn.Module:
    return model if isinstance(model, torch.nn.Module) else Fn(model)


def save(model: Model, *inputs: Any, dims: Any = None, **options: Any) -> None:
    dims = (dims,) if dims and not isinstance(model, torch.nn.Module) else dims
    program = torch.export.export(copy.deepcopy(as_module(model)), fresh(inputs), dynamic_shapes=dims, **options)
    torch.export.save(program, IN)


def trace(model: Model, *inputs: Any) -> None:
    torch.jit.trace(as_module(model), fresh(inputs), check_trace=False).save(IN)


def script(source: str) -> Model:
    """Saves a TorchScript module whose `forward` is given as text."""
    (model := torch.jit.ScriptModule()).define(source)
    model.save(IN)
    return model


def without_echoes(text: str) -> str:
    return re.sub(r"(?m)^\s*(\||-->|also at:|arguments:|wrote ).*", "", text)


def opweave(*words: str, stdout: Any = subprocess.PIPE, seconds: int = MOST_SECONDS) -> Done:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))

    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [os.environ["OPWEAVE"], *words]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, preexec_fn=limit, timeout=4 * MOST_SECONDS)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Done(done.returncode, without_echoes(done.stderr.decode(errors="replace")), done.stdout, used)


def export(*flags: str, out: str = OUT, **how: Any) -> Done:
    return opweave("export", IN, "-o", out, *flags, **how)


def export_live(model: torch.nn.Module, *inputs: torch.Tensor, **options: Any) -> Done:
    """Through the Python package, whose warnings may also be Python's."""
    package = importlib.import_module("opweave")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            status, text = 0, str(package.export(model, inputs, OUT, **options))
        except package.ExportError as error:
            status, text = 1, str(error)
    text += "".join(f"\nwarning[]: {w.message}" for w in caught if f"{os.sep}torch{os.sep}" not in w.filename)
    return Done(status, without_echoes(text), b"", 0)


def succeeded(done: Done) -> Done:
    need(done.status == 0, f"exit {done.status}: {done.said}")
    return done


def refused(done: Done, cause: str) -> bool:
    """False if the export succeeded. A refusal must name its cause and leave no model."""
    if done.status != 0:
        need(done.status in (1, 2) and re.search(cause, done.said, re.I), f"exit {done.status}: {done.said}")
        need(not os.path.exists(OUT), "a refusal left a model")
    return done.status != 0


def warned(said: str, cause: str) -> bool:
    messages = re.findall(r"warning\[.*?\]:(.*)", said)
    return any(re.search(cause, re.sub(r"\[\d+\]", "", text), re.I) for text in messages)  # an axis is no bound


def operators(graph: onnx.GraphProto | None = None) -> list[onnx.NodeProto]:
    """The model's nodes, with those of its subgraphs."""
    nodes = list((graph or onnx.load(OUT).graph).node)
    return nodes + [inner for node in nodes for a in node.attribute if a.HasField("g") for inner in operators(a.g)]


def run(*inputs: torch.Tensor, path: str = OUT, literally: bool = False) -> list[np.ndarray]:
    """Floats are fed in the width that the model asks for. On a CPU onnxruntime computes float16 as float32, so
    `literally` uses ONNX's reference evaluator, which rounds each node's result as a GPU does."""
    if literally:
        ports = zip((model := onnx.load(path)).graph.input, inputs, strict=True)
        feed = {p.name: (x.half() if p.type.tensor_type.elem_type == HALF else x).numpy() for p, x in ports}
        return list(map(np.asarray, ReferenceEvaluator(model).run(None, feed)))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    ports = zip(session.get_inputs(), inputs, strict=True)
    return session.run(None, {p.name: (x.half() if p.type == "tensor(float16)" else x).numpy() for p, x in ports})


def difference(model: Model, *inputs: torch.Tensor, tolerance: float = 1e-4, **how: Any) -> str:
    """How the exported model departs from eager PyTorch, or nothing. Floats may differ in width."""
    with torch.no_grad():
        wanted = [(y.float() if y.dtype == torch.bfloat16 else y).numpy() for y in tensors(model(*fresh(inputs)))]
    try:
        results = run(*inputs, **how)
    except Exception as error:
        return "the model does not run: " + str(error).split(" : ")[-1][-160:]
    if len(results) < len(wanted):
        return f"{len(results)} outputs for {len(wanted)}"
    for got, want in zip(results, wanted, strict=False):
        floats = got.dtype.kind == want.dtype.kind == "f"
        if got.shape != want.shape or not (floats or got.dtype == want.dtype):
            return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
        close = np.isclose(got, want, tolerance, tolerance, equal_nan=True) if floats else got == want
        if not close.all():
            return f"{got[~close].flat[0]} for {want[~close].flat[0]}"
    return ""


def same(model: Model, *inputs: torch.Tensor, **how: Any) -> None:
    need(not (problem := difference(model, *inputs, **how)), problem)
