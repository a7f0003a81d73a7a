"""Weights that a .pt2 file holds in another layout than it records, or not at all."""

import numpy as np
import pytest
import torch
from torch import nn

from archives import Graph
from helpers import run
from test_interface import assert_close, export, outputs_of
from yardstick.suites.programs import Holder

BASE = torch.arange(60.0).view(3, 4, 5)


def saved_from_a_gpu(path, copy, *views):
    """As torch.export.save writes views of one storage, of which `copy` reaches the host. Returns x + each view."""
    graph = Graph()
    for i, view in enumerate(views):
        graph.weight(f"w{i}", np.zeros(1, np.float32), list(view.shape), list(view.stride()))
        graph.weights[f"w{i}"]["path_name"] = "w0"
        graph.weights[f"w{i}"]["tensor_meta"].update(
            device={"type": "cuda", "index": 0}, storage_offset={"as_int": view.storage_offset()}
        )
    graph.storages = {"data/weights/w0": bytes(copy.untyped_storage())}
    x = graph.input("x", [1])
    sums = [graph.node("aten.add.Tensor", list(v.shape), {"self": x, "other": f"w{i}"}) for i, v in enumerate(views)]
    return graph.save(path, *sums)


def assert_gives(program, out, *views):
    export(program, out)
    for got, view in zip(outputs_of(out, torch.zeros(1)).values(), views, strict=True):
        assert_close(got, view)


@pytest.mark.parametrize(
    "view",
    [
        BASE,
        BASE.permute(2, 0, 1),
        BASE[1:].transpose(0, 2),
        BASE[:, :, 1:3],
        BASE[:, ::2].permute(1, 2, 0),
        torch.meshgrid(torch.arange(3.0), torch.arange(4.0), indexing="ij")[0],
        torch.meshgrid(torch.arange(3.0), torch.arange(4.0), indexing="ij")[1],
        BASE[1].T[:, None].expand(5, 2, 4),
        BASE.flatten().unfold(0, 4, 1),
    ],
)
def test_a_view_of_gpu_memory(tmp_path, out, view):
    assert_gives(saved_from_a_gpu(tmp_path / "m.pt2", view.to(copy=True), view), out, view)


def test_views_that_share_gpu_memory(tmp_path, out):
    views = BASE[0, :, :2], BASE[1], BASE[0].T
    assert_gives(saved_from_a_gpu(tmp_path / "m.pt2", BASE[:2].clone(), *views), out, *views)
    views = BASE[..., :3], BASE[0, :2, 3:]
    program = saved_from_a_gpu(tmp_path / "m.pt2", views[0].clone(), *views)
    assert "move the model to the CPU" in run("export", program, "-o", out, status=1).stderr


def test_a_weight_without_data_matters_only_if_it_is_used(tmp_path, out):
    def forward(m, x):
        early = x.to("meta") @ m.head.weight.t()[:, :2]
        return m.body(x), early

    x = torch.ones(2, 4)
    parts = {"body": nn.Linear(4, 4), "head": nn.Linear(4, 4, device="meta")}
    torch.export.save(torch.export.export(Holder(lambda m, x: m.body(x), **parts), (x,)), tmp_path / "unused.pt2")
    torch.export.save(torch.export.export(Holder(forward, **parts), (x,)), tmp_path / "used.pt2")
    for name, flags in (("unused.pt2", []), ("used.pt2", ["--cut", "body"])):
        export(tmp_path / name, out, *flags)
        assert_close(*outputs_of(out, x).values(), parts["body"](x))
    for command in ("export", "inspect"):
        assert "'head.weight' has no data" in run(command, tmp_path / "used.pt2", status=1).stderr
