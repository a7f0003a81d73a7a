"""Scores opweave.export_pretrained on the zoo's transformers, saved as checkpoints and run as a client would."""

from __future__ import annotations

import argparse
import fnmatch
import inspect
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers

from . import isolate
from .__main__ import make_case, one_line, warm_up
from .architectures import VOCABULARY
from .exporters import Refused
from .judge import Verdict, difference
from .suites import zoo

KINDS = ("pass", "refused", "wrong", "crash", "left out")
STEPS = (5, 1, 1, 3)
"""Tokens in each call of a decoder: a prompt, two single steps, and a further turn."""
WINDOW = 4
"""Tokens in a sliding window, few enough that the steps go past it."""
DTYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}
Example = tuple[dict[str, torch.Tensor], np.ndarray]


class Client:
    """Knows the names in consumers.md and no architecture. Inputs named past* are the cache, at first zeros."""

    def __init__(self, folder: Path) -> None:
        self.session = onnxruntime.InferenceSession(folder / "model.onnx")
        self.cache: dict[str, np.ndarray] = {}

    def __call__(self, **known: torch.Tensor) -> np.ndarray:
        ports = self.session.get_inputs()
        feed = {port.name: known[port.name].numpy() for port in ports if port.name in known}
        sizes = {"batch_size": len(next(iter(feed.values())))}
        empty = {
            port.name: np.zeros([n if isinstance(n, int) else sizes.get(n, 0) for n in port.shape], DTYPES[port.type])
            for port in ports
            if port.name.startswith("past")
        }
        names = [port.name for port in self.session.get_outputs()]
        results = dict(zip(names, self.session.run(None, feed | empty | self.cache), strict=True))
        self.cache = {name: results[re.sub("^past(_key_values)?", "present", name)] for name in empty}
        return results["logits"]


class Eager:
    """The same calls, made to PyTorch with transformers' own cache. Like generate, it gives positions if asked."""

    def __init__(self, model: Any, use_cache: bool = True) -> None:
        self.model, self.use_cache = model, use_cache
        self.cache: dict[str, Any] = {}

    def __call__(self, **known: torch.Tensor) -> np.ndarray:
        if "position_ids" not in inspect.signature(self.model.forward).parameters:
            del known["position_ids"]
        if "cache_params" in self.cache:  # Mamba's kin take a mask only with the prompt
            del known["attention_mask"]
        results = self.model(**known, **self.cache, use_cache=self.use_cache)
        self.cache = {name: results[name] for name in ("past_key_values", "cache_params", "state") if name in results}
        return results.logits.numpy()


def decode(model: Any, start: Callable[[], Client | Eager]) -> str:
    """Step by step, against one call of PyTorch on the whole text. Of three rows, the first is padded on the left."""
    for batch, padding in ((1, 0), (3, 2)):
        ids = torch.randint(3, VOCABULARY, (batch, sum(STEPS)), generator=torch.Generator().manual_seed(batch))
        mask = torch.ones_like(ids)
        mask[0, :padding] = 0
        positions, real = (mask.cumsum(1) - 1).clamp(min=0), mask.bool().numpy()
        want = Eager(model, use_cache=False)(input_ids=ids, attention_mask=mask, position_ids=positions)
        client, done = start(), 0
        for count in STEPS:
            new = np.s_[:, done : done + count]
            got = client(input_ids=ids[new], attention_mask=mask[:, : done + count], position_ids=positions[new])
            if not client.cache:
                raise Refused("the model has no cache")
            if got.shape != want[new].shape:
                return difference(got, want[new])
            if problem := difference(got[real[new]], want[new][real[new]]):
                return f"batch {batch}, after {done} tokens: {problem}"
            done += count
    return ""


def as_decoder(config: Any) -> None:
    """Left as they are, BERT's kin look ahead, and no window is ever full."""
    config = config.get_text_config()
    if hasattr(config, "is_decoder"):
        config.is_decoder = True
    if getattr(config, "sliding_window", None):
        config.sliding_window = WINDOW


def examples(model: Any, names: list[str], runs: list[Any]) -> list[Example]:
    """The case's runs, and a batch of one."""
    feeds = [dict(zip(names, run, strict=True)) for run in [*runs, [x[:1] for x in runs[0]]]]
    return [(inputs, model(**inputs).logits.numpy()) for inputs in feeds]


def encode(client: Client, wanted: list[Example]) -> str:
    for inputs, want in wanted:
        extra = {"token_type_ids": torch.zeros_like(inputs["input_ids"])} if "input_ids" in inputs else {}
        if problem := difference(client(**inputs, **extra), want):
            return problem
    return ""


def attempt(name: str, dtype: torch.dtype) -> Verdict:
    import opweave

    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        source, folder, task = Path(scratch, "checkpoint"), Path(scratch, "exported"), name.partition("-")[0]
        try:
            case: Any = make_case("zoo", name)
            if task == "causal":
                as_decoder(case.module.model.config)
            case.module.model.to(dtype).save_pretrained(source, max_shard_size="200KB")
            model = getattr(transformers, zoo.TASKS[task][1]).from_pretrained(source, dtype=torch.float32).eval()
            if task == "causal" and (problem := decode(model, lambda: Eager(model))):
                return Verdict("left out", f"transformers' own cache is wrong: {problem}")
            wanted = [] if task == "causal" else examples(model, case.module.names, case.runs)
        except Exception as error:
            return Verdict("left out", f"transformers cannot build, reload or run it: {error}")
        try:
            opweave.export_pretrained(source, folder)
            problem = decode(model, lambda: Client(folder)) if task == "causal" else encode(Client(folder), wanted)
        except (opweave.ExportError, Refused) as refusal:
            return Verdict("refused", str(refusal))
    return Verdict("wrong", problem) if problem else Verdict("pass")


def main() -> int:
    parser = argparse.ArgumentParser(prog="yardstick.checkpoints", description=__doc__)
    parser.add_argument("--only", default="*", help="a glob of case names")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="bfloat16", help="as saved")
    parser.add_argument("--share", type=float, default=0, help="fail unless this share of the cases passes")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    names = [name for name in fnmatch.filter(zoo.CASES, args.only) if name.startswith(("causal", "masked", "image"))]
    warm_up()
    counts: Counter[str] = Counter()
    dtype = getattr(torch, args.dtype)
    for name, result in isolate.each(lambda n: attempt(n, dtype), names[:: args.every], args.jobs):
        verdict = Verdict("crash", str(result)) if isinstance(result, Exception) else result
        counts[verdict.kind] += 1
        if verdict.kind != "pass":
            print(f"{verdict.kind:8} {name}: {one_line(verdict.detail)}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    scored = counts.total() - counts["left out"]
    return int(not scored or counts["wrong"] + counts["crash"] > 0 or counts["pass"] < args.share * scored)


if __name__ == "__main__":
    sys.exit(main())
