"""Published architectures from torchvision, timm, transformers and torch.nn, with dynamic sizes."""

from __future__ import annotations

import timm
import torch
import transformers
from torch import nn
from torchvision import models as tv

from ..architectures import (
    SMALL_TEXT,
    Named,
    case,
    images,
    text,
    tokens,
    transformer,
    translation,
    vision_transformer,
)  # fmt: skip
from ..case import Case, Suite

CAUSAL = "AutoModelForCausalLM"
SMALL_VISION = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
SMALL_PAIR = {
    "d_model": 64, "encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 4,
    "decoder_attention_heads": 4, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "init_std": 0.1,
}  # fmt: skip


class DecodeStep(nn.Module):
    """A language model that takes and returns its key/value cache, as a server runs it."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformer("llama", CAUSAL, **SMALL_TEXT, num_key_value_heads=2, initializer_range=0.1)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> list:
        cache = transformers.DynamicCache()
        for layer in range(2):
            cache.update(keys[layer], values[layer], layer)
        out = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        return [out.logits, *(t for layer in out.past_key_values.layers for t in (layer.keys, layer.values))]


class Recommender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(200, 16, mode="mean")
        self.dense = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.PReLU(16))
        self.top = nn.Linear(4, 1)

    def forward(self, features: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        both = torch.stack([self.dense(features), self.bag(ids)], dim=1)
        return self.top(torch.einsum("bif,bjf->bij", both, both).flatten(1)).sigmoid()


def decode_step() -> Case:
    def step(batch: int, new: int, past: int) -> tuple[torch.Tensor, ...]:
        mask = torch.ones(batch, past + new, dtype=torch.int64)
        return tokens(batch, new)[0], mask, torch.randn(2, batch, 2, past, 16), torch.randn(2, batch, 2, past, 16)

    return case(DecodeStep(), step(3, 4, 6), step(4, 1, 11))


def whisper() -> Case:
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1)
    model = transformer(
        "whisper", "AutoModelForSpeechSeq2Seq", **SMALL_PAIR, **ids, vocab_size=200, max_source_positions=50
    )
    named = Named(model, ["input_features", "decoder_input_ids"], use_cache=False)
    return case(named, (torch.randn(2, 80, 100), tokens(2, 7)[0]), (torch.randn(3, 80, 100), tokens(3, 9)[0]))


def wav2vec2() -> Case:
    model = Named(transformer("wav2vec2", "AutoModelForCTC", **SMALL_VISION, conv_dim=[32] * 7), ["input_values"])
    return case(model, (torch.randn(2, 4000),), (torch.randn(3, 6400),))


def clip() -> Case:
    model = transformer(
        "clip", text_config={**SMALL_TEXT, "eos_token_id": 2, "bos_token_id": 0},
        vision_config={**SMALL_VISION, "image_size": 64, "patch_size": 16},
    )  # fmt: skip
    named = Named(model, ["input_ids", "attention_mask", "pixel_values"])
    return case(named, (*tokens(2, 12), torch.randn(4, 3, 64, 64)), (*tokens(3, 21), torch.randn(5, 3, 64, 64)))


def raft() -> Case:
    model = Named(tv.optical_flow.raft_small(), ["image1", "image2"], num_flow_updates=2)
    return case(model, (torch.randn(1, 3, 128, 128), torch.randn(1, 3, 128, 128)))


def recurrent(layer: nn.Module) -> Case:
    return case(layer, (torch.randn(2, 9, 8),), (torch.randn(3, 9, 8),))


def nn_transformer() -> Case:
    model = nn.Transformer(32, 4, 2, 2, 64, batch_first=True)
    return case(model, (torch.randn(2, 9, 32), torch.randn(2, 5, 32)), (torch.randn(3, 13, 32), torch.randn(3, 7, 32)))


CASES: Suite = {
    "resnet18": lambda: images(tv.resnet18(), 64, 96),
    "mobilenet_v3": lambda: images(tv.mobilenet_v3_small(), 64, 96),
    "efficientnet_b0": lambda: images(tv.efficientnet_b0(), 64, 96),
    "shufflenet_v2": lambda: images(tv.shufflenet_v2_x0_5(), 64),
    "densenet121": lambda: images(tv.densenet121(), 64),
    "googlenet": lambda: images(tv.googlenet(aux_logits=False, init_weights=False, transform_input=True), 96),
    "convnext": lambda: images(timm.create_model("convnextv2_atto"), 64, 96),
    "vit": lambda: images(tv.VisionTransformer(64, 16, 2, 4, 64, 128), 64),
    "swin": lambda: images(tv.SwinTransformer([4, 4], 32, [2, 2], [2, 4], [7, 7]), 112),
    "mobilevit": lambda: images(timm.create_model("mobilevit_xxs"), 128),
    "tf_efficientnet_lite": lambda: images(timm.create_model("tf_efficientnet_lite0"), 96),
    "deeplab_v3": lambda: images(tv.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None), 96, 128),
    "raft": raft,
    "video_s3d": lambda: case(
        tv.video.s3d().features[:7], (torch.randn(2, 3, 8, 32, 32),), (torch.randn(3, 3, 8, 32, 32),)
    ),
    "segformer": lambda: vision_transformer("segformer", 64, "AutoModelForSemanticSegmentation"),
    "dinov2": lambda: vision_transformer("dinov2", 70, **SMALL_VISION, image_size=56),
    "bert": lambda: text("bert"),
    "distilbert": lambda: text("distilbert", "AutoModelForSequenceClassification", hidden_dim=128),
    "roberta": lambda: text("roberta", "AutoModelForMaskedLM"),
    "deberta_v2": lambda: text("deberta-v2", relative_attention=True, position_buckets=16, pos_att_type=["p2c", "c2p"]),
    "gpt2": lambda: text("gpt2", CAUSAL),
    "llama": lambda: text("llama", CAUSAL, num_key_value_heads=2),
    "llama_decode_step": decode_step,
    "qwen3": lambda: text("qwen3", CAUSAL, num_key_value_heads=2, head_dim=16),
    "mixtral": lambda: text("mixtral", CAUSAL, num_key_value_heads=2, num_local_experts=4),
    "t5": lambda: translation("t5", d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4),
    "bart": lambda: translation("bart", **SMALL_PAIR),
    "whisper": whisper,
    "wav2vec2": wav2vec2,
    "clip": clip,
    "lstm": lambda: recurrent(nn.LSTM(8, 16, 2, batch_first=True, bidirectional=True)),
    "gru": lambda: recurrent(nn.GRU(8, 16, 2, batch_first=True)),
    "nn_transformer": nn_transformer,
    "recommender": lambda: case(
        Recommender(), (torch.randn(4, 8), tokens(4, 5)[0]), (torch.randn(6, 8), tokens(6, 7)[0])
    ),
}
