"""Scores many seeds. Capture is the dear part, so its results are kept in a folder."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from helpers import CASE_CACHE, warm_up_judge
from yardstick import isolate

from .score import Finding, load


def default_cache():
    """It holds until PyTorch or the generator changes."""
    sources = [Path(__file__).with_name(f"{name}.py") for name in ("program", "templates", "grow", "eager", "capture")]
    digest = hashlib.sha256(version("torch").encode() + b"".join(path.read_bytes() for path in sources))
    return CASE_CACHE / f"random_programs-{digest.hexdigest()[:12]}"


def capture_missing(seeds, folder, jobs):
    folder.mkdir(parents=True, exist_ok=True)
    if missing := [seed for seed in seeds if not (folder / f"{seed}.pickle").exists()]:
        from .capture import save_seeds  # Only now: without PyTorch, forks are cheap.

        save_seeds(missing, folder, jobs)


def search(seeds, folder, score, jobs):
    """Yields each seed's program, and the findings of its runs."""
    warm_up_judge()
    for stem, findings in isolate.each(score, [folder / str(seed) for seed in seeds], jobs):
        yield load(stem)[0], [Finding("crash", str(findings))] if isinstance(findings, Exception) else findings


def describe(program, finding):
    return f"{finding.kind}: seed {program.seed}, opset {program.opset}, {finding.detail}\n{program}\n"
