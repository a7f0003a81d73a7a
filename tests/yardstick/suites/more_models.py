"""More architectures than `models` has, and some of both in other dtypes or decomposed."""

from __future__ import annotations

import dataclasses
from typing import Any

import timm
import torch
from torch import nn
from torchvision import models as tv

from ..architectures import SMALL_TEXT, Named, case, images, text, tokens, transformer, translation, vision_transformer
from ..case import Case, Suite, tensors
from . import models
from .models import CAUSAL, SMALL_PAIR, SMALL_VISION


class InPrecision(nn.Module):
    """A model in another dtype, with float32 inputs."""

    def __init__(self, model: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.dtype = model.to(dtype), dtype

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        return tensors(self.model(*(x.to(self.dtype) if x.is_floating_point() else x for x in inputs)))


def in_precision(name: str, dtype: torch.dtype) -> Case:
    plain = models.CASES[name]()
    shapes = plain.dynamic_shapes if isinstance(plain.module, Named) else (plain.dynamic_shapes,)
    return Case(InPrecision(plain.module, dtype), plain.runs, shapes)


def decomposed(name: str) -> Case:
    return dataclasses.replace(models.CASES[name](), decompose=True)


def from_timm(name: str, size: int, other_size: int | None = None, **settings: Any) -> Case:
    return images(timm.create_model(name, num_classes=10, **settings), size, other_size)


def speech(kind: str, **config: Any) -> Case:
    model = Named(transformer(kind, **SMALL_VISION, conv_dim=[32] * 7, **config), ["input_values"])
    return case(model, (torch.randn(2, 4000),), (torch.randn(3, 6400),))


def mamba() -> Case:
    model = Named(transformer("mamba", **SMALL_TEXT, state_size=4, use_cache=False), ["input_ids"])
    return case(model, tokens(2, 6)[:1], tokens(3, 6)[:1])


def video_resnet() -> Case:
    model = nn.Sequential(*list(tv.video.r2plus1d_18().children())[:3], nn.AdaptiveAvgPool3d(1))
    return case(model, (torch.randn(2, 3, 4, 32, 32),), (torch.randn(3, 3, 6, 32, 32),))


def unet() -> Case:
    def step(layer: nn.Module, channels: int) -> nn.Module:
        return nn.Sequential(layer, nn.BatchNorm2d(channels), nn.LeakyReLU(0.2, inplace=True))

    down = [step(nn.Conv2d(3, 8, 4, 2, 1, padding_mode="reflect"), 8), nn.InstanceNorm2d(8), nn.MaxPool2d(2)]
    up = [step(nn.ConvTranspose2d(8, 8, 4, 2, 1, groups=2), 8), nn.GroupNorm(2, 8), nn.PixelShuffle(2)]
    return images(nn.Sequential(*down, *up, nn.Upsample(scale_factor=2, mode="bicubic"), nn.Tanh()), 32, 48)


GROUPED = {"num_key_value_heads": 2, "head_dim": 16}

CASES: Suite = {
    # torchvision
    "squeezenet": lambda: images(tv.squeezenet1_1(num_classes=10), 64),
    "regnet_y": lambda: images(tv.regnet_y_400mf(num_classes=10), 64, 96),
    "maxvit": lambda: images(tv.MaxVit((64, 64), 16, 2, [16, 32], [1, 1], 8, 0.0, num_classes=10), 64),
    "swin_v2": lambda: images(
        tv.SwinTransformer([4, 4], 32, [2], [2], [4, 4], block=tv.swin_transformer.SwinTransformerBlockV2), 32
    ),
    "lraspp": lambda: images(tv.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), 96),
    "video_resnet": video_resnet,
    "unet": unet,
    # timm
    "mlp_mixer": lambda: from_timm("mixer_s16_224", 64, img_size=64),
    "poolformer": lambda: images(timm.models.MetaFormer(depths=(1, 1), dims=(16, 32), num_classes=10), 64, 96),
    "nfnet": lambda: from_timm("test_nfnet", 64),
    "levit": lambda: from_timm("levit_128s", 64, img_size=64, depth=(1, 1, 1)),
    "xcit": lambda: from_timm("xcit_nano_12_p16_224", 64, img_size=64, depth=2),
    "eva02": lambda: from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "ghostnet": lambda: from_timm("ghostnetv2_100", 64),
    "edgenext": lambda: from_timm("edgenext_xx_small", 64, depths=(1, 2, 2, 2)),
    "resnest": lambda: from_timm("resnest14d", 64),
    # transformers
    "albert": lambda: text("albert", embedding_size=32),
    "mpnet": lambda: text("mpnet"),
    "modernbert": lambda: text(
        "modernbert", local_attention=8, bos_token_id=0, eos_token_id=2, cls_token_id=0, sep_token_id=2
    ),
    "convbert": lambda: text("convbert", embedding_size=64),
    "bloom": lambda: text("bloom", CAUSAL),
    "opt": lambda: text("opt", CAUSAL, ffn_dim=128, word_embed_proj_dim=32),
    "gpt_neox": lambda: text("gpt_neox", CAUSAL),
    "gptj": lambda: text("gptj", CAUSAL, rotary_dim=8),
    "falcon": lambda: text("falcon", CAUSAL),
    "phi3": lambda: text("phi3", CAUSAL, num_key_value_heads=2),
    "gemma2": lambda: text("gemma2", CAUSAL, **GROUPED, sliding_window=8),
    "mamba": mamba,
    "marian": lambda: translation("marian", **SMALL_PAIR, pad_token_id=1, decoder_start_token_id=1),
    "beit": lambda: vision_transformer("beit", 64, **SMALL_VISION, image_size=64, use_relative_position_bias=True),
    "yolos": lambda: vision_transformer(
        "yolos", 64, "AutoModelForObjectDetection", **SMALL_VISION, image_size=[48, 80]
    ),
    "wavlm": lambda: speech("wavlm"),
    # Variants
    "resnet18_float16": lambda: in_precision("resnet18", torch.float16),
    "bert_float16": lambda: in_precision("bert", torch.float16),
    "llama_float16": lambda: in_precision("llama", torch.float16),
    "llama_float64": lambda: in_precision("llama", torch.float64),
    "bert_float64": lambda: in_precision("bert", torch.float64),
    "recommender_float64": lambda: in_precision("recommender", torch.float64),
    "resnet18_decomposed": lambda: decomposed("resnet18"),
    "vit_decomposed": lambda: decomposed("vit"),
    "llama_decomposed": lambda: decomposed("llama"),
    "t5_decomposed": lambda: decomposed("t5"),
}
