"""Rotary embeddings whose frequencies follow the length of the text. transformers has a branch on data for that."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from .repeats import replace_forward


def _forward(module: Any, kind: str, forward: Any, /, x: Any, position_ids: Any) -> Any:
    length, frequencies = position_ids.max() + 1, ROPE_INIT_FUNCTIONS[kind]
    if kind == "dynamic":
        chosen = frequencies(module.config, x.device, seq_len=length)[0]
    else:
        limit = module.config.rope_parameters["original_max_position_embeddings"]
        long = frequencies(module.config, x.device, seq_len=limit + 1)[0]
        chosen = torch.where(length > limit, long, module.original_inv_freq)
    with mock.patch.dict(module._buffers, inv_freq=chosen):
        return forward(x, position_ids)


@contextlib.contextmanager
def without_branches(model: torch.nn.Module) -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for module in model.modules():
            kind = vars(module).get("rope_type")
            if kind in ("dynamic", "longrope") and "inv_freq" in module._buffers:
                patches.enter_context(mock.patch.object(module, "rope_type", "default"))
                patches.enter_context(replace_forward(module, functools.partial(_forward, module, kind)))
        yield
