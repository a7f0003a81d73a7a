"""Runs a model in another toolchain, in a process of its own, since some abort on what they cannot take."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

RKNN_PYTHON = os.environ.get("OPWEAVE_RKNN_PYTHON")
"""RKNN-Toolkit2 needs an older NumPy and onnx, so scripts/test-rknn gives it an environment of its own."""


def rknn(path, _):
    from rknn.api import RKNN

    toolkit = RKNN()
    toolkit.config(target_platform="rk3588")
    assert toolkit.load_onnx(str(path)) == 0 and toolkit.build(do_quantization=False) == 0
    assert toolkit.init_runtime() == 0
    return lambda feeds: toolkit.inference(list(feeds.values()), data_format=["nchw"] * len(feeds))


class Toolchain:
    """Stands in for a session of onnxruntime."""

    def __init__(self, name, exported):
        self.name, self.exported = name, exported

    def run(self, _, feeds):
        folder, outputs = self.exported.folder, [value.name for value in self.exported.model.graph.output]
        (folder / "job").write_bytes(pickle.dumps((self.name, self.exported.path, outputs, plain(feeds.items()))))
        python = RKNN_PYTHON if self.name == "rknn" else sys.executable
        environment = os.environ | {"CI": "true"}  # OpenVINO then sends no telemetry.
        done = subprocess.run(
            [python, __file__], cwd=folder, env=environment, capture_output=True, text=True, timeout=300, check=False
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-1500:]
        return list(arrays(pickle.loads((folder / "results").read_bytes())).values())


def plain(named):
    """NumPy 1 cannot read NumPy 2's pickles."""
    return {name: (array.tobytes(), str(array.dtype), array.shape) for name, array in named}


def arrays(named):
    import numpy as np

    return {name: np.frombuffer(data, dtype).reshape(shape).copy() for name, (data, dtype, shape) in named.items()}


if __name__ == "__main__":
    from yardstick.runtimes import RUNTIMES

    name, path, outputs, feeds = pickle.loads(Path("job").read_bytes())
    results = {**RUNTIMES, "rknn": rknn}[name](path, outputs)(arrays(feeds))
    Path("results").write_bytes(pickle.dumps(plain(enumerate(results))))
