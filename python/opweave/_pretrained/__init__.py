"""opweave.export_pretrained."""

from __future__ import annotations

import dataclasses
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._calibration import calibration_on_disk
from .._report import Comparison, ExportError, Report, failure
from . import calibration, layouts, programs
from .checkpoint import Checkpoint, open_checkpoint
from .conversion import convert
from .folder import replacing
from .programs import Programs, Wish

_OF_SAVED_PROGRAMS = ("output", "program", "weights", "dtypes")
"""The options that say what a checkpoint says itself."""


def _shapes(given: Mapping[str, Any]) -> dict[str, list[str]]:
    words = {name: sizes.split(",") if isinstance(sizes, str) else sizes for name, sizes in given.items()}
    return {str(name): [str(size).strip() for size in sizes] for name, sizes in words.items()}


def _programs(checkpoint: Checkpoint, wish: Wish, scratch: Path, say: Any) -> Programs:
    entry = programs.entry_for(checkpoint, wish)
    if found := programs.restore(entry, scratch):
        say("using the kept capture of this architecture")
        return found
    say("capturing the model in PyTorch, without its weights")
    from .capture import capture

    found = capture(checkpoint, wish, scratch)
    programs.keep(entry, scratch, found, checkpoint)
    return found


def _for_part(options: dict[str, Any], name: str, found: Programs) -> dict[str, Any]:
    """Each graph of several gets reports of its own, as report.encoder_model.html."""
    own = {key: value for key, value in options.items() if not key.startswith("verify_") or options.get("verify_data")}
    if len(found.programs) > 1 and (reports := own.get("reports")):
        paths = map(Path, reports if isinstance(reports, list | tuple) else [reports])
        own["reports"] = [path.with_suffix(f".{name}{path.suffix}") for path in paths]
    return own


def _check_names(options: dict[str, Any], found: Programs) -> None:
    for side in ("inputs", "outputs"):
        names = [name for program in found.programs for name in getattr(program, side)]
        for old in map(str, options.get(f"rename_{side}") or ()):
            if old not in names and not (old.isdigit() and int(old) < len(names)) and not options.get("cut"):
                raise failure(f"there is no '{old}' to rename among the {side} {', '.join(names[:8])}")


def _joined(reports: list[Report]) -> Report:
    return dataclasses.replace(
        reports[-1],
        text="".join(report.text for report in reports),
        problems=[problem for report in reports for problem in report.problems],
        conditions=[condition for report in reports for condition in report.conditions],
        metrics=[metric for report in reports for metric in report.metrics],
        bytes=sum(report.bytes for report in reports),
    )


def _with_comparisons(report: Report, comparisons: list[Comparison]) -> Report:
    lines = [f"{'matches' if each.matches else 'DIFFERS'}  {each.name}: {each.detail}\n" for each in comparisons]
    ok = all(each.matches for each in comparisons)
    text = report.text + "".join(lines) if ok else "".join(lines) + "the export differs from PyTorch, and is not kept\n"
    return dataclasses.replace(report, ok=ok, comparisons=comparisons, text=text)


def _export(
    checkpoint: Checkpoint, folder: Path, wish: Wish, verify: bool, options: dict[str, Any], say: Any
) -> Report:
    precision, keep_failed = layouts.Precision.of(options), options.pop("keep_failed", False)
    with tempfile.TemporaryDirectory(prefix="opweave-") as temporary, replacing(folder) as new:
        found = _programs(checkpoint, wish, scratch := Path(temporary), say)
        _check_names(options, found)
        if wish.layout == "genai" and not found.programs[0].cache:
            raise failure("the layout genai needs keys and values of one shape in every layer; use --layout optimum")
        files = {each.name: new / layouts.file_of(each.name, wish.layout, precision) for each in found.programs}
        reports = []
        for program in found.programs:
            say(f"writing {files[program.name].relative_to(new)}")
            own = _for_part(options, program.name, found)
            if own.get("calibration") and program.first_states:
                first = found.programs[0]
                encoder = None if first is program else (first, files[first.name])
                own["calibration"] = calibration.for_decoder(program, own, encoder, scratch / "calibration")
            reports.append(convert(program, checkpoint, wish, own, scratch, files[program.name]))
        layouts.add_files(checkpoint, wish, found, new, precision)
        report = _joined(reports)
        report = dataclasses.replace(report, text=report.text.replace(str(new), str(folder)))
        if verify:
            say("comparing with PyTorch")
            from .verification import verify as compare

            try:
                report = _with_comparisons(report, compare(checkpoint, wish, found, files, options))
            except (ExportError, ImportError):
                raise
            except Exception as error:  # onnxruntime and PyTorch raise all kinds
                raise failure(f"verification could not run the model: {error}") from error
        if not report.ok:
            if keep_failed:
                shutil.copytree(new, f"{folder.resolve()}.failed", dirs_exist_ok=True)
            raise ExportError(report)
    return report


def export_pretrained(
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    task: str | None = None,
    layout: str = "optimum",
    revision: str | None = None,
    opset_version: int | str | None = None,
    verify: bool = False,
    trust_remote_code: bool = False,
    progress: bool = False,
    **options: Any,
) -> Report:
    """Writes the Hugging Face checkpoint `source`, a folder or a name on the hub, into `folder`, or raises ExportError.

    `layout` names the client: "optimum", "transformers.js" or "genai". `task` is by default what the config says.
    `options` are the keys of a config file, as for `export`. With `progress`, each step is told on standard error.
    """

    def say(step: str) -> None:
        if progress:
            print(step, file=sys.stderr, flush=True)

    if layout not in layouts.LAYOUTS:
        raise failure(f"there is no layout '{layout}' among {', '.join(layouts.LAYOUTS)}")
    for key in filter(options.get, _OF_SAVED_PROGRAMS):
        raise failure(f"the option '{key}' is for a saved program, and does not apply to a checkpoint")
    wish = Wish(task, layout, _shapes(options.pop("shapes", None) or {}), trust_remote_code)
    output = Path(folder).expanduser()
    try:
        say(f"reading {source}")
        checkpoint = open_checkpoint(source, revision, trust_remote_code)
        if output.resolve() == checkpoint.folder.resolve():
            raise failure(f"{output} is the checkpoint itself; name another folder, such as {output / 'onnx'}")
        with calibration_on_disk({"opset": opset_version} | options) as options:
            return _export(checkpoint, output, wish, verify, options, say)
    except ImportError as error:
        raise failure(
            f"{error}\n  for the packages that this needs, run `pip install 'opweave[pretrained,verify]'`"
        ) from error
