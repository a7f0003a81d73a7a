"""Saves a model that computes the slope of GELU at its own gate, and what it gives for one input."""

import numpy as np
import torch


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate = self.linear(x).sigmoid()
        slope: torch.Tensor = torch.ops.aten.infinitely_differentiable_gelu_backward(x, gate)
        return slope


model, x = Model().eval(), torch.randn(2, 8)
torch.export.save(torch.export.export(model, (x,)), "model.pt2")
np.savez("data.npz", x=x.numpy(), output=model(x).detach().numpy())
