"""Runs the modules that have a recurrent state one token at a time, in a loop of the graph.

Their code for several tokens is a Python loop, which would fix the length, and some of it ignores the earlier state.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._capture import markers
from .caches import LENGTH_AXES, get_state, set_state


def token_by_token(
    module: Any, cache: Any, length: Any, forward: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    if not isinstance(length, torch.SymInt) and length == 1:
        return forward(*args, **kwargs)
    leaves, spec = pytree.tree_flatten((args, kwargs))
    places = [
        i
        for i, leaf in enumerate(leaves)
        if torch.is_tensor(leaf) and leaf.dim() > 1 and str(leaf.shape[1]) == str(length)
    ]
    layer = cache.layers[module.layer_idx]
    before = get_state(layer)
    names = [name for name in before if name not in LENGTH_AXES]

    given = markers.scan_begin([before[name] for name in names], [leaves[i].transpose(0, 1) for i in places])
    set_state(layer, {name: state.clone() for name, state in zip(names, given, strict=False)})
    for place, row in zip(places, given[len(names) :], strict=True):
        leaves[place] = row.unsqueeze(1)
    args, kwargs = pytree.tree_unflatten(leaves, spec)
    results, spec = pytree.tree_flatten(forward(*args, **kwargs))
    after = get_state(layer)
    if any(after[name] is not before[name] for name in before if name in LENGTH_AXES):
        raise NotImplementedError(f"{type(module).__name__} has both a recurrent state and keys")
    places = [i for i, result in enumerate(results) if torch.is_tensor(result)]
    found = markers.scan_end([after[name] for name in names], [results[i][:, 0] for i in places], length)

    set_state(layer, dict(zip(names, found, strict=False)))
    for place, rows in zip(places, found[len(names) :], strict=True):
        results[place] = rows.transpose(0, 1).contiguous()
    return pytree.tree_unflatten(results, spec)
