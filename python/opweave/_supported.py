"""Imported before anything of PyTorch's that an old release lacks, to say so plainly."""

import torch

if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 8):
    raise ImportError(
        f"PyTorch {torch.__version__} is installed, and opweave needs 2.8 or later; run `pip install --upgrade torch`"
    )
