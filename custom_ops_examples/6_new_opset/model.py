"""Saves a causal convolution as model.pt2, with an input and PyTorch's output in data.npz."""

import numpy as np
import torch

model = torch.nn.Sequential(torch.nn.ZeroPad1d((3, 0)), torch.nn.Conv1d(6, 6, 4, groups=6), torch.nn.Tanh()).eval()
x = torch.randn(2, 6, 10)
torch.export.save(torch.export.export(model, (x,)), "model.pt2")
np.savez("data.npz", x=x.numpy(), y=model(x).detach().numpy())
