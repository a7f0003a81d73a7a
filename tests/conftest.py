"""Fixtures for the end-to-end tests. Plain functions are in helpers.py."""

import os
import signal
import subprocess
import sys

import pytest

# Cases are built and judged in forked processes, which a thread pool does not survive.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
os.environ["OPWEAVE_VERIFY_IR"] = "1"
for name in ("OPWEAVE_PLUGIN_PATH", "OPWEAVE_FLAGS"):
    os.environ.pop(name, None)

if "OPWEAVE_TORCHAO" in os.environ:  # scripts/test has installed it there
    sys.path.append(os.environ["OPWEAVE_TORCHAO"])

# A shell starts a background job with SIGINT ignored. Children would inherit that, and some tests interrupt them.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("helpers")


@pytest.fixture
def seeded():
    import torch

    torch.manual_seed(0)


@pytest.fixture
def out(tmp_path):
    """Where to export to, in a folder that is empty."""
    folder = tmp_path / "out"
    folder.mkdir()
    return folder / "model.onnx"


@pytest.fixture(scope="session")
def unsupported(tmp_path_factory):
    """A saved program with three operators that no pack declares, of which the first occurs twice."""
    import torch

    library = torch.library.Library("mylib", "FRAGMENT")
    for name in ("first", "second", "third"):
        library.define(f"{name}(Tensor x, float scale=1.0) -> Tensor")
        library.impl(name, lambda x, scale=1.0: x * scale, "CompositeExplicitAutograd")

    class Inner(torch.nn.Module):
        def forward(self, x):
            return torch.ops.mylib.first(x, 2.5)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = torch.nn.Sequential(Inner(), torch.nn.ReLU(), Inner())

        def forward(self, x):
            return torch.ops.mylib.third(torch.ops.mylib.second(self.blocks(x)))

    path = tmp_path_factory.mktemp("unsupported") / "unsupported.pt2"
    torch.export.save(torch.export.export(Model(), (torch.ones(2, 3),)), path)
    return path


@pytest.fixture(scope="session")
def activations(tmp_path_factory):
    """Saved programs, by name, that call one function each."""
    import torch

    from helpers import save
    from yardstick.suites.programs import case

    folder = tmp_path_factory.mktemp("activations")
    x = torch.linspace(-2, 2, 6)
    return {name: save(case(getattr(torch, name), x), folder / name) for name in ("relu", "exp", "sigmoid", "tanh")}


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """The build, installed and then moved."""
    from helpers import BUILD

    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved")
