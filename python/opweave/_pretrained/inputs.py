"""The inputs that a model takes, and their sizes."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from .._capture.outline import Input, Size
from .._report import failure

TEXT: tuple[Size, ...] = ("batch_size", "sequence_length")
EXAMPLES = {
    "batch_size": 3, "text_batch_size": 3, "image_batch_size": 2, "sequence_length": 11, "past_sequence_length": 5,
    "total_sequence_length": 16, "encoder_sequence_length": 13, "past_encoder_sequence_length": 4, "samples": 8000,
    "height": 224, "width": 256,
}  # fmt: skip
_WITH_SEGMENTS = {"funnel", "xlnet"}
"""Their tokenizers give token types, although their configs do not count them."""


def takes(module: Any, name: str) -> bool:
    return name in inspect.signature(module.forward).parameters


def _text(model: Any, shape: tuple[Size, ...]) -> list[Input]:
    names = ["input_ids", *["attention_mask"] * takes(model, "attention_mask")]
    has_segments = getattr(model.config, "type_vocab_size", 0) > 1 or model.config.model_type in _WITH_SEGMENTS
    names += ["token_type_ids"] * (has_segments and takes(model, "token_type_ids"))
    return [Input(name, shape) for name in names]


def _image_size(config: Any, processor: Mapping[str, Any]) -> Sequence[Size]:
    """Static where the model has a size of its own: the one that its processor gives, or else that one."""
    size = getattr(config, "image_size", None)
    if size is None:
        return "height", "width"
    given = processor.get("crop_size") if processor.get("do_center_crop") else processor.get("size")
    if isinstance(given, dict) and given.keys() == {"height", "width"}:
        return given["height"], given["width"]
    if isinstance(given, dict) and "crop_pct" not in processor:
        return "height", "width"
    size = (given["shortest_edge"] if isinstance(given, dict) else given) or size
    return (size, size) if isinstance(size, int) else size


def _image(config: Any, processor: Mapping[str, Any], batch: str) -> Input:
    channels = getattr(config, "num_channels", 3)
    return Input("pixel_values", (batch, channels, *_image_size(config, processor)), torch.float32)


def of_texts_and_images(model: Any, processor: Mapping[str, Any]) -> list[Input]:
    ids, *others = _text(model, ("text_batch_size", "sequence_length"))
    return [ids, _image(model.config.vision_config, processor, "image_batch_size"), *others]


def of_encoder(model: Any, processor: Mapping[str, Any]) -> list[Input]:
    config, main = model.config, model.main_input_name
    if main == "input_ids":
        return _text(model, TEXT)
    if main == "pixel_values":
        return [_image(config, processor, "batch_size")]
    if main == "input_values" and not hasattr(config, "num_mel_bins"):
        shape = ("batch_size", "samples")
        mask = [Input("attention_mask", shape)] * bool(processor.get("return_attention_mask"))
        return [Input(main, shape, torch.float32), *mask]
    if main == "input_features" and hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions"):
        return [Input(main, ("batch_size", config.num_mel_bins, 2 * config.max_source_positions), torch.float32)]
    raise failure(f"the sizes of {config.model_type}'s input {main} are not known; export it with opweave.onnx.export")


def with_shapes(
    inputs: list[Input], shapes: Mapping[str, Sequence[str]]
) -> tuple[list[Input], dict[str, int], dict[str, int]]:
    """Applies --shape. Returns the inputs, an example of each dynamic size, and the sizes that are now fixed."""
    examples: dict[Any, Any] = dict(EXAMPLES)
    fixed: dict[str, int] = {}
    names: dict[str, str] = {}
    changed = []
    for each in inputs:
        shape = list(each.shape)
        given = shapes.get(each.name)
        if given is not None and len(given) != len(shape):
            raise failure(f"--shape gives {each.name} {len(given)} dimensions, and it has {len(shape)}")
        for axis, (size, word) in enumerate(zip(shape, given or (), strict=False)):
            if isinstance(size, int):
                shape[axis] = int(word) if word.isdigit() else word
                examples.setdefault(word, size)
            elif isinstance(size, tuple):
                continue  # it follows from the two that it is the sum of
            elif word.isdigit() and fixed.setdefault(size, int(word)) != int(word):
                raise failure(f"--shape gives {size} two values")
            elif not word.isdigit():
                names[size] = word
                examples[word] = EXAMPLES[size]
        changed.append(replace(each, shape=tuple(shape)))

    def renamed(shape: Any) -> Any:
        return tuple(renamed(size) if isinstance(size, tuple) else names.get(size, size) for size in shape)

    changed = [replace(e, shape=renamed(e.shape), declared=e.declared and renamed(e.declared)) for e in changed]
    for each in changed:
        for size, loose in zip(each.shape, each.declared or (), strict=False):
            examples.setdefault(loose, size)
    sizes = [size for each in changed for size in (*each.shape, *(each.declared or ()))]
    used = [name for size in sizes for name in (size if isinstance(size, tuple) else [size]) if isinstance(name, str)]
    return changed, {name: examples[name] for name in used if name not in fixed}, fixed
