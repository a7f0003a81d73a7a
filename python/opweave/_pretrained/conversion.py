"""Has the command convert one captured program, with the checkpoint as its source of weights."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._command import flags_of, run_export
from .._report import Problem, Report, failure
from .checkpoint import Checkpoint
from .layouts import Precision
from .programs import Program, Wish

_USUAL_SIZES = {
    "batch_size": (1, 2, 5),
    "sequence_length": (8, 12, 21),
    "past_sequence_length": (0, 1, 7, 20),
    "encoder_sequence_length": (8, 21),
    "past_encoder_sequence_length": (0,),
    "total_sequence_length": (21,),
    "height": (128, 224),
    "width": (128, 224),
}


def _renames(names: list[str], wanted: Mapping[Any, str] | None) -> dict[int, str]:
    given = {str(old): new for old, new in (wanted or {}).items()}
    return {i: given.get(name, given.get(str(i), name)) for i, name in enumerate(names)}


def _refuse_narrow_conditions(report: Report, has_cache: bool) -> None:
    """A model that stops at sizes which every client uses would be of no use."""
    usual = _USUAL_SIZES | ({"sequence_length": (1, 2, 3, 5, 8, 21)} if has_cache else {})
    for condition in report.conditions:
        names = [name for name in usual if re.search(rf"\b{name}\b", condition)]
        for values in itertools.product(*(usual[name] for name in names)):
            sizes, holds = dict(zip(names, values, strict=True)), True
            with contextlib.suppress(Exception):  # it is about something else than these sizes
                holds = eval(condition, {"__builtins__": {}, "min": min, "max": max, "math": math}, sizes)
            if not holds:
                where = next((p.location for p in report.problems if condition in p.message and p.location.file), None)
                raise failure(
                    f"the model would be valid only where {condition}, and so not for "
                    + " and ".join(f"{name} = {value}" for name, value in sizes.items())
                    + (f"\n  at {where.file}:{where.line}: {where.code}" if where else "")
                    + "\n  give the sizes that you need with --shape"
                )


def convert(
    program: Program, checkpoint: Checkpoint, wish: Wish, options: dict[str, Any], scratch: Path, output: Path
) -> Report:
    config = {"external_data_suffix": ".data" if wish.layout == "genai" else "_data"} | options
    config |= {
        "output": output,
        "weights": None if checkpoint.loaded else checkpoint.weights,
        "rename_inputs": _renames(program.inputs, options.get("rename_inputs")),
    }
    if not options.get("cut"):
        config["rename_outputs"] = _renames(program.outputs, options.get("rename_outputs"))
    is_for_onnxruntime = (options.get("profile") or "onnxruntime") == "onnxruntime"
    if wish.layout == "genai" or (is_for_onnxruntime and Precision.of(options).quantize in ("int4", "int8")):
        packs = options.get("packs") or []
        config["packs"] = list(dict.fromkeys(["microsoft", *([packs] if isinstance(packs, str) else packs)]))
    output.parent.mkdir(exist_ok=True)
    report = run_export(scratch / f"{program.name}.pt2", flags_of(config, scratch), weights=checkpoint.loaded)
    _refuse_narrow_conditions(report, has_cache=any(name.startswith("past") for name in program.inputs))
    warnings = [Problem("OW101", "rule-warning", "warning", text) for text in program.warnings]
    # That a mask has the sizes of its text needs no remark. The conditions stay in the report.
    said = re.sub(r"(?m)^note\[OW102 .*\n(  .*\n)*", "", report.text)
    said = "".join(f"warning: {text}\n" for text in program.warnings) + said
    return dataclasses.replace(report, problems=warnings + report.problems, text=said)
