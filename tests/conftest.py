"""Fixtures for the end-to-end tests. Plain functions are in helpers.py."""

import os

import pytest

# Cases are built and judged in forked processes, which a thread pool does not survive.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
for name in ("OPWEAVE_PLUGIN_PATH", "OPWEAVE_FLAGS"):
    os.environ.pop(name, None)

pytest.register_assert_rewrite("helpers")


@pytest.fixture
def out(tmp_path):
    """Where to export to, in a folder that is empty."""
    folder = tmp_path / "out"
    folder.mkdir()
    return folder / "model.onnx"
