"""python -m benchmark.quantization [static] [dynamic]: --quantize beside onnxruntime.quantization.

Both start from the same float graph. Models run on one thread, take turns, and are timed in CPU time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import measure, real_data

RESNET, MINILM = "timm/resnet50.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2"
SESSION_OPTIONS = ("qdqisint8allowed", "disable_quant_qdq", "x64quantprecision", "enable_quant_qdq_cleanup")
CHILD = [sys.executable, "-m", "benchmark.quantization", "--child"]


def save_resnet(folder):
    import numpy as np
    import timm
    import torch

    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True).eval()
    torch.export.save(torch.export.export(model, (torch.zeros(1, 3, 224, 224),)), f"{folder}/model.pt2")
    np.savez(f"{folder}/calibration.npz", x=np.concatenate(list(real_data.crops(0, 28))))


def save_minilm(folder):
    import torch
    import transformers

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = transformers.AutoModel.from_pretrained(MINILM)

        def forward(self, input_ids):
            return self.model(input_ids).last_hidden_state.mean(1)

    ids, length = torch.ones(1, 9, dtype=torch.long), torch.export.Dim("length", max=512)
    torch.export.save(
        torch.export.export(Encoder().eval(), (ids,), dynamic_shapes=[{1: length}]), f"{folder}/model.pt2"
    )


def peer_static(folder, out, activations):
    import numpy as np
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = ({"x": image[None]} for image in np.load(f"{folder}/calibration.npz")["x"])

        def get_next(self):
            return next(self.batches, None)

    kind = quantization.QuantType[activations]
    quantization.quantize_static(f"{folder}/float.onnx", out, Reader(), per_channel=True, activation_type=kind)


def peer_dynamic(folder, out):
    from onnxruntime import quantization

    quantization.quantize_dynamic(f"{folder}/float.onnx", out, per_channel=True)


def session_of(path, option=None):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if option:
        options.add_session_config_entry(f"session.{option}", "1")
    return onnxruntime.InferenceSession(path, options)


def judge(mode, reference, *models):
    """Prints, for each model, its agreement with the float one and its time for all inputs."""
    import numpy as np

    if mode == "static":
        feeds = [{"x": image} for image in real_data.crops(1, 70)]
    else:
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
        texts = real_data.paragraphs()[:200]
        feeds = [{"input_ids": tokenizer(text, truncation=True, return_tensors="np").input_ids} for text in texts]
    sessions = [session_of(path) for path in (reference, *models)]
    results, times = [[] for _ in sessions], [[] for _ in sessions]
    for number, feed in enumerate(feeds):
        for i in [0, *np.roll(range(1, len(sessions)), number)]:
            start = time.process_time()
            results[i].append(sessions[i].run(None, feed)[0][0])
            times[i].append(time.process_time() - start)

    def agreement(got):
        got, want = np.array(got), np.array(results[0][: len(got)])
        # A classifier's logits share an offset that says nothing.
        got, want = (x - x.mean(1, keepdims=True) * (mode == "static") for x in (got, want))
        cosines = (got * want).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(want, axis=1)
        return {"cosine": float(cosines.mean()), "top": float((got.argmax(1) == want.argmax(1)).mean())}

    figures = [
        agreement(results[i]) | {"time": statistics.median(np.divide(times[i], times[-1]))}
        for i in range(1, len(sessions))
    ]
    with_options = (session_of(models[0], option) for option in (None, *SESSION_OPTIONS))
    cosines = [agreement([each.run(None, feed)[0][0] for feed in feeds[:14]])["cosine"] for each in with_options]
    print(json.dumps({"models": figures, "options": cosines}))


def compare(mode, folder):
    subprocess.run([*CHILD, "save_resnet" if mode == "static" else "save_minilm", folder], check=True)
    subprocess.run(measure.opweave(folder / "model.pt2", folder / "float.onnx", "-q"), check=True)
    (scratch := folder / "scratch").mkdir()
    out = scratch / "model.onnx"
    data = [f"--calibration={folder / 'calibration.npz'}"] * (mode == "static")
    commands = {"opweave": measure.opweave(folder / "model.pt2", out, f"--quantize={mode}-int8", *data)}
    if mode == "static":
        commands["onnxruntime, its default int8 activations"] = [*CHILD, "peer_static", folder, out, "QInt8"]
        commands["onnxruntime, uint8 activations"] = [*CHILD, "peer_static", folder, out, "QUInt8"]
    else:
        commands["onnxruntime"] = [*CHILD, "peer_dynamic", folder, out]
    costs, models = [], []
    for number, command in enumerate(commands.values()):
        runs = [measure.timed(command, scratch) for _ in range(1 if mode == "static" else 3)]
        costs.append(sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2])
        models.append(out.rename(folder / f"{number}.onnx"))
    judged = subprocess.run([*CHILD, "judge", mode, folder / "float.onnx", *models], check=True, stdout=subprocess.PIPE)
    figures = json.loads(judged.stdout.splitlines()[0])

    print(f"\n| {mode}-int8 | Size | Cosine similarity | Same top class | Time for a run | Quantizing | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, model, cost, own in zip(commands, models, costs, figures["models"], strict=True):
        top = f"{own['top']:.0%}" if mode == "static" else ""
        print(
            f"| {name} | {model.stat().st_size / 1e6:.1f} MB | {own['cosine']:.4f} | {top} | {own['time']:.2f} "
            f"| {cost['seconds']:.2f} s | {cost['megabytes']:.0f} MB |"
        )
    listed = ", ".join(
        f"{name} {x:.4f}" for name, x in zip(("none", *SESSION_OPTIONS), figures["options"], strict=True)
    )
    print(f"\nThe cosine similarity of opweave's model on the first 14 inputs, by session option: {listed}")


def main():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if sys.argv[1:2] == ["--child"]:
        jobs = {job.__name__: job for job in (save_resnet, save_minilm, peer_static, peer_dynamic, judge)}
        jobs[sys.argv[2]](*sys.argv[3:])
        if sys.argv[2].startswith("peer"):
            print("{}")
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", metavar="static|dynamic", default=["static", "dynamic"])
    for mode in parser.parse_args().modes:
        with tempfile.TemporaryDirectory() as folder:
            compare(mode, Path(folder))


if __name__ == "__main__":
    main()
