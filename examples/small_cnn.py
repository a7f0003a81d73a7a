"""Writes small_cnn.pt2, an untrained classifier with a dynamic batch size, and small_cnn.npz, what PyTorch gives."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import nn


class SmallCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(8, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(image).mean((2, 3))).softmax(-1)


def main() -> None:
    torch.manual_seed(0)
    model, image = SmallCnn().eval(), torch.randn(2, 1, 28, 28)
    program = torch.export.export(model, (image,), dynamic_shapes={"image": {0: torch.export.Dim("batch")}})
    for node in program.graph.nodes:  # the file is published, so it names no folder of this machine
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File "[^"]*/(examples/|site-packages/)', r'File "\1', trace)
    torch.export.save(program, Path(__file__).with_suffix(".pt2"))
    with torch.no_grad():
        np.savez(Path(__file__).with_suffix(".npz"), image=image, features=model.features(image), out0=model(image))


if __name__ == "__main__":
    main()
