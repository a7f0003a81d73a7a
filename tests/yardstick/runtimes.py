"""The runtimes that run an exported file. Each is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], list[Any]]
Runtime = Callable[[Path, list[str]], Run]
"""Loads a model, given the names of its outputs. The feeds come in the order of its inputs."""


def onnxruntime(path: Path, outputs: list[str], optimized: bool = False) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(outputs, feeds)


def openvino(path: Path, outputs: list[str]) -> Run:
    import openvino as ov

    # Left to itself it computes in bfloat16 where the processor can.
    model = ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
    used = {name for port in model.inputs for name in port.get_names()}

    def run(feeds: Feeds) -> list[Any]:
        results = model({name: array for name, array in feeds.items() if name in used})
        return [results[i] for i in range(len(outputs))]

    return run


def opencv(path: Path, outputs: list[str]) -> Run:
    import cv2

    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(str(path))

    def run(feeds: Feeds) -> list[Any]:
        for name, array in feeds.items():
            net.setInput(array, name)
        return list(net.forward(outputs))

    return run


def tract(path: Path, _: list[str]) -> Run:
    import tract as library

    model = library.onnx().load(path).into_model().into_runnable()
    return lambda feeds: [result.to_numpy() for result in model.run(list(feeds.values()))]


RUNTIMES: dict[str, Runtime] = {"onnxruntime": onnxruntime, "openvino": openvino, "opencv": opencv, "tract": tract}
