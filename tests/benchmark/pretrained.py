"""Two published models with their trained weights, as a yardstick suite. They are downloaded on first use."""

import timm
import torch
import transformers
from torch.export import Dim

from yardstick.architectures import Named, tokens
from yardstick.case import Case, Suite


def resnet50() -> Case:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    return Case(model, [(torch.randn(batch, 3, 224, 224),) for batch in (2, 3)], ({0: Dim.DYNAMIC},))


def distilbert() -> Case:
    model = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
    sizes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    named = Named(model, ["input_ids", "attention_mask"]).eval()
    return Case(named, [tokens(2, 12), tokens(3, 21)], ((sizes, sizes),))


CASES: Suite = {"resnet50.a1_in1k": resnet50, "distilbert-base-uncased": distilbert}
