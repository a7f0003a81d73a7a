"""What is asked of a capture, and what comes of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch.export import ExportedProgram

from .._eager import Eager
from .._report import Location, Problem

if TYPE_CHECKING:
    from .custom import CustomOperators

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]


@dataclass
class Request:
    model: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    dynamic_shapes: Any = None
    dynamic_axes: DynamicAxes | None = None
    numbers_are_inputs: bool = False
    """Python numbers among the arguments become inputs where they can, and each takes one of `input_names`."""
    lenient: bool = False
    """A Dim that the model contradicts gets a warning instead of an error, and surplus `input_names` go to weights."""
    custom: CustomOperators | None = None


@dataclass
class Captured:
    path: Path
    options: dict[str, Any]
    """Config keys that describe the file to the converter."""
    eager: Eager
    """What computes the expected values."""
    program: ExportedProgram | None = None
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    """Those that the file leaves out, by name."""
    warnings: list[Problem] = field(default_factory=list)
    avoidable: set[int] = field(default_factory=set)
    """The lines at which a condition on sizes may be due to this way of capturing."""


class CaptureError(Exception):
    """A failure whose message is complete, with the remedy."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.location = location


def assumption(message: str, location: Location | None = None) -> Problem:
    return Problem("OW102", "shape-assumption", "warning", message, location=location or Location())
