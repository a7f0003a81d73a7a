"""What takes the place of transformers' "sdpa" attention during a capture."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from .caches import get_state, set_state

_LIBRARY = torch.library.Library("weave", "FRAGMENT")
_LIBRARY.define(
    "cached_attention(Tensor query, Tensor key, Tensor value, Tensor past_key, Tensor past_value, Tensor mask, "
    "float? scale, int? window) -> (Tensor, Tensor, Tensor)"
)
"""Causal attention that also appends to the cache. The microsoft pack has its rule."""


@torch.library.register_fake("weave::cached_attention", lib=_LIBRARY)
def _results(query: Any, key: Any, _value: Any, _keys: Any, _values: Any, mask: Any, *_: Any) -> tuple[Any, ...]:
    present = (*key.shape[:2], mask.shape[1], key.shape[3])
    return query.new_empty(query.shape), key.new_empty(present), key.new_empty(present)


def plain(module: Any, query: Any, key: Any, value: Any, attention_mask: Any = None, **settings: Any) -> Any:
    """It has no branch on the number of tokens, and leaves heads that share their keys to the converter."""
    mask, is_causal = attention_mask, settings.get("is_causal")
    if mask is None and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
        queries, keys = query.shape[2], key.shape[2]
        mask = torch.arange(keys) <= torch.arange(queries)[:, None] + (keys - queries)
    if (bias := settings.get("position_bias")) is not None:
        if mask is not None and mask.dtype == torch.bool:
            bias = torch.where(mask, bias, torch.finfo(key.dtype).min)
        elif mask is not None:
            bias = bias + mask
        mask = bias
    is_grouped = key.shape[1] != query.shape[1]
    result = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, scale=settings.get("scaling"), enable_gqa=is_grouped
    )
    return result.transpose(1, 2).contiguous(), None


def _is_causal(rule: Callable[..., Any], window: int | None) -> bool:
    """Whether a query sees itself and all the keys before it, or the last `window` of them, and nothing else."""
    reach = window or 1 << 17
    with unset_fake_temporarily():
        zero, keys = torch.zeros(1, 1, dtype=torch.long), torch.arange(2 * reach + 2)[None]
        queries = torch.tensor([[0], [1], [reach - 1], [reach], [reach + 1], [2 * reach]])
        expected = (keys <= queries) & (keys > queries - (window or keys.shape[1]))
        try:
            return torch.equal(rule(zero, zero, queries, keys), expected)
        except Exception:  # it depends on the inputs
            return False


@contextlib.contextmanager
def replaced(attend: Callable[..., Any], checks_masks: bool = False) -> Iterator[None]:
    """Each causal mask gets the attribute `window`, which is 0 for none. Without `checks_masks`, every mask does."""
    make_mask = ALL_MASK_ATTENTION_FUNCTIONS["sdpa"]

    def marked(*args: Any, **settings: Any) -> Any:
        mask, window = make_mask(*args, **settings), settings.get("local_size")
        if mask is not None and (not checks_masks or _is_causal(settings["mask_function"], window)):
            mask.window = window or 0
        return mask

    with (
        mock.patch.dict(ALL_ATTENTION_FUNCTIONS._local_mapping, sdpa=attend),
        mock.patch.dict(ALL_MASK_ATTENTION_FUNCTIONS._local_mapping, sdpa=marked),
    ):
        yield


def fits_cached(cache: Any, module: Any, query: Any, key: Any, value: Any, mask: Any = None, **settings: Any) -> bool:
    """Whether `weave::cached_attention` computes this call, which has the layer's cache as its keys and values."""
    index = getattr(module, "layer_idx", None)
    state = get_state(cache.layers[index]) if index is not None and index < len(cache.layers) else {}
    return (
        state.keys() == {"key", "value"}
        and state["key"] is key
        and state["value"] is value
        and hasattr(settings.get("attention_mask", mask), "window")
        and settings.get("position_bias") is None
        and key.shape[3] == value.shape[3]
        and key.shape[3] % 8 == 0
    )


def with_cache_inside(cache: Any, padding: torch.Tensor, past_length: Any) -> Callable[..., Any]:
    """The attention for a model all of whose calls fit. The cache then hands new keys on, and appends nothing."""
    for layer in cache.layers:
        layer.update = lambda key, value, *_, **__: (key, value)
        layer.get_seq_length = lambda: past_length
        layer.padding = padding

    def attend(module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **settings: Any) -> Any:
        layer = cache.layers[module.layer_idx]
        past, window = get_state(layer), attention_mask.window or None
        result, keys, values = torch.ops.weave.cached_attention(
            query, key, value, past["key"], past["value"], layer.padding, settings.get("scaling"), window
        )
        set_state(layer, {"key": keys, "value": values})
        return result.transpose(1, 2).contiguous(), None

    return attend
