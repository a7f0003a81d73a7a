"""Saves a model whose layers have ONNX operators of their own at opset 20, and none at opset 11."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.GELU()).eval()
torch.export.save(torch.export.export(model, (torch.randn(1, 8),)), "model.pt2")
