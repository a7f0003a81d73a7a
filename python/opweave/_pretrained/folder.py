"""Puts the new files into the output folder only once they are all complete."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._report import failure

_LIST = ".opweave-files.json"
"""The files that the last export wrote. The next one removes those that it does not write again, and no others."""


def _files(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def _earlier_files(folder: Path) -> set[str]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return set(json.loads((folder / _LIST).read_bytes())) & set(_files(folder))
    return set()


def _commit(scratch: Path, folder: Path) -> None:
    """The old files wait in `scratch`, and come back if a step fails."""
    new, old = scratch / "new", scratch / "old"
    (new / _LIST).write_text(json.dumps(_files(new)))
    names = _files(new)
    leaving = _earlier_files(folder) | {name for name in names if os.path.lexists(folder / name)}
    moves = [(folder / name, old / name) for name in leaving] + [(new / name, folder / name) for name in names]
    done: list[tuple[Path, Path]] = []
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        for source, target in moves:
            if source.is_dir():
                raise IsADirectoryError(0, "a folder has this name", str(source))
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write to."""
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".opweave-", dir=folder) as scratch:
            (new := Path(scratch, "new")).mkdir()
            yield new
            _commit(Path(scratch), folder)
    except OSError as error:
        raise failure(f"cannot write {error.filename or folder}: {error.strerror}") from error
    finally:
        if is_new:
            with contextlib.suppress(OSError):
                folder.rmdir()
