"""Saves a model with one SiLU in float32 and one in float64, and what it gives for one input."""

import numpy as np
import torch


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = torch.nn.functional.silu(self.linear(x))
        return torch.nn.functional.silu(hidden.double())


model, x = Model().eval(), torch.randn(2, 8)
torch.export.save(torch.export.export(model, (x,)), "model.pt2")
np.savez("data.npz", x=x.numpy(), output=model(x).detach().numpy())
