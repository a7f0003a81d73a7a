"""Serves a live model's weights to the command. plugins/readers/live_weights is the other end."""

from __future__ import annotations

import contextlib
import ctypes
import socket
import struct
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

_REQUEST = struct.Struct("=3q")
"""A storage, an offset and a length. For the storage -1, a weight's name of that length follows."""


class _Server:
    def __init__(self, weights: Mapping[str, torch.Tensor]) -> None:
        self.weights = weights
        self.numbers: dict[Any, int] = {}
        self.storages: list[torch.UntypedStorage] = []

    def describe(self, name: str) -> list[int]:
        """The storage and its length, the dtype, the offset, the rank, the sizes and the strides."""
        from ._capture.nodes import ONNX_DTYPES

        if name not in self.weights:
            return [-1, 0, 0, 0, 0]
        weight = self.weights[name].detach().resolve_conj().resolve_neg()
        storage = weight.untyped_storage()
        number = self.numbers.setdefault((storage.device, storage.data_ptr(), storage.nbytes()), len(self.storages))
        if number == len(self.storages):
            self.storages.append(storage)
        layout = int(weight.storage_offset()), weight.dim(), *weight.shape, *weight.stride()
        return [number, storage.nbytes(), ONNX_DTYPES[weight.dtype], *layout]

    def serve(self, connection: socket.socket) -> None:
        """Returns when the command has ended. If it fails, the command sees the connection close."""
        with connection, contextlib.suppress(ConnectionError), connection.makefile("rb") as stream:
            while len(request := stream.read(_REQUEST.size)) == _REQUEST.size:
                number, offset, length = _REQUEST.unpack(request)
                if number < 0:
                    numbers = self.describe(stream.read(length).decode())
                    connection.sendall(struct.pack(f"={len(numbers)}q", *numbers))
                elif length:
                    piece = self.storages[number][offset : offset + length].cpu()
                    connection.sendall((ctypes.c_char * piece.nbytes()).from_address(piece.data_ptr()))


@contextlib.contextmanager
def served(weights: Mapping[str, torch.Tensor]) -> Iterator[socket.socket]:
    """Gives the socket for the command to inherit. The command must have ended when the block does."""
    ours, theirs = socket.socketpair()
    thread = threading.Thread(target=_Server(weights).serve, args=(ours,), daemon=True)
    thread.start()
    try:
        with theirs:
            yield theirs
    finally:
        thread.join()
