"""Published models with their trained weights, as a yardstick suite for scripts/benchmark_inference.py.

The first inputs of each are the ones that are timed.
"""

import torch

from yardstick.architectures import Named, tokens
from yardstick.case import Case, Suite
from yardstick.suites import pretrained
from yardstick.suites.pretrained import SMOLLM2, load, untouched


def on_a_paragraph(auto: str, name: str, **fixed: bool) -> Case:
    return untouched(Named(load(auto, name), ["input_ids", "attention_mask"], **fixed), tokens(2, 128), tokens(3, 21))


def whisper_encoder() -> Case:
    encoder = Named(load("AutoModel", "openai/whisper-tiny").get_submodule("encoder"), ["input_features"])
    return untouched(encoder, *((torch.randn(batch, 80, 3000),) for batch in (2, 3)))


CASES: Suite = {
    "resnet50": pretrained.CASES["resnet50"],
    "vit-base": pretrained.CASES["vit"],
    "bert-base-uncased": lambda: on_a_paragraph("AutoModel", "google-bert/bert-base-uncased"),
    "whisper-tiny-encoder": whisper_encoder,
    "smollm2_prompt": lambda: on_a_paragraph("AutoModelForCausalLM", SMOLLM2, use_cache=False),
    "smollm2_step": pretrained.smollm2,
}
