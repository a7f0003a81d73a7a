"""Captures a live model and has the command convert it."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch.export import ExportedProgram

from ._calibration import calibration_on_disk
from ._capture import Captured, Request, captures
from ._capture.example import labels_of
from ._command import flags_of, run_export
from ._report import ExportError, Report

_OF_ONE_CAPTURE = {"unknown-operator", "no-rule", "unclear-write", "unreadable-model"}
"""The errors that another capture of the model may avoid."""


def _names(request: Request) -> dict[str, Any]:
    axes = {} if request.dynamic_shapes is not None else request.dynamic_axes or {}
    return {
        "rename_outputs": dict(enumerate(request.output_names)),
        "rename_axes": {
            f"{name}:{axis}": label
            for name in request.output_names
            if name not in request.input_names
            for axis, label in labels_of(name, axes.get(name, {})).items()
        },
    }


def _with_warnings(report: Report, captured: Captured) -> Report:
    """The capture's warning about a line takes the place of the converter's."""
    lines = {(each.location.file, each.location.line) for each in captured.warnings if each.location.file}
    kept = [
        each
        for each in report.problems
        if each.name != "shape-assumption" or (each.location.file, each.location.line) not in lines
    ]
    text = "".join(f"warning: {each.message}\n" for each in captured.warnings) + report.text
    return dataclasses.replace(report, problems=captured.warnings + kept, text=text)


def _converted(captured: Captured, request: Request, config: dict[str, Any]) -> Report:
    options = {key: value for key, value in (captured.options | _names(request)).items() if value} | config
    return _with_warnings(run_export(captured.path, flags_of(options, captured.path.parent), captured), captured)


def _narrowness(report: Report) -> tuple[int, int]:
    """How many conditions leave a size one value, and how many there are."""
    return sum(bool(re.fullmatch(r"\w+ == \d+", each)) for each in report.conditions), len(report.conditions)


def _most_general(
    first: Captured, others: Iterator[Captured], request: Request, config: dict[str, Any]
) -> tuple[Report, Captured]:
    """A condition on sizes that only one way of capturing brings is avoided by taking another."""
    report = _converted(first, request, config)
    lines = {problem.location.line for problem in report.problems if problem.name == "shape-assumption"}
    if not (request.lenient and request.dynamic_axes and report.conditions and lines & first.avoidable):
        return report, first
    second = next(others, None)
    if second is None or (len(second.warnings) > len(first.warnings) and not _narrowness(report)[0]):
        return report, first
    with contextlib.suppress(ExportError):
        other = _converted(second, request, config)
        if _narrowness(other) < _narrowness(report):
            return other, second
    return _converted(first, request, config), first


def convert(request: Request, config: dict[str, Any]) -> tuple[Report, ExportedProgram | None]:
    """A lenient request goes on to the next capture if the converter refuses one. The error is that of the first.

    Any request passes over one that cannot be read, as a trace cannot without opweave-torchscript.
    """
    refusals: list[ExportError] = []
    with tempfile.TemporaryDirectory(prefix="opweave-") as scratch, calibration_on_disk(config) as config:
        for captured in (remaining := captures(request, Path(scratch))):
            try:
                report, taken = _most_general(captured, remaining, request, config)
                return report, taken.program
            except ExportError as error:
                refusals.append(error)
                errors = {problem.name for problem in error.report.problems if problem.severity == "error"}
                if not (errors and errors <= (_OF_ONE_CAPTURE if request.lenient else {"unreadable-model"})):
                    break
    raise refusals[0]
