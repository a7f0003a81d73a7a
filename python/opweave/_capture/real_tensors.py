"""Lets torch.export look at the example's values, as torch.export.draft_export does.

PyTorch records each answer that it takes from them as an assertion, which becomes a runtime check.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._functorch import config
from torch._subclasses import FakeTensor, meta_utils
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import _disable_current_modes

from .._report import Location
from .frames import current_line
from .request import CaptureError


def frozen_value(line: Location | None = None) -> CaptureError:
    return CaptureError(
        "a value that depends on an input leaves PyTorch here, so the model would hold the example's value as a "
        "constant; compute it with tensors, or move the loop or the branch into torch.cond or a scripted function",
        line or current_line(),
    )


def _is_constant(tensor: FakeTensor, weights: int) -> bool:
    """`weights` is the number of the graph's first inputs that are parameters and buffers."""
    slot = proxy_tensor.get_proxy_slot(tensor, proxy_tensor.get_proxy_mode().tracer, None)
    if slot is None:
        return True
    graph = slot.proxy.node.graph
    varying = set(graph.find_nodes(op="placeholder")[weights:])
    for node in graph.nodes:
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        if is_random or varying.intersection(node.all_input_nodes):
            varying.add(node)
            if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                return False  # the write may reach it through a view
    return slot.proxy.node not in varying


def _copy_values(target: torch.Tensor, source: Any) -> None:
    """PyTorch's own leaves the values of a Parameter uninitialized."""
    if torch.is_tensor(source) and not isinstance(source, FakeTensor):
        target.copy_(source.detach().as_subclass(torch.Tensor))


@contextlib.contextmanager
def propagated(model: torch.nn.Module, branches: list[Location]) -> Iterator[None]:
    """Adds to `branches` each line at which the data decided something."""
    weights = len([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])

    def note(_env: ShapeEnv, _expression: Any, value: Any) -> None:
        if not value.is_Boolean:
            raise frozen_value()
        branches.append(current_line())

    def numpy(tensor: FakeTensor, *, force: bool = False) -> Any:
        if tensor.real_tensor is None or not _is_constant(tensor, weights):
            raise frozen_value()
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            array = tensor.real_tensor.numpy(force=True)
        array.flags.writeable = False  # the graph would miss a write
        return array

    with (
        config.patch(fake_tensor_propagate_real_tensors=True, generate_fake_kernels_from_real_mismatches=True),
        mock.patch.object(ShapeEnv, "_log_real_tensor_propagation", note),
        mock.patch.object(meta_utils, "_safe_copy", _copy_values),
        mock.patch.object(FakeTensor, "numpy", numpy, create=True),
    ):
        yield
