"""`opweave pretrained`. cli/pretrained.cpp has read the command line, and hands it over as JSON."""

from __future__ import annotations

import dataclasses
import gc
import json
import os
import signal
import sys
from typing import NoReturn

from .._report import ExportError
from . import export_pretrained


def _run(text: str) -> int:
    request = json.loads(text)
    options, quiet = request["options"], request["quiet"] == "true"
    options |= {key: request[key] for key in ("task", "layout", "revision") if request[key]}
    if "rules" in options:
        import yaml

        options["rules"] = yaml.safe_load(options["rules"])
    gc.set_threshold(100_000, 50, 100)  # importing PyTorch would spend much of its time in collections
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the unfinished files are removed
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        report = export_pretrained(request["source"], options.pop("output"), progress=not quiet, **options)
    except ExportError as error:
        report = error.report
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    if not (report.ok and quiet):
        is_bare = not (report.ok or report.problems)
        print("error: " * is_bare + report.text.rstrip("\n"), file=sys.stderr)
    if request["json"] == "true":
        print(json.dumps(dataclasses.asdict(report), indent=2))
    return int(not report.ok)


def run_and_exit(text: str) -> NoReturn:
    """Taking PyTorch apart in good order would take another second."""
    status = _run(text)
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    run_and_exit(sys.argv[1])
