"""python -m benchmark.checkpoint [--large] [--int4]: `opweave pretrained` beside onnxruntime-genai's builder."""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import huggingface_hub

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS, TOKENS = 3, 48


def resident_megabytes(pid):
    """Of a process and its children together."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        # Until a child has started its own program, its memory is the parent's.
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        children = [child for child in children if Path(f"/proc/{child}/cmdline").read_bytes() != command]
    except OSError:
        return 0
    return own + sum(map(resident_megabytes, children))


def measured(command, cache):
    start, peak = time.perf_counter(), 0
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "ORT_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, command)], env=environment, stdout=subprocess.DEVNULL
    ) as run:
        while run.poll() is None:
            peak = max(peak, resident_megabytes(run.pid))
            time.sleep(0.02)
    assert run.returncode == 0, command
    return time.perf_counter() - start, peak


def ours(source, folder, int4):
    return ["opweave", "pretrained", source, "-o", folder, "--layout", "genai", "-q", *["--quantize=int4"] * int4]


def divergences(source, folders):
    """The mean KL divergence of each model's next token from that of PyTorch in float32."""
    import numpy as np
    import onnxruntime
    import torch
    import transformers

    from .real_data import paragraphs

    tokens = transformers.AutoTokenizer.from_pretrained(source)("\n\n".join(paragraphs()[::4])).input_ids
    texts = np.array(tokens[: 16 * 256]).reshape(16, 1, 256)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    with torch.no_grad():
        expected = [model(torch.tensor(ids)).logits.log_softmax(-1) for ids in texts]

    def divergence(session, ids, want):
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
        empty = np.zeros([1, model.config.num_key_value_heads, 0, model.config.head_dim], np.float32)
        logits = session.run(["logits"], {port.name: given.get(port.name, empty) for port in session.get_inputs()})[0]
        return (want.exp() * (want - torch.tensor(logits).log_softmax(-1))).sum(-1).mean().item()

    sessions = (onnxruntime.InferenceSession(folder / "model.onnx") for folder in folders)
    return [statistics.mean(map(divergence, [each] * len(texts), texts, expected)) for each in sessions]


def milliseconds_for_a_token(folders):
    """The models take turns, token by token."""
    import onnxruntime_genai as genai

    generators = []
    for model in map(genai.Model, map(str, folders)):
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=256, min_length=256, do_sample=False)
        generators.append(genai.Generator(model, settings))
        generators[-1].append_tokens(list(range(100, 132)))
    times = [[] for _ in generators]
    for _ in range(TOKENS // 8):
        for generator, own in zip(generators, times, strict=True):
            time.sleep(0.3)  # the other's threads spin for a while
            for _ in range(8):
                start = time.perf_counter()
                generator.generate_next_token()
                own.append((time.perf_counter() - start) * 1000)
    return [statistics.median(own) for own in times]


def large_checkpoint(folder):
    """Llama's 6.7 billion weights in bfloat16, all zero but for one in each tensor, as a sparse file."""
    shapes = {"model.embed_tokens": [32000, 4096], "lm_head": [32000, 4096], "model.norm": [4096]}
    for layer in (f"model.layers.{i}" for i in range(32)):
        shapes |= {f"{layer}.self_attn.{name}_proj": [4096, 4096] for name in "qkvo"}
        shapes |= {f"{layer}.mlp.{name}_proj": [11008, 4096] for name in ("gate", "up")}
        shapes |= {f"{layer}.mlp.down_proj": [4096, 11008]}
        shapes |= {f"{layer}.{name}_layernorm": [4096] for name in ("input", "post_attention")}
    header, end = {}, 0
    for name, shape in shapes.items():
        header[f"{name}.weight"] = {
            "dtype": "BF16",
            "shape": shape,
            "data_offsets": [end, end := end + 2 * math.prod(shape)],
        }
    text = json.dumps(header).encode()
    folder.mkdir()
    (folder / "config.json").write_text('{"model_type": "llama", "architectures": ["LlamaForCausalLM"]}')
    with open(folder / "model.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for number, entry in enumerate(header.values(), 0x3C00):  # so that no two weights are equal
            file.seek(8 + len(text) + entry["data_offsets"][0])
            file.write(number.to_bytes(2, "little"))
        file.truncate(8 + len(text) + end)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="export 7 billion weights instead, which writes 27 GB")
    parser.add_argument("--int4", action="store_true", help="quantize to 4 bits, and measure the loss too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if args.large:
            seconds, megabytes = measured(
                ours(large_checkpoint(scratch / "large"), scratch / "ours", args.int4), scratch
            )
            written = (scratch / "ours/model.onnx.data").stat().st_size
            print(f"{seconds:.0f} s and {megabytes:.0f} MB, for {written / 1e9:.1f} GB")
            return
        source = huggingface_hub.snapshot_download(NAME, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        other = shutil.copytree(source, scratch / "fine-tune")
        with open(other / "model.safetensors", "r+b") as file:
            file.seek(-64, os.SEEK_END)
            file.write(bytes(64))
        builder = ["onnxruntime_genai.models.builder", "-i", source, "-o", scratch / "theirs", "-c", scratch / "c"]
        precision = "int4" if args.int4 else "fp32"
        commands = {
            "genai's builder": [*builder, "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"],
            "opweave, first export": ours(source, scratch / "ours", args.int4),
            "opweave, another fine-tune": ours(other, scratch / "second", args.int4),
        }
        rounds = []
        for number in range(ROUNDS):
            for name in ("theirs", "ours", "second"):
                shutil.rmtree(scratch / name, ignore_errors=True)
            rounds.append([measured(command, scratch / f"cache{number}") for command in commands.values()])
        print("| Export | Time | Over the builder's | Peak memory |\n|---|--:|--:|--:|")
        for i, name in enumerate(commands):
            seconds = statistics.median(each[i][0] for each in rounds)
            ratio = statistics.median(each[i][0] / each[0][0] for each in rounds)
            print(f"| {name} | {seconds:.1f} s | {ratio:.2f} | {max(each[i][1] for each in rounds):.0f} MB |")
        folders = [scratch / "theirs", scratch / "ours"]
        theirs, own = milliseconds_for_a_token(folders)
        print(f"\nA token takes {own:.1f} ms, {own / theirs:.2f} times as long as with the builder's model.")
        if args.int4:
            theirs, own = (sum(file.stat().st_size for file in each.glob("model.onnx*")) / 1e6 for each in folders)
            print(f"The model has {own:.1f} MB, and the builder's {theirs:.1f}.")
            theirs, own = divergences(source, folders)
            print(f"Its KL divergence from float32 is {own:.3f}, {own / theirs:.2f} times that of the builder's.")


if __name__ == "__main__":
    main()
