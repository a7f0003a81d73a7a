"""Needs the installed pack, onnx, onnxruntime, torchvision and transformers."""

from collections import Counter

import onnx
import pytest
import torch
import torchvision
import transformers
from torch.export import Dim

import opweave


def with_statistics(model, images):
    """With the statistics that they start with, batch norms would leave little of the input."""
    for layer in model.modules():
        layer.momentum = None
    model.train()(images)
    return model, (images,), ({0: Dim.DYNAMIC},)


def resnet18():
    return with_statistics(torchvision.models.resnet18(), torch.randn(4, 3, 64, 64))


def mobilenet_v3():
    return with_statistics(torchvision.models.mobilenet_v3_small(), torch.randn(4, 3, 64, 64))


def vit():
    model = torchvision.models.VisionTransformer(64, 16, 2, 4, 64, 128)
    torch.nn.init.normal_(model.heads.head.weight)
    return model, (torch.randn(2, 3, 64, 64),), ({0: Dim.DYNAMIC},)


def distilbert():
    config = transformers.DistilBertConfig(vocab_size=100, dim=64, n_layers=2, n_heads=4, return_dict=False)
    mask = torch.arange(9) < torch.tensor([[9], [5], [0]])
    sizes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    return transformers.DistilBertModel(config), (torch.randint(100, (3, 9)), mask.long()), (sizes, sizes)


FUSED = {
    resnet18: {"Conv": 20},
    mobilenet_v3: {"Conv": 52},
    vit: {"Conv": 1, "LayerNorm": 5, "Gelu": 2, "Attention": 2},
    distilbert: {"LayerNorm": 5, "Gelu": 2, "Attention": 2},
}


@pytest.mark.parametrize("make", FUSED)
def test_a_model_is_fused_as_it_is_and_decomposed(make, tmp_path):
    torch.manual_seed(0)
    model, inputs, sizes = make()
    program = torch.export.export(model.eval(), inputs, dynamic_shapes=sizes)
    for each in (program, program.run_decompositions()):
        opweave.export(each, f=tmp_path / "model.onnx", profile="acme", verify=True)
        graph = onnx.load(tmp_path / "model.onnx").graph
        assert Counter(node.op_type for node in graph.node if node.domain == "com.acme") == FUSED[make]
        constants = {tensor.name for tensor in graph.initializer}
        assert all(constants.issuperset(node.input[1:]) for node in graph.node if node.op_type == "Conv")


@pytest.mark.parametrize(("fuse", "expected"), [(True, ["Conv"]), (False, ["Conv", "Relu"])])
def test_the_option(fuse, expected, tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()).eval()
    options = {"profile": "acme", "pack_options": {"acme.fuse_activations": fuse}, "verify": True}
    opweave.export(model, (torch.randn(1, 3, 8, 8),), tmp_path / "model.onnx", **options)
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node] == expected
