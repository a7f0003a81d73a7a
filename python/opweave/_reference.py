"""Answers the command's questions about PyTorch's results. exporter/verify/reference.cpp is the other end."""

from __future__ import annotations

import contextlib
import json
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from ._capture import Captured
    from ._eager import Eager

VARIABLE = "OPWEAVE_REFERENCE_FD"
"""Names the socket that the command inherits."""


def _receive(stream: BinaryIO) -> bytes:
    """A message is a series of parts, each with its length in front."""
    header = stream.read(8)
    part = stream.read(length := int.from_bytes(header, "little"))
    if len(header) < 8 or len(part) < length:
        raise EOFError
    return part


def _text_of(error: Exception) -> bytes:
    """TorchScript puts its traceback before the cause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if "TorchScript" in lines[0] else 0].encode(errors="replace")


class _Reference:
    """PyTorch is imported, and a saved program loaded, only by the first question that needs it."""

    def __init__(self, captured: Captured | None) -> None:
        self.captured = captured
        self.eager: Eager | None = None

    def answer(self, request: dict[str, Any], source: Path, data: list[bytes]) -> tuple[bytes, bytes]:
        try:
            from . import _expected, _saved

            if self.eager is None and self.captured is not None:
                self.eager = self.captured.eager
            elif self.eager is None:
                self.eager = _saved.load(source, request["program"], request["inputs"], trusted=request["trusted"])
        except Exception as error:
            return b"unavailable", _text_of(error)
        try:
            run = request.get("run")
            return b"done", _expected.results(self.eager, run, data) if run else _expected.examples(self.eager)
        except Exception as error:  # PyTorch raises all kinds for inputs that it does not take.
            return b"rejected", _text_of(error)


def serve(connection: socket.socket, captured: Captured | None) -> None:
    """Returns when the command has ended. Without `captured`, the program is the file that the command exports."""
    reference = _Reference(captured)
    with contextlib.suppress(EOFError, ConnectionError), connection.makefile("rb") as stream:
        while True:
            request = json.loads(_receive(stream))
            source = Path(os.fsdecode(_receive(stream)))
            data = [_receive(stream) for _ in (request["run"] or {}).get("types", ())]
            for part in reference.answer(request, source, data):
                connection.sendall(len(part).to_bytes(8, "little"))
                connection.sendall(part)
