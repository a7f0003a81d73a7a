"""The files that each client wants beside the graphs."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._report import failure
from .checkpoint import SMALL_FILES, Checkpoint, module_folders
from .programs import Programs, Wish

LAYOUTS = ("optimum", "transformers.js", "genai")
_SEARCH = ("do_sample", "temperature", "top_k", "top_p", "repetition_penalty")
"""The settings of generation_config.json that genai has too."""


@dataclass(frozen=True)
class Precision:
    float16: bool
    quantize: str

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Precision:
        return cls(bool(options.get("float16")), str(options.get("quantize") or "").strip().lower())

    @property
    def dtype(self) -> str:
        """As transformers.js calls it."""
        if self.quantize:
            return "q8" if self.quantize != "int4" else "q4f16" if self.float16 else "q4"
        return "fp16" if self.float16 else "fp32"


def file_of(name: str, layout: str, precision: Precision) -> str:
    suffix = {"fp32": "", "q8": "_quantized"}.get(precision.dtype, f"_{precision.dtype}")
    return f"onnx/{name}{suffix}.onnx" if layout == "transformers.js" else f"{name}.onnx"


def _write(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _copy_small_files(checkpoint: Checkpoint, folder: Path, trusted: bool) -> None:
    for pattern in (*SMALL_FILES, *["*.py"] * trusted):
        for path in checkpoint.folder.glob(pattern):
            is_ours = path.name.startswith(".") or path.name == "genai_config.json"
            if path.is_file() and not is_ours and not path.name.endswith(".index.json"):
                shutil.copyfile(path, folder / path.name)
    for name in module_folders(checkpoint.folder):
        if (checkpoint.folder / name).is_dir():
            shutil.copytree(checkpoint.folder / name, folder / name, copy_function=shutil.copyfile, dirs_exist_ok=True)


def _add_tokenizer(checkpoint: Checkpoint, folder: Path, trusted: bool) -> None:
    """These clients read only tokenizer.json, which older checkpoints lack."""
    vocabularies = [path for pattern in ("vocab.*", "*.model", "*.spm") for path in folder.glob(pattern)]
    if (folder / "tokenizer.json").exists() or not vocabularies:
        return
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=trusted)
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    except Exception as error:
        raise failure(f"this layout needs tokenizer.json, and transformers cannot make it: {error}") from error
    if not (folder / "tokenizer_config.json").exists():
        _write(folder / "tokenizer_config.json", {"tokenizer_class": type(tokenizer).__name__})


def _for_transformers_js(checkpoint: Checkpoint, folder: Path, precision: Precision) -> None:
    settings: dict[str, Any] = {"dtype": precision.dtype}
    if precision.float16:
        settings["kv_cache_dtype"] = "float16"
    if external := {path.name.removesuffix("_data"): 1 for path in sorted(folder.glob("onnx/*.onnx_data"))}:
        settings["use_external_data_format"] = external
    _write(folder / "config.json", checkpoint.config | {"transformers.js_config": settings})
    if (template := folder / "chat_template.jinja").exists():
        chat = {"chat_template": template.read_text(encoding="utf-8")}
        _write(folder / "tokenizer_config.json", checkpoint.read("tokenizer_config.json") | chat)


def _for_genai(checkpoint: Checkpoint, folder: Path, programs: Programs) -> None:
    cache, generation = programs.programs[0].cache, checkpoint.read("generation_config.json")
    sources = (generation, checkpoint.config, checkpoint.config.get("text_config") or {})

    def token(name: str) -> Any:
        return next((each[name] for each in sources if each.get(name) is not None), None)

    vocabulary = programs.facts["vocab_size"]
    # genai needs an end token. One past the vocabulary is never chosen.
    end = vocabulary if token("eos_token_id") is None else token("eos_token_id")
    padding = token("pad_token_id")
    length = programs.facts["max_position_embeddings"] or 2048
    model = {
        "type": "decoder",
        "context_length": length,
        "vocab_size": vocabulary,
        "eos_token_id": end,
        "pad_token_id": (end[0] if isinstance(end, list) else end) if padding is None else padding,
        "decoder": {
            "filename": "model.onnx",
            "num_hidden_layers": cache["layers"],
            "num_key_value_heads": cache["heads"],
            "head_size": cache["head_size"],
        },
    }
    if token("bos_token_id") is not None:
        model["bos_token_id"] = token("bos_token_id")
    search = {name: generation[name] for name in _SEARCH if generation.get(name) is not None}
    search |= {"max_length": length, "past_present_share_buffer": cache["is_shared"]}
    _write(folder / "genai_config.json", {"model": model, "search": search})


def add_files(checkpoint: Checkpoint, wish: Wish, programs: Programs, folder: Path, precision: Precision) -> None:
    _copy_small_files(checkpoint, folder, wish.trust_remote_code)
    if wish.layout != "optimum":
        _add_tokenizer(checkpoint, folder, wish.trust_remote_code)
    if wish.layout == "transformers.js":
        _for_transformers_js(checkpoint, folder, precision)
    elif wish.layout == "genai":
        _for_genai(checkpoint, folder, programs)
