"""Scores a program through opweave.export, which sees more of a capture than a saved file holds."""

import tempfile
from functools import partial
from pathlib import Path

import opweave
from yardstick.__main__ import one_line

from .capture import arguments_of
from .eager import function_of
from .score import Finding, Model, Unusable, judge_runs, load


def export_live(program, checks):
    module, example, options = arguments_of(program, function_of(program))
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "model.onnx"
        try:
            opweave.export(module, example, out, opset_version=program.opset, runtime_checks=checks, **options)
        except opweave.ExportError as error:
            raise Unusable(Finding("refused", one_line(str(error)))) from error
        return Model(out)


def score_live(stem):
    program, runs = load(stem)
    return judge_runs(partial(export_live, program), runs)
