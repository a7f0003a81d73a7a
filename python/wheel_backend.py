"""Builds the wheel: the Python package, with an installation of opweave and the libraries that it needs inside."""

from __future__ import annotations

import base64
import hashlib
import platform
import re
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(opweave VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
INSTALL = """
source scripts/environment.sh && set_up "$2" && build release
cmake --install build/release --prefix "$1" --strip
cmake --install build/release --prefix "$1" --component libraries
if [[ $2 == torchscript ]]; then
  cmake --install build/release --prefix "$1" --component libtorch
else
  rm -rf "$1/lib/opweave/torchscript"
fi
"""


def _metadata() -> str:
    return (
        f"Metadata-Version: 2.1\nName: opweave\nVersion: {VERSION}\n"
        "Summary: Exports PyTorch programs to ONNX, at any opset from 9 to 26\nRequires-Python: >=3.10\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    )


def _native_files(prefix: Path) -> dict[str, Path]:
    """A wheel has no links, so a library goes in under the name that the loader asks for: the last link to it."""
    folders = ("bin", "lib", "share/licenses")
    files = [path for folder in folders for path in sorted((prefix / folder).rglob("*")) if path.is_file()]
    names = {path.resolve(): path for path in files if not path.is_symlink()}
    for link in (path for path in files if path.is_symlink() and ".so." in path.name):
        names[link.resolve()] = link
    return {
        f"opweave/_native/{name.relative_to(prefix)}": path for path, name in names.items() if "cmake" not in name.parts
    }


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    """`-C torchscript=no` leaves out libtorch. The user's own cannot stand in: it changes with each release."""
    purpose = "export" if (config_settings or {}).get("torchscript") == "no" else "torchscript"
    tag = f"py3-none-linux_{platform.machine()}"
    name, info = f"opweave-{VERSION}-{tag}.whl", f"opweave-{VERSION}.dist-info"
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["bash", "-euc", INSTALL, "install", prefix, purpose], cwd=ROOT, check=True)
        sources = {
            f"opweave/{path.name}": path for path in sorted((ROOT / "python/opweave").iterdir()) if path.is_file()
        }
        contents = {member: path.read_bytes() for member, path in (sources | _native_files(Path(prefix))).items()}
    contents[f"{info}/METADATA"] = _metadata().encode()
    contents[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: opweave\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    contents[f"{info}/entry_points.txt"] = b"[console_scripts]\nopweave = opweave.__main__:main\n"
    record = [
        f"{member},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b'=').decode()},{len(data)}\n"
        for member, data in contents.items()
    ]
    contents[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory) / name, "w") as wheel:
        for member, data in contents.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100755 if "/bin/" in member else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    stem = f"opweave-{VERSION}"
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    with (
        tarfile.open(Path(sdist_directory) / f"{stem}.tar.gz", "w:gz") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        for member in filter(None, tracked.split("\0")):
            archive.add(ROOT / member, f"{stem}/{member}")
        (Path(folder) / "PKG-INFO").write_text(_metadata())
        archive.add(Path(folder) / "PKG-INFO", f"{stem}/PKG-INFO")
    return f"{stem}.tar.gz"
