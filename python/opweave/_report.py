"""What an export has to say."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Location:
    """A place in the model. Any part may be empty."""

    node: str = ""
    module_path: str = ""
    file: str = ""
    line: int = 0
    code: str = ""


@dataclass(frozen=True)
class Problem:
    """An error or a warning. `id` and `name` are stable, such as "OW006" and "unknown-operator"."""

    id: str
    name: str
    severity: str
    message: str
    op: str = ""
    arguments: str = ""
    location: Location = Location()
    rules_tried: list[dict[str, Any]] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Port:
    """An input or output of the ONNX model. Its sizes are numbers and names, as text."""

    name: str
    dtype: str
    shape: list[str]


@dataclass(frozen=True)
class Comparison:
    """How one output or inner value fared in verification."""

    name: str
    compared: bool
    matches: bool
    largest_error: float | None
    detail: str
    type: str = ""
    cosine: float = 1.0


@dataclass(frozen=True)
class Metric:
    """A figure such as the "weight error" of a quantized weight. `subject` is empty for the whole model."""

    name: str
    subject: str
    value: float


@dataclass(frozen=True)
class Report:
    """str() gives it as the command line prints it."""

    ok: bool
    text: str
    opset: int = 0
    ir_version: int = 0
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    """What the inputs must satisfy, such as "time <= 100"."""
    profile: str = ""
    bytes: int = 0
    """Of the model and its data file together."""
    metrics: list[Metric] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text


class ExportWarning(UserWarning):
    """What opweave.onnx.export has to say of a model that it wrote."""


class ExportError(RuntimeError):
    """Any failure of an export. There is no new model, and an older one is untouched."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def failure(text: str) -> ExportError:
    return ExportError(Report(ok=False, text=text))


def _made(kind: Any, record: dict[str, Any], **changed: Any) -> Any:
    return kind(**{item.name: record[item.name] for item in fields(kind) if item.name in record} | changed)


def report_of(document: dict[str, Any], text: str) -> Report:
    """From what `opweave export --json` prints."""
    report: Report = _made(
        Report,
        document,
        text=text,
        inputs=[_made(Port, port) for port in document["inputs"]],
        outputs=[_made(Port, port) for port in document["outputs"]],
        problems=[_made(Problem, item, location=_made(Location, item["location"])) for item in document["problems"]],
        comparisons=[_made(Comparison, item) for item in document["comparisons"]],
        metrics=[_made(Metric, item) for item in document["metrics"]],
    )
    return report
