"""A checkpoint's folder, and the names and shapes of its weights."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._report import failure

SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.jinja", "*.tiktoken")
"""What configs, tokenizers and processors are stored in."""
_SAFE, _PICKLED = "model.safetensors", "pytorch_model.bin"


def _download(name: str, revision: str | None, trusted: bool) -> Path:
    import huggingface_hub

    def fetch(*patterns: str, skipped: str | None = "*/*") -> Path:
        return Path(
            huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=[*patterns], ignore_patterns=skipped
            )
        )

    try:
        folder = fetch(*SMALL_FILES, _SAFE, "model-*.safetensors", *["*.py"] * trusted)
        if not any(folder.glob(f"{_SAFE}*")):
            fetch(_PICKLED, "pytorch_model-*.bin")
        if modules := module_folders(folder):
            fetch(*(f"{module}/*" for module in modules), skipped=None)
    except (OSError, ValueError, huggingface_hub.errors.HfHubHTTPError) as error:
        cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
        raise failure(f"'{name}' is no folder, and it cannot be fetched from the hub: {cause}") from error
    return folder


def read_json(path: Path, default: Any = None) -> Any:
    if default is not None and not path.exists():
        return default
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise failure(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(content, dict if default is None else type(default)):
        raise failure(f"{path} does not hold what a file of its name does")
    return content


def _within(file: Path, name: Any) -> str:
    if not isinstance(name, str) or os.path.isabs(name) or ".." in Path(name).parts:
        raise failure(f"{file} names {name!r}, which does not lie in its folder")
    return name


def module_folders(folder: Path) -> list[str]:
    """Those in which sentence-transformers keeps the steps after the model, such as the pooling."""
    file = folder / "modules.json"
    return [_within(file, module["path"]) for module in read_json(file, []) if module.get("path")]


def _shards(path: Path) -> list[Path]:
    if path.suffix != ".json":
        return [path]
    names = read_json(path).get("weight_map")
    if not isinstance(names, dict):
        raise failure(f"{path} has no weight_map")
    return [path.parent / name for name in sorted({_within(path, name) for name in names.values()})]


def _headers(path: Path) -> dict[str, tuple[str, list[int]]]:
    import safetensors

    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.keys()}
            return {name: (each.get_dtype(), each.get_shape()) for name, each in slices.items()}
    except (OSError, safetensors.SafetensorError) as error:
        raise failure(f"cannot read {path}: {error}; download or save the model again") from None


def _unpickled(path: Path) -> dict[str, Any]:
    import zipfile

    import torch

    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        raise failure(f"{path} is damaged, or holds more than weights, and opweave runs no code from it") from error
    if not isinstance(content, dict):
        raise failure(f"{path} holds no dict of weights")
    return {name: tensor for name, tensor in content.items() if torch.is_tensor(tensor)}


def _dtype_name(dtype: Any) -> str:
    """As safetensors spells it."""
    if dtype.is_floating_point:
        return "F32"
    return str(dtype).removeprefix("torch.").upper().replace("UINT", "U").replace("INT", "I")


@dataclass
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    weights: Path
    """One file, or an index of shards."""
    tensors: dict[str, tuple[str, list[int]]]
    """The dtype and the shape of each."""
    loaded: dict[str, Any]
    """The tensors themselves, if they were pickled."""

    def read(self, name: str) -> dict[str, Any]:
        """A JSON file that may be missing."""
        content: dict[str, Any] = read_json(self.folder / name, {})
        return content

    @property
    def has_search_settings(self) -> bool:
        """Such as a number of beams, which only a model that generates has any use for."""
        settings = self.config | self.read("generation_config.json")
        return any(settings.get(key) for key in ("task_specific_params", "num_beams", "max_length", "max_new_tokens"))


def open_checkpoint(source: str | os.PathLike[str], revision: str | None, trusted: bool) -> Checkpoint:
    folder = Path(source).expanduser()
    if folder.is_file():
        raise failure(f"{folder} is a file; name the checkpoint's folder, which holds config.json")
    if not folder.is_dir():
        if not isinstance(source, str) or source.startswith((".", "/", "~")):
            raise failure(f"there is no folder {folder}")
        folder = _download(source, revision, trusted)
    elif revision is not None:
        raise failure(f"a revision is for a name on the hub, and {folder} is a folder")
    if (folder / "adapter_config.json").exists():
        raise failure(f"{folder} holds an adapter; merge it into its base model, and save that")
    config = read_json(folder / "config.json")
    if config.get("quantization_config"):
        raise failure(f"{folder} holds quantized weights; export the checkpoint that they were made from")

    names = (_SAFE, f"{_SAFE}.index.json", _PICKLED, f"{_PICKLED}.index.json")
    weights = next((folder / name for name in names if (folder / name).exists()), None)
    if weights is None:
        raise failure(f"{folder} holds no weights: none of {', '.join(names)}")
    if weights.name.startswith(_SAFE):
        tensors = {name: header for shard in _shards(weights) for name, header in _headers(shard).items()}
        return Checkpoint(folder, config, weights, tensors, {})
    loaded = {name: tensor for shard in _shards(weights) for name, tensor in _unpickled(shard).items()}
    tensors = {name: (_dtype_name(tensor.dtype), list(tensor.shape)) for name, tensor in loaded.items()}
    return Checkpoint(folder, config, weights, tensors, loaded)
