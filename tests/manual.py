"""Follows a page of the manual as a reader would: runs its code blocks in order, and compares what they print.

docs/internals/contributing.md says how blocks are marked. As a command, this also runs those that the tests leave out.
"""

import argparse
import contextlib
import importlib
import os
import re
import subprocess
import sys
import tempfile
import traceback
import types
import warnings
from dataclasses import dataclass
from pathlib import Path

from helpers import JOBS, OPWEAVE, ROOT
from yardstick import isolate

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NEEDS = {"download", "install"}
MARKS = {"file", "into", "fails", "excerpt", *NEEDS}


@dataclass
class Block:
    line: int
    language: str
    marks: dict
    text: str

    @property
    def is_used(self):
        """Whether following the page does anything with it."""
        acts = self.language in ("sh", "python", "text") or bool({"file", "into"} & set(self.marks))
        return acts and "excerpt" not in self.marks


def blocks(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        marks = dict(word.partition("=")[::2] for word in found[3].split())
        assert set(marks) <= MARKS, f"{page}: unknown mark in ```{found[2]}{found[3]}"
        body = re.sub(rf"^{found[1]}", "", found[4], flags=re.MULTILINE)
        yield Block(text.count("\n", 0, found.start()) + 1, found[2], marks, body)


def shows(output, expected):
    """Whether the output has that text. `...` stands for anything, and all white space is alike."""
    pieces = (re.escape(" ".join(piece.split())) for piece in expected.split("..."))
    return re.search(".*".join(pieces), " ".join(output.split())) is not None


def run_commands(text):
    """Returns whether they all succeeded. As in one terminal, `cd` and `export` last until the end of the page."""
    with tempfile.NamedTemporaryFile() as state:
        script = f"trap 'env -0 >{state.name}' EXIT\n{text}"
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], stdin=subprocess.DEVNULL, check=False)
        variables = dict(os.fsdecode(entry).split("=", 1) for entry in state.read().split(b"\0") if entry)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(variables["PWD"])
    return done.returncode == 0


def run_python(path, module):
    """In this process, since a new one would take seconds to import PyTorch. Returns whether it raised nothing."""
    importlib.invalidate_caches()  # an earlier block may have installed a package
    try:
        exec(compile(path.read_text(), path, "exec"), vars(module))
    except Exception:
        traceback.print_exc()
        return False
    return True


def run(block, module):
    """Returns whether it succeeded, and all that it printed."""
    if name := block.marks.get("into"):
        Path(name).write_text(Path(name).read_text().removesuffix("}\n") + block.text + "}\n")
        return True, ""
    path = Path(block.marks.get("file", f"snippet_{block.line}.py")).resolve()
    if "file" in block.marks or block.language == "python":
        path.write_text(block.text)
    if block.language not in ("sh", "python"):
        return True, ""
    with tempfile.TemporaryFile("a+", buffering=1, errors="replace") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
        with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
            ok = run_commands(block.text) if block.language == "sh" else run_python(path, module)
        log.seek(0)
        return ok, log.read().replace(f"{Path.cwd()}/", "")


def follow(page, folder, variables, allowed):
    """Returns what the blocks printed, or raises. It changes the process, so call it in one of its own."""
    os.chdir(folder)
    os.environ.update(variables)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    warnings.showwarning = lambda *warning: print(warnings.formatwarning(*warning[:4]), file=sys.stderr)
    transcript, output, mistakes = "", None, []
    for block in blocks(page):
        where = f"{page.name}:{block.line}"
        if not block.is_used or (NEEDS & set(block.marks)) - allowed:
            output = None
        elif block.language != "text":
            ok, output = run(block, module)
            transcript += output
            if ok == ("fails" in block.marks):
                mistakes.append(f"{where} {'should fail' if ok else 'failed'}:\n{output[-3000:]}")
                break
        elif output is not None and not shows(output, block.text):
            mistakes.append(f"{where} is not what was printed:\n{output[-3000:]}")
    assert not mistakes, "\n".join(mistakes)
    return transcript


def follow_each(folders, variables, allowed=frozenset(), jobs=JOBS):
    """Follows each page in its folder. Yields the page, and what it printed or an exception."""
    return isolate.each(lambda page: follow(page, folders[page], variables, allowed), folders, jobs)


def prepare(pages, scratch, installation):
    """A new folder for each page, and the variables that put the Python package's command on the PATH.

    That command runs the build, which has every plugin, but sends compilers to the installation for the headers.
    """
    command = scratch / "bin/opweave"
    command.parent.mkdir()
    command.write_text(
        f'#!/bin/sh\n[ "$1" = --prefix ] && exec "{installation}/bin/opweave" --prefix\n'
        f'exec "{sys.executable}" -m opweave "$@"\n'
    )
    command.chmod(0o755)
    folders = {page: scratch / f"page_{number}" for number, page in enumerate(pages)}
    for folder in folders.values():
        folder.mkdir()
        (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{command.parent}:{os.environ['PATH']}"
    return folders, {
        "PATH": path,
        "PYTHONPATH": str(ROOT / "python"),
        "OPWEAVE": str(OPWEAVE),
        "CMAKE_GENERATOR": "Ninja",
    }


def main():
    parser = argparse.ArgumentParser(description="Runs every block, with the `opweave` and `pip` that are on the PATH.")
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, metavar="PAGE", help="by default all")
    parser.add_argument("--install", action="store_true", help="also build and install opweave, in clones of HEAD")
    arguments = parser.parse_args()
    if sys.prefix == sys.base_prefix:
        parser.error("the pages install packages, so run this in a virtual environment")
    isolate.SECONDS_PER_JOB = 2 * 3600
    failed = False
    for page in map(Path.resolve, arguments.pages):
        with tempfile.TemporaryDirectory() as folder:
            if arguments.install:
                subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
            else:
                Path(folder, "examples").symlink_to(ROOT / "examples")
            [(_, result)] = follow_each({page: folder}, {}, NEEDS if arguments.install else {"download"})
        failed |= isinstance(result, Exception)
        print(f"{os.path.relpath(page)}: {result if isinstance(result, Exception) else 'ok'}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
