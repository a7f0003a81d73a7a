"""transformers' cache, as tensors that go in and come out."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
from transformers import cache_utils

State = dict[str, torch.Tensor]
"""What one layer keeps. A kind that it has more than once is numbered, as in "conv" and "conv1"."""
LENGTH_AXES = {"key": 2, "value": 2, "indexer": 1}
"""Of the kinds that grow with each token. The others have one size throughout."""
_GROWING = {
    "key": ("keys", "is_initialized"),
    "value": ("values", "is_initialized"),
    "indexer": ("indexer_keys", "is_indexer_initialized"),
}


class Layers(list[Any]):
    """Notes which of its layers are asked for."""

    def __init__(self, *layers: Any) -> None:
        super().__init__(*layers)
        self.asked: list[Any] = []

    def __getitem__(self, index: Any) -> Any:
        self.asked.append(index)
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[Any]:
        self.asked.append(None)
        return super().__iter__()


def _length(layer: Any) -> Any:
    """transformers asks first whether the keys are empty, which would make that an assumption of the capture."""
    return layer.keys.shape[-2] if layer.is_initialized and layer.keys.dim() > 1 else 0


@functools.cache
def _for_capture(kind: Any) -> Any:
    """A layer with a sliding window keeps all its keys too. The mask hides the old ones."""
    if kind.__module__ != cache_utils.__name__:
        raise NotImplementedError(f"its cache has layers of the kind {kind.__name__}")
    if getattr(kind, "is_sliding", False):
        is_hybrid = hasattr(kind, "update_conv_state")
        kind = cache_utils.LinearAttentionAndFullAttentionLayer if is_hybrid else cache_utils.DynamicLayer
    return type(kind.__name__, (kind,), {"get_seq_length": _length}) if hasattr(kind, "get_seq_length") else kind


def new_cache(config: Any) -> Any:
    cache = cache_utils.DynamicCache(config=config)
    cache.layers = Layers(
        _for_capture(layer.__class__)(number_of_states=getattr(layer, "number_of_states", 1)) for layer in cache.layers
    )
    return cache


def _fixed_states(layer: Any) -> Iterator[tuple[str, str, int]]:
    for number in range(getattr(layer, "number_of_states", 0)):
        for kind in ("conv", "recurrent"):
            yield f"{kind}{number or ''}", kind, number


def get_state(layer: Any) -> State:
    state = {name: getattr(layer, field, None) for name, (field, _) in _GROWING.items()}
    state |= {name: getattr(layer, f"{kind}_states")[number] for name, kind, number in _fixed_states(layer)}
    return {name: tensor for name, tensor in state.items() if tensor is not None}


def set_state(layer: Any, state: State) -> None:
    for name, (field, flag) in _GROWING.items():
        if name in state:
            vars(layer).update({field: state[name], flag: True})
    for name, kind, number in _fixed_states(layer):
        if name in state:
            getattr(layer, f"{kind}_states")[number] = state[name]
            getattr(layer, f"is_{kind}_states_initialized")[number] = True
            if kind == "conv":
                layer.conv_kernel_size[number] = state[name].shape[-1]
    for tensor in state.values():
        layer.dtype, layer.device = tensor.dtype, tensor.device
        if hasattr(layer, "has_previous_state"):
            layer.has_previous_state = dict.fromkeys(layer.has_previous_state, True)
