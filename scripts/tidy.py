"""Runs clang-tidy on the C and C++ files of a build, but not again on one that was clean and has not changed since."""

import argparse
import functools
import hashlib
import itertools
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(rb'^#include [<"]([^>"]+)[>"]', re.MULTILINE)


@functools.cache
def included_by(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    """Only the project's own headers. environment.yml stands for the others."""
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    return [path.resolve() for name in names for folder in (file.parent, *folders) if (path := folder / name).is_file()]


def sources_of(file: Path) -> list[Path]:
    """The file itself or, for one that CMake wrote for a unity build, those that it includes."""
    return included_by(file, (ROOT,)) if file.parent.name == "Unity" else [file]


def config_of(file: Path) -> Path:
    return next(path for folder in sources_of(file)[0].parents if (path := folder / ".clang-tidy").is_file())


def fingerprint(file: Path, command: str) -> str:
    """Of all that clang-tidy's answer depends on, and the same in every clone."""
    folders = tuple(Path(folder) for folder in re.findall(r" -I(\S+)", command))
    files = sources_of(file).copy()
    for known in files:
        files += [path for path in dict.fromkeys(included_by(known, folders)) if path not in files]
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in (ROOT / ".clang-tidy", config_of(file), ROOT / "environment.yml", *files):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def tidy_command(file: Path, command: str) -> list[str]:
    """Of the compiler's flags it keeps what finds headers and defines macros, but not the precompiled header."""
    compiler, *words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std="))]
    flags += [f"-isystem{folder}" for flag, folder in itertools.pairwise(words) if flag == "-isystem"]
    # conda-forge's compiler searches the environment by itself, and its clang-tidy comes without stddef.h and the like.
    prefix = Path(compiler).parent.parent
    flags += [f"-isystem{prefix}/include", *(f"-resource-dir={folder}" for folder in prefix.glob("lib/clang/*"))]
    flags += ["-D_AVX512BMMINTRIN_H", "-D__BMMVLINTRIN_H"]  # two of those headers are newer than this clang-tidy
    return ["clang-tidy", "--quiet", f"--config-file={config_of(file)}", str(file), "--", *flags]


def is_clean(file: Path, command: str, cache: Path) -> bool:
    stamp = cache / fingerprint(file, command)
    if stamp.exists():
        return True
    done = subprocess.run(tidy_command(file, command), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files or folders; by default all")
    parser.add_argument("--build", type=Path, required=True, help="the folder of compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()

    wanted = [path.resolve() for path in args.files] or [ROOT]
    commands: dict[Path, str] = {}
    for entry in json.loads((args.build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        ours = [source for source in sources_of(file) if not source.is_relative_to(args.build.resolve())]
        if any(source.is_relative_to(path) for source in ours for path in wanted):
            commands.setdefault(file, entry["command"])

    args.cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        clean = list(pool.map(lambda file: is_clean(file, commands[file], args.cache), commands))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} translation units are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
