"""Finds the user's line among PyTorch's frames and ours."""

from __future__ import annotations

import inspect
import linecache
import sys
import traceback
from collections.abc import Iterable
from types import FrameType

from .._report import Location

_LIBRARIES = {"torch", "opweave", "sympy", *sys.stdlib_module_names}


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> Location:
    """`frames` go from the inside out."""
    for frame, line in frames:
        file = frame.f_code.co_filename
        if package_of(frame) not in _LIBRARIES and not file.startswith("<eval_with_key"):
            return Location(file=file, line=line, code=linecache.getline(file, line).strip())
    return Location()


def current_line() -> Location:
    return _innermost(traceback.walk_stack(inspect.currentframe()))


def failing_line(error: BaseException) -> Location:
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))
