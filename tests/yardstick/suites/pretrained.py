"""Pretrained models, downloaded from the Hugging Face Hub by name. They take about 3 GB, so CI leaves them out."""

from __future__ import annotations

from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim

from ..architectures import Named, tokens
from ..case import Case, Inputs, Suite

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def untouched(module: nn.Module, *runs: Inputs) -> Case:
    """Every size that differs between the runs is dynamic. Unlike architectures.case, it changes no weight."""
    shapes: Any = tuple(
        {d: Dim.DYNAMIC for d in range(variants[0].dim()) if len({t.shape[d] for t in variants}) > 1}
        for variants in zip(*runs, strict=True)
    )
    return Case(module.eval(), list(runs), shapes if not isinstance(module, Named | DecodeStep) else (shapes,))


def load(auto: str, name: str) -> nn.Module:
    return getattr(transformers, auto).from_pretrained(name, dtype=torch.float32)


class DecodeStep(nn.Module):
    """Takes ids, a mask and each layer's keys and values; returns the logits and the longer keys and values."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        ids, mask, *past = inputs
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        return [out.logits, *(t for layer in out.past_key_values.layers for t in (layer.keys, layer.values))]


def smollm2() -> Case:
    model = load("AutoModelForCausalLM", SMOLLM2)

    def step(batch: int, new: int, past: int) -> Inputs:
        with torch.no_grad():
            cache = model(tokens(batch, past)[0], use_cache=True).past_key_values
        held = [t.contiguous() for layer in cache.layers for t in (layer.keys, layer.values)]
        return tokens(batch, new)[0], torch.ones(batch, past + new, dtype=torch.int64), *held

    return untouched(DecodeStep(model), step(2, 4, 6), step(3, 1, 11))


def language(auto: str, name: str, **fixed: Any) -> Case:
    return untouched(Named(load(auto, name), ["input_ids", "attention_mask"], **fixed), tokens(2, 12), tokens(3, 21))


def t5() -> Case:
    names = ["input_ids", "attention_mask", "decoder_input_ids"]
    model = Named(load("AutoModelForSeq2SeqLM", "google-t5/t5-small"), names, use_cache=False)
    return untouched(model, (*tokens(2, 12), tokens(2, 7)[0]), (*tokens(3, 21), tokens(3, 9)[0]))


def whisper() -> Case:
    names = ["input_features", "decoder_input_ids"]
    model = Named(load("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny"), names, use_cache=False)
    return untouched(model, *((torch.randn(2, 80, 3000), tokens(2, length)[0]) for length in (7, 9)))


def pictures(model: nn.Module) -> Case:
    return untouched(model, (torch.randn(2, 3, 224, 224),), (torch.randn(3, 3, 224, 224),))


CASES: Suite = {
    "resnet50": lambda: pictures(timm.create_model("resnet50.a1_in1k", pretrained=True)),
    "distilbert": lambda: language("AutoModel", "distilbert/distilbert-base-uncased"),
    "gpt2": lambda: language("AutoModelForCausalLM", "openai-community/gpt2", use_cache=False),
    "t5": t5,
    "whisper": whisper,
    "vit": lambda: pictures(
        Named(load("AutoModelForImageClassification", "google/vit-base-patch16-224"), ["pixel_values"])
    ),
    "detr": lambda: pictures(Named(load("AutoModelForObjectDetection", "facebook/detr-resnet-50"), ["pixel_values"])),
    "smollm2": smollm2,
}
