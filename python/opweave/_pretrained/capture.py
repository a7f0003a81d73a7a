"""From a checkpoint's config and the names of its weights to saved programs. This is what imports PyTorch."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import transformers

from .._capture import _failure, _quietly, outline
from .._capture.collector import collector_paused
from .._capture.guards import Guard
from .._report import ExportError, failure
from . import inputs, loading, parts, tasks
from .checkpoint import Checkpoint
from .programs import Program, Programs, Wish

REPEATS = True
"""Tests turn it off, to compare with a capture of every layer."""


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """transformers' reports and bars would be about a load that the user did not ask for."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with _quietly():
            yield
    finally:
        if had_bars:
            logging.enable_progress_bar()


def _is_harmless(guard: Guard) -> bool:
    """For a single token, transformers may leave out a mask. Applying it gives the same."""
    return guard.place.get("file") == transformers.masking_utils.__file__


def class_of(checkpoint: Checkpoint, wish: Wish) -> tuple[tasks.Task, Any, Any]:
    """With the task before it, and its config after it."""
    try:
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=wish.trust_remote_code)
        # A config may name a GPU kernel instead, or one that transformers would fetch and run.
        config._attn_implementation = "eager" if config._attn_implementation == "eager" else None
        config._experts_implementation = None
        is_sentences = (checkpoint.folder / "modules.json").exists()
        task = tasks.choose(config, wish.task or ("feature-extraction" if is_sentences else None))
        return task, *loading.model_class(task.auto, config, wish.trust_remote_code)
    except ExportError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise failure(
                f"{checkpoint.folder} holds its own code; read that, and then add --trust-remote-code to run it"
            ) from None
        first_line = re.sub(r"\s+", " ", str(error).strip().partition("\n\n")[0])
        raise failure(
            f"transformers cannot build the model of {checkpoint.folder}/config.json: {first_line}"
        ) from error


def _saved(part: parts.Part, model: Any, wish: Wish, folder: Path) -> Program:
    ports, examples, fixed = inputs.with_shapes(part.inputs, wish.shapes)
    described = outline.Outline(model, ports, part.call, examples, fixed, _is_harmless)
    outputs = outline.save(described, folder / f"{part.name}.pt2", REPEATS)
    states = {
        port.name: [size if isinstance(size, int) else 0 for size in port.shape[1:]]
        for port in part.inputs
        if port.is_state
    }
    return Program(part.name, [port.name for port in ports], outputs, part.cache, part.warnings, states)


def capture(checkpoint: Checkpoint, wish: Wish, folder: Path) -> Programs:
    """Writes NAME.pt2 for each graph into `folder`."""
    with quietly(), collector_paused():
        task, kind, config = class_of(checkpoint, wish)
        if wish.layout == "genai" and task.name != "text-generation":
            raise failure(f"the layout genai is for text-generation, and the task is {task.name}")
        try:
            skeleton = loading.load(checkpoint, kind, config)
            is_told = wish.task is not None or checkpoint.has_search_settings
            served = [task, *([] if is_told else tasks.also_served(task, config))]
            processor = checkpoint.read("preprocessor_config.json")
            found = [part for each in served for part in parts.parts_of(skeleton, each, wish.layout, processor)]
        except ExportError:
            raise
        except NotImplementedError as error:
            raise failure(f"{config.model_type} cannot be exported from a checkpoint: {error}") from error
        except Exception as error:
            raise _failure([error]) from error
        known = [port.name for part in found for port in part.inputs]
        for name in wish.shapes.keys() - set(known):
            raise failure(f"--shape: the model has no input '{name}'; it has {', '.join(known[:8])}")
        text = config.get_text_config(decoder=True)
        facts = {name: getattr(text, name, None) for name in ("vocab_size", "max_position_embeddings")}
        return Programs(task.name, [_saved(part, skeleton.model, wish, folder) for part in found], facts)
