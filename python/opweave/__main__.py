"""The `opweave` command of an installed package."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile

from ._command import environment, executable, has_torch
from ._pretrained.__main__ import run_and_exit
from ._reference import serve


def _fork_reference() -> socket.socket:
    """Leaves a process behind that answers for PyTorch, if it is asked at all, and ends with the command."""
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        try:
            theirs.close()
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a model prints must stay out of --json
            with contextlib.suppress(KeyboardInterrupt):
                serve(ours, None)
        finally:
            os._exit(0)
    theirs.set_inheritable(True)
    return theirs


def _pretrained() -> int:
    """The executable reads the flags, and leaves a request unless it has answered by itself, as it does --help."""
    with tempfile.NamedTemporaryFile("r") as file:
        variables = environment() | {"OPWEAVE_REQUEST_FILE": file.name}
        status = subprocess.run([executable(), *sys.argv[1:]], env=variables, check=False).returncode
        request = file.read()
    if request:
        run_and_exit(request)
    return status


def main() -> None:
    if next((word for word in sys.argv[1:] if not word.startswith("-")), None) == "pretrained":
        sys.exit(_pretrained())
    reference = _fork_reference() if "export" in sys.argv[1:] and has_torch() else None
    os.execve(executable(), ["opweave", *sys.argv[1:]], environment(reference))


if __name__ == "__main__":
    main()
