"""Compares the written graphs in onnxruntime with the checkpoint in PyTorch. Only this loads the weights."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._report import Comparison
from .capture import class_of, quietly
from .checkpoint import Checkpoint
from .inputs import EXAMPLES
from .programs import Program, Programs, Wish

_STEPS = 8
_LEAST_QUANTIZED_COSINE = 0.95
Arrays = dict[str, np.ndarray]


class _Session:
    """Takes and gives arrays under the names that the capture gave them, whatever the options renamed."""

    def __init__(self, program: Program, path: Path, options: Mapping[str, Any]) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        for library in options.get("verify_libraries", ()):
            settings.register_custom_ops_library(os.path.abspath(library))
        self.session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
        self.ports = dict(zip(program.inputs, self.session.get_inputs(), strict=False))
        self.outputs = program.outputs
        self.pasts: Arrays = {}

    def shape(self, name: str, sizes: Mapping[str, int], default: int) -> list[int]:
        return [n if isinstance(n, int) else sizes.get(n, default) for n in self.ports[name].shape]

    def __call__(self, given: Mapping[str, Any]) -> Arrays:
        """It feeds the cache back by itself."""
        batch = len(next(iter(given.values())))
        feed = {}
        for name, port in self.ports.items():
            value = given.get(name, self.pasts.get(name))
            if value is None:
                value = np.zeros([batch, *self.shape(name, {}, 0)[1:]])
            dtype = re.sub(r"tensor\((\w+)\)", r"\1", port.type)
            feed[port.name] = np.asarray(value, "float32" if dtype == "float" else dtype)
        results = dict(zip(self.outputs, self.session.run(None, feed), strict=False))
        pasts = [name for name in self.ports if name.startswith("past")]
        self.pasts = dict(zip(pasts, list(results.values())[1:], strict=False))
        return results


def _compared(name: str, got: np.ndarray, want: torch.Tensor, options: Mapping[str, Any]) -> Comparison:
    expected, kind = want.double().numpy(), f"{got.dtype}{list(got.shape)}"
    if got.shape != expected.shape:
        return Comparison(name, True, False, None, f"has the shape {got.shape}, and PyTorch's {expected.shape}", kind)
    finite = np.isfinite(expected)
    computed, expected_values = got[finite].astype(np.float64), expected[finite]
    errors = np.abs(computed - expected_values)
    cosine = float(computed @ expected_values / (np.linalg.norm(computed) * np.linalg.norm(expected_values) or 1))
    stated = {key: options.get(f"verify_{key}") for key in ("rtol", "atol", "cosine")}
    if options.get("quantize") and all(value is None for value in stated.values()):
        stated["cosine"] = _LEAST_QUANTIZED_COSINE
    rtol = stated["rtol"] if stated["rtol"] is not None else 0.02 if options.get("float16") else 0.001
    atol = stated["atol"] if stated["atol"] is not None else max(rtol * np.median(np.abs(expected_values)), 2e-6)
    matches = bool((errors <= rtol * np.abs(expected_values) + atol).all())
    if stated["cosine"] is not None:
        matches = cosine >= stated["cosine"] and (matches or stated["rtol"] is stated["atol"] is None)
    detail = f"largest error {errors.max(initial=0):.3g}"
    if stated["cosine"] is not None:
        detail = f"cosine similarity {cosine:.6g}, {detail}"
    if name.endswith("tokens"):
        agree = got.argmax(-1) == expected.argmax(-1)
        detail = f"{agree.sum()} of {agree.size} greedy tokens are PyTorch's; in their logits, {detail}"
    return Comparison(name, True, matches, float(errors.max(initial=0)), detail, kind, cosine)


def _made_up(session: _Session, config: Any, sizes: Mapping[str, int], pads: bool) -> dict[str, torch.Tensor]:
    text, given = config.get_text_config(), {}
    for name in session.ports:
        shape = session.shape(name, sizes, 224 if name == "pixel_values" else 9)
        if name == "input_ids":
            given[name] = torch.randint(min(4, text.vocab_size - 1), min(1000, text.vocab_size), shape)
        elif name == "attention_mask":
            given[name] = torch.ones(given.get("input_ids", torch.empty(shape)).shape, dtype=torch.long)
            given[name][0, -2:] = int(not pads)
        elif name == "token_type_ids":
            given[name] = torch.randint(2, shape)
        elif name in ("pixel_values", "input_values", "input_features"):
            given[name] = torch.randn(shape)
    return given


def _greedy(session: _Session, expected_for: Any, ids: torch.Tensor, mask: torch.Tensor, fixed: Any) -> Any:
    """The logits of both, for the tokens that PyTorch chooses. It gets the whole text each time, and no cache."""
    got, want, done = [], [], 0
    for _ in range(_STEPS):
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        want.append(expected_for(ids, mask, positions)[:, -1])
        step = {"input_ids": ids[:, done:], "attention_mask": mask, "position_ids": positions[:, done:]}
        got.append(session(step | fixed)["logits"][:, -1])
        done = ids.shape[1] if session.pasts else 0
        ids = torch.cat([ids, want[-1].argmax(-1, keepdim=True)], 1)
        mask = torch.cat([mask, torch.ones_like(mask[:, :1])], 1)
    return np.stack(got, 1), torch.stack(want, 1)


def _results(model: Any, task: str, sessions: dict[str, _Session], layout: str) -> Iterator[tuple[str, Any, Any]]:
    sizes = EXAMPLES | {"batch_size": 2, "sequence_length": 9, "samples": 6400, "width": 224}
    first, *others = sessions.values()
    if task == "text-generation":
        given = _made_up(first, model.config, sizes, pads=False)
        mask = torch.ones_like(given["input_ids"])
        mask[0, :2] = int(layout == "genai" or "attention_mask" not in first.ports)

        def logits(ids: Any, mask: Any, positions: Any) -> Any:
            inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
            return model(**{name: inputs[name] for name in inputs if name in first.ports}, use_cache=False).logits

        yield "tokens", *_greedy(first, logits, given["input_ids"], mask, {})
        return
    given = _made_up(first, model.config, sizes, pads=True)
    got = first(given)
    is_encoder = model.config.is_encoder_decoder and "last_hidden_state" in got
    want = (model.get_encoder() if is_encoder else model)(**given, return_dict=True)
    yield from ((name, got[name], want[name]) for name in got)
    if "decoder_model_merged" in sessions:
        source = {"attention_mask": given["attention_mask"]} if "encoder_attention_mask" in others[0].ports else {}
        fixed = {"encoder_hidden_states": got["last_hidden_state"]} | {f"encoder_{k}": v for k, v in source.items()}
        start = torch.full((len(got["last_hidden_state"]), 1), model.generation_config.decoder_start_token_id or 0)

        def decoded(ids: Any, *_: Any) -> Any:
            return model(encoder_outputs=want, decoder_input_ids=ids, **source, use_cache=False).logits

        yield "tokens", *_greedy(others[0], decoded, start, torch.ones_like(start), fixed)
        for whole in others[1:]:
            yield "logits", whole(given)["logits"], model(**given).logits
        return
    for tower in others:
        own = {name: given[name] for name in tower.ports}
        for name, embeddings in tower(own).items():
            features = getattr(model, f"get_{name.removesuffix('_embeds')}_features")
            yield f"{name} of its own graph", embeddings, features(**own).pooler_output


def verify(
    checkpoint: Checkpoint, wish: Wish, programs: Programs, files: dict[str, Path], options: Mapping[str, Any]
) -> list[Comparison]:
    with quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, kind, config = class_of(checkpoint, wish)
        model = kind.from_pretrained(checkpoint.folder, config=config, dtype=torch.float32).eval()
        sessions = {each.name: _Session(each, files[each.name], options) for each in programs.programs}
        results = _results(model, programs.task, sessions, wish.layout)
        return [_compared(name, got, want, options) for name, got, want in results]
