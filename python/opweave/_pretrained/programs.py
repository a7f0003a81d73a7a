"""Keeps the captured programs of a checkpoint, so that the next one of its architecture needs no PyTorch."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import json
import os
import shutil
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .checkpoint import Checkpoint

_IDLE_KEYS = {"_name_or_path", "transformers_version", "dtype", "torch_dtype", "label2id", "transformers.js_config"}
"""What a config says that no graph depends on."""
_PACKAGES = ("torch", "transformers", "timm")
_INDEX = "programs.json"


@dataclass(frozen=True)
class Wish:
    """The options that a capture depends on."""

    task: str | None
    layout: str
    shapes: dict[str, list[str]]
    trust_remote_code: bool


@dataclass
class Program:
    name: str
    inputs: list[str]
    outputs: list[str]
    cache: dict[str, Any]
    warnings: list[str]
    first_states: dict[str, list[int]]
    """The shape of each input of the cache before the first token, without its batch."""


@dataclass
class Programs:
    task: str
    programs: list[Program]
    facts: dict[str, Any]
    """From the config, with transformers' defaults."""


def _version(package: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def entry_for(checkpoint: Checkpoint, wish: Wish) -> Path:
    config = {key: value for key, value in checkpoint.config.items() if key not in _IDLE_KEYS}
    config["id2label"] = len(config.get("id2label") or ())
    code = sorted(checkpoint.folder.rglob("*.py")) if wish.trust_remote_code else []
    key = [
        config,
        {name: ("F" in dtype or dtype, shape) for name, (dtype, shape) in checkpoint.tensors.items()},
        checkpoint.read("preprocessor_config.json"),
        (checkpoint.folder / "modules.json").exists(),
        checkpoint.has_search_settings,
        [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in code],
        dataclasses.asdict(wish),
        [sys.prefix, __file__, *map(_version, _PACKAGES)],
    ]
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opweave/programs", f"{digest[:32]}.zip")


def _stamp(file: str) -> list[int]:
    status = os.stat(file)
    return [status.st_size, status.st_mtime_ns]


def _code_in_use() -> dict[str, list[int]]:
    """A checkout of opweave or transformers changes without a new version."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(("opweave.", "transformers."))]
    return {file: _stamp(file) for module in modules if (file := vars(module).get("__file__"))}


def restore(entry: Path, folder: Path) -> Programs | None:
    """Unpacks the programs into `folder`, unless the entry is missing, stale or damaged."""
    try:
        with zipfile.ZipFile(entry) as archive:
            index = json.loads(archive.read(_INDEX))
            if any(_stamp(file) != stamp for file, stamp in index.pop("code").items()):
                return None
            archive.extractall(folder)
        found = Programs(**index | {"programs": [Program(**each) for each in index["programs"]]})
    except Exception:  # zipfile raises all kinds for a damaged file
        return None
    return found if all((folder / f"{each.name}.pt2").exists() for each in found.programs) else None


def keep(entry: Path, folder: Path, programs: Programs, checkpoint: Checkpoint) -> None:
    """An export does not depend on it, so a cache that cannot be written is passed over."""
    if any("--" in str(path) for path in checkpoint.config.get("auto_map", {}).values()):
        return  # code from another repository can change unseen
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
            with zipfile.ZipFile(Path(scratch, entry.name), "w") as archive:
                archive.writestr(_INDEX, json.dumps(dataclasses.asdict(programs) | {"code": _code_in_use()}))
                for program in programs.programs:
                    archive.write(folder / f"{program.name}.pt2", f"{program.name}.pt2")
            shutil.move(Path(scratch, entry.name), entry)
