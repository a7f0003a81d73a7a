"""An encoder and a decoder with their trained weights, as a yardstick suite for scripts/benchmark_inference.py.

The first inputs of each are the ones that are timed.
"""

from yardstick.architectures import Named, tokens
from yardstick.case import Case, Suite
from yardstick.suites.pretrained import SMOLLM2, load, smollm2, untouched


def on_a_paragraph(auto: str, name: str, **fixed: bool) -> Case:
    return untouched(Named(load(auto, name), ["input_ids", "attention_mask"], **fixed), tokens(2, 128), tokens(3, 21))


CASES: Suite = {
    "bert-base-uncased": lambda: on_a_paragraph("AutoModel", "google-bert/bert-base-uncased"),
    "smollm2_prompt": lambda: on_a_paragraph("AutoModelForCausalLM", SMOLLM2, use_cache=False),
    "smollm2_step": smollm2,
}
