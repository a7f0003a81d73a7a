"""Checks that SmolLM2, exported as a decode step with its cache, generates the tokens that PyTorch does.

python -m yardstick build pretrained --only smollm2
python tests/greedy_decoding.py ~/.cache/yardstick/pretrained/smollm2.pt2 --opsets 11 23
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers

from helpers import run
from yardstick.suites.pretrained import SMOLLM2, load

TOKENS = 32
QUESTION = "Why is the sky blue?"


def generate(model_path, prompt):
    """Starts from an empty cache, takes the whole prompt in one step, then one token a step."""
    session = onnxruntime.InferenceSession(model_path, providers=["CPUExecutionProvider"])
    inputs = session.get_inputs()
    cache = [np.zeros((1, held.shape[1], 0, held.shape[3]), np.float32) for held in inputs[2:]]
    ids, generated = prompt, []
    while len(generated) < TOKENS:
        mask = np.ones((1, len(prompt) + len(generated)), np.int64)
        feed = zip((value.name for value in inputs), [np.array([ids]), mask, *cache], strict=True)
        logits, *cache = session.run(None, dict(feed))
        ids = [int(logits[0, -1].argmax())]
        generated += ids
    return generated


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--opsets", type=int, nargs="+", default=[11, 23])
    args = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    chat = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]
    whole = load("AutoModelForCausalLM", SMOLLM2).generate(
        torch.tensor([prompt]), max_new_tokens=TOKENS, do_sample=False
    )
    expected = whole[0, len(prompt) :].tolist()
    print(f"PyTorch, {len(expected)} tokens: {tokenizer.decode(expected)!r}")
    failed = False
    for opset in args.opsets:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "step.onnx"
            run("export", args.program, "-o", out, "--opset", opset)
            got = generate(out, prompt)
        print(f"opset {opset}: {'the same tokens' if got == expected else repr(tokenizer.decode(got))}")
        failed |= got != expected
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
