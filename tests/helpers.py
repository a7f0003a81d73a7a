"""What the end-to-end tests share. They run the command that OPWEAVE names, by default the release build's."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from yardstick import isolate
from yardstick.__main__ import load_suite, make_case, one_line, warm_up
from yardstick.exporters import Refused
from yardstick.exporters import opweave as export_with_opweave
from yardstick.judge import Verdict, judge

ROOT = Path(__file__).resolve().parent.parent
OPWEAVE = Path(os.environ.setdefault("OPWEAVE", str(ROOT / "build/release/bin/opweave"))).resolve()
BUILD = OPWEAVE.parent.parent
SAMPLES = ROOT / "tests/samples"
EXAMPLE = ROOT / "examples/small_cnn.pt2"
CASE_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "opweave/cases"
JOBS = int(os.environ.get("OPWEAVE_JOBS", len(os.sched_getaffinity(0))))


def run(*arguments, status=0, **options):
    """Runs opweave, checks its exit status unless that is None, and returns the finished process."""
    done = subprocess.run(
        [OPWEAVE, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert status is None or done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
    return done


def sample(name, version="2.13.0"):
    """A small saved program, with its expected values in the .npz beside it."""
    return SAMPLES / f"torch-{version}" / f"{name}.pt2"


def pack(name):
    """The library that is built from tests/packs/NAME.cpp. --plugin-dir takes it as it is."""
    return BUILD / "test_packs" / f"{name}.so"


def save(case, stem):
    """Saves a yardstick Case as STEM.pt2, which it returns, and STEM.npz."""
    from yardstick.case import save as save_case

    save_case(case, stem)
    return Path(f"{stem}.pt2")


def check(program, out, *flags, opset=18):
    """Exports a saved program, asserts that the result matches the .npz beside it, and returns the ONNX model."""
    import onnx

    run("export", program, "-o", out, "--opset", opset, *flags)
    verdict = judge(out, program.with_suffix(".npz"), opset)
    assert verdict.kind == "pass", verdict.detail
    return onnx.load(out)


def op_types(model):
    return [node.op_type for node in model.graph.node]


def built(suite, names=None):
    """The saved programs of a yardstick suite, by name. They are cached until PyTorch or their source changes."""
    import torch

    names = list(load_suite(suite) if names is None else names)
    sources = [ROOT / "tests/yardstick" / name for name in ("case.py", "architectures.py", "suites/programs.py")]
    sources.append(
        ROOT / "tests" / (suite.replace(".", "/") + ".py" if "." in suite else f"yardstick/suites/{suite}.py")
    )
    digest = hashlib.sha256(torch.__version__.encode() + b"".join(path.read_bytes() for path in sources))
    folder = CASE_CACHE / f"{suite}-{digest.hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)

    def build(name):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            program = save(make_case(suite, name), Path(scratch) / "case")
            program.with_suffix(".npz").rename(folder / f"{name}.npz")
            program.rename(folder / f"{name}.pt2")

    if missing := [name for name in names if not (folder / f"{name}.pt2").exists()]:
        warm_up()
        errors = [f"{name}: {one_line(str(error))}" for name, error in isolate.each(build, missing, JOBS) if error]
        assert not errors, "PyTorch could not run or capture:\n" + "\n".join(errors)
    return {name: folder / f"{name}.pt2" for name in names}


def verdicts(program, opsets, flags=()):
    """The yardstick's verdict at each opset. A refusal that blames a pack or opweave itself counts as a crash."""
    found = {}
    for opset in opsets:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch) / "model.onnx"
            try:
                export_with_opweave(program, out, opset, None, *flags)
            except Refused as refusal:
                at_fault = "faulty-pack" in str(refusal) or "internal-error" in str(refusal)
                found[opset] = Verdict("crash" if at_fault else "refused", str(refusal))
            else:
                found[opset] = judge(out, program.with_suffix(".npz"), opset)
    return found


def assert_all_pass(programs, opsets, first_opset=None, flags=()):
    """Every program passes at every opset, but may be refused below its `first_opset`, at which it is tried too."""
    first_opset = first_opset or {}

    def work(name):
        first = {first_opset.get(name, 0)} & set(range(min(opsets), max(opsets)))
        return verdicts(programs[name], sorted({*opsets, *first}), flags)

    assert programs
    failures = []
    for name, found in isolate.each(work, programs, JOBS):
        if isinstance(found, Exception):
            failures.append(f"{name}: {one_line(str(found))}")
            continue
        for opset, verdict in found.items():
            if verdict.kind != "pass" and not (verdict.kind == "refused" and opset < first_opset.get(name, 0)):
                failures.append(f"{name} at opset {opset}: {verdict.kind}: {one_line(verdict.detail)}")
    assert not failures, "\n" + "\n".join(sorted(failures))
