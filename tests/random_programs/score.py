"""Exports a program, and judges the model at each of its sizes, with onnxruntime's optimiser off and on."""

import pickle
import re
import tempfile
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import onnx

from helpers import failure
from helpers import run as run_opweave
from yardstick.__main__ import one_line
from yardstick.judge import WITH_OPTIMISER, Verdict, compare
from yardstick.runtimes import onnxruntime

from .program import spelt

CHECK = "valid only where "
NOISE = r"^.* while running |/\S+:\d+ .* was false\. "
"""In onnxruntime's messages: the preamble, and the place in its own source."""
KINDS = {
    "silent": "the model gives other values than PyTorch",
    "crash": "the export or the runtime ends abnormally",
    "invalid": "the file does not load, or declares a shape that is false",
    "failure": "the model fails outside a check, although PyTorch's own graph gives the right answer",
    "needless": "a check fails, although the branches are the example's and the model without checks is right",
    "unrecorded": "PyTorch's own graph is wrong at this size, and the saved file holds no trace of the cause",
    "ambiguous": "a check fails where the model would have been right, but other code gives the same saved file",
    "refused": "the export is refused with a message",
    "stopped": "the model fails where it would have been wrong",
    "pass": "the model gives PyTorch's values",
}
"""From the worst to the best."""
DEFECTS = ("silent", "crash", "invalid", "failure", "needless")


@dataclass
class Finding:
    kind: str
    detail: str = ""


class Unusable(Exception):
    """Holds the Finding for an export that gave no model to run."""


class Model:
    def __init__(self, path, said=""):
        self.ambiguous = re.findall(f"{CHECK}(.*?): the (?:capture took|program was captured with)", said)
        self.graph = onnx.load(path).graph
        outputs = [value.name for value in self.graph.output]
        try:
            onnx.checker.check_model(path, full_check=True)
            self.sessions = {optimized: onnxruntime(path, outputs, optimized) for optimized in (False, True)}
        except Exception as error:
            raise Unusable(Finding("invalid", one_line(str(error)))) from error

    def judge(self, run, optimized):
        """The yardstick's verdict, or one of the kind "failed"."""
        feeds = dict(zip((value.name for value in self.graph.input), run.inputs, strict=True))
        try:
            outputs = self.sessions[optimized](feeds)
        except Exception as error:
            return Verdict("failed", re.sub(NOISE, "", str(error), flags=re.DOTALL))
        verdict = compare(self.graph, outputs, run.outputs)
        if verdict.kind == "pass" and (name := self.ambiguous_name([*run.inputs, *outputs])):
            return Verdict("invalid", f"axes of different sizes are both declared as {name}")
        return verdict

    def ambiguous_name(self, arrays):
        sizes = {}
        for value, array in zip([*self.graph.input, *self.graph.output], arrays, strict=True):
            for dim, size in zip(value.type.tensor_type.shape.dim, array.shape, strict=False):
                if dim.dim_param and sizes.setdefault(dim.dim_param, size) != size:
                    return dim.dim_param
        return None


def classify(model, unchecked, run, optimized):
    """`unchecked` gives the model without its checks."""
    verdict = model.judge(run, optimized)
    if verdict.kind in ("pass", "invalid"):
        kind = verdict.kind
    elif verdict.kind == "wrong":
        kind = "unrecorded" if run.unrecorded else "silent"
    elif run.diverges:
        kind = "stopped"
    elif CHECK in verdict.detail:
        kind = "needless" if unchecked().judge(run, optimized).kind == "pass" else "stopped"
        if kind == "needless" and any(f"{CHECK}{text}" in verdict.detail for text in model.ambiguous):
            kind = "ambiguous"
    else:
        kind = "failure" if run.graph_agrees else "stopped"
    notes = [f"at {spelt(run.sizes)}"] + [WITH_OPTIMISER] * optimized + ["on another branch"] * run.diverges
    notes += ["where PyTorch's graph differs too"] * (not run.graph_agrees)
    return Finding(kind, f"{', '.join(notes)}: {one_line(verdict.detail)}")


def worst(findings):
    return min(findings, key=lambda finding: list(KINDS).index(finding.kind))


def judge_runs(export, runs):
    """A finding for each run, or one for the export. `export` takes whether the model is to have its checks."""
    try:
        model, unchecked = export(True), cache(partial(export, False))
        return [worst(classify(model, unchecked, run, optimized) for optimized in (False, True)) for run in runs]
    except Unusable as unusable:
        return list(unusable.args)


def export_file(path, flags, checks):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "model.onnx"
        flags = [*flags] + ["--runtime-checks=false"] * (not checks)
        done = run_opweave("export", path, "-o", out, *flags, status=None, errors="replace")
        if done.returncode:
            outcome = failure(done, out)
            raise Unusable(Finding(outcome.kind, one_line(outcome.detail)))
        return Model(out, done.stderr)


def judge_static(path, program, run):
    """With --shape, which may refuse sizes at which the dynamic model stops."""
    flags = [f"--shape={i}={','.join(map(str, shape))}" for i, shape in enumerate(program.shapes(run.sizes)) if shape]
    [finding] = judge_runs(partial(export_file, path, [f"--opset={program.opset}", *flags]), [run])
    return Finding(finding.kind, f"with {' '.join(flags)}: {finding.detail}")


def load(stem):
    return pickle.loads(stem.with_suffix(".pickle").read_bytes())


def score_saved(stem):
    """Every fourth program is also exported with the static sizes of one of its runs."""
    (program, runs), path = load(stem), stem.with_suffix(".pt2")
    findings = judge_runs(partial(export_file, path, [f"--opset={program.opset}"]), runs)
    if program.seed % 4 == 0 and len(findings) > 1:
        chosen = 1 + program.seed // 4 % (len(runs) - 1)
        static = judge_static(path, program, runs[chosen])
        if static.kind == "refused" and findings[chosen].kind != "pass":
            static.kind = "stopped"
        findings.append(static)
    return findings
