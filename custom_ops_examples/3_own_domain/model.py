"""Saves a model with an operator of its own, and what it gives for one input."""

import numpy as np
import torch


@torch.library.custom_op("signal::running_median", mutates_args=())
def running_median(x: torch.Tensor, radius: int = 1) -> torch.Tensor:
    """The median of the 2 * radius + 1 values around each one along the last axis, with the ends repeated."""
    length = x.shape[-1]
    around = torch.arange(length)[:, None] + torch.arange(-radius, radius + 1)
    return x[..., around.clamp(0, length - 1)].median(-1).values


@running_median.register_fake
def _(x: torch.Tensor, radius: int = 1) -> torch.Tensor:
    return torch.empty_like(x)


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.linear(x)
        detail: torch.Tensor = running_median(hidden) - running_median(hidden, 2)
        return detail


model, x = Model().eval(), torch.randn(2, 8)
torch.export.save(torch.export.export(model, (x,)), "model.pt2")
np.savez("data.npz", x=x.numpy(), output=model(x).detach().numpy())
