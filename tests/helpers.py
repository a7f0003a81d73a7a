"""What the end-to-end tests share. They run the command that OPWEAVE names, by default the release build's."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from yardstick import isolate
from yardstick.__main__ import load_suite, make_case, one_line, warm_up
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
    verdict = judge(out, program.with_suffix(".npz"), opset, optimized=True)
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
    shared = [*sorted(ROOT.glob("tests/cases/_*.py")), ROOT / "tests/yardstick/suites/field.py"]
    sources += [path for path in shared if f".{path.stem} " in sources[-1].read_text()]
    digest = hashlib.sha256(torch.__version__.encode() + b"".join(path.read_bytes() for path in sources))
    folder = CASE_CACHE / f"{suite}-{digest.hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)

    def build(name):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            program = save(make_case(suite, name), Path(scratch) / "case")
            program.with_suffix(".npz").rename(folder / f"{name}.npz")
            program.rename(folder / f"{name}.pt2")

    def build_all(missing):
        load_suite(suite)  # Once for all cases, and not in the tests' process: `operators` changes PyTorch's settings.
        return "\n".join(f"{n}: {one_line(str(error))}" for n, error in isolate.each(build, missing, JOBS) if error)

    if missing := [name for name in names if not (folder / f"{name}.pt2").exists()]:
        warm_up()
        [(_, errors)] = isolate.each(build_all, [missing], 1)
        assert not errors, f"PyTorch could not run or capture:\n{errors}"
    return {name: folder / f"{name}.pt2" for name in names}


@functools.cache
def operators(opset):
    """What `opweave ops` lists."""
    return json.loads(run("ops", "--json", "--opset", opset).stdout)


def rules_in(log):
    """The rules and expansions that a verbose export used, each as "rule aten::relu of opset9, since 9"."""
    return frozenset(re.findall(r"^\[\d+ ms\] used the (.*)$", log, re.MULTILINE))


@dataclass
class Outcome(Verdict):
    rules: frozenset = frozenset()


def outcome(program, out, opset, flags):
    """Exports a saved program and judges the result, with onnxruntime's optimiser off and on."""
    flags = [*flags, *shlex.split(os.environ.get("OPWEAVE_FLAGS", ""))]
    done = run("export", program, "-o", out, "--opset", opset, "-v", *flags, status=None, errors="replace")
    if done.returncode == 0:
        verdict = judge(out, program.with_suffix(".npz"), opset, optimized=True)
        return Outcome(**vars(verdict), rules=rules_in(done.stderr))
    return failure(done, out)


def failure(done, out):
    """The outcome of an export that failed. A refusal that blames a pack or opweave itself counts as a crash."""
    said = re.sub(r"^\[\d+ ms\] .*\n", "", done.stderr, flags=re.MULTILINE)
    if done.returncode == 1 and said and not out.exists() and not re.search("faulty-pack|internal-error", said):
        return Outcome("refused", said)
    return Outcome("crash", f"exit status {done.returncode}: {said}")


def verdicts(program, opsets, flags=()):
    """The yardstick's verdict at each opset, with the rules that were used."""
    found = {}
    for opset in opsets:
        with tempfile.TemporaryDirectory() as scratch:
            found[opset] = outcome(program, Path(scratch) / "model.onnx", opset, flags)
    return found


@functools.cache
def warm_up_judge():
    """Pays for the start of onnx and onnxruntime once, before forking."""
    verdicts(sample("conv_bn"), [18])


def assert_each_passes(programs, opsets_of, first_opset=None, flags=()):
    """Every program passes at its own opsets, from its `first_opset` on. Returns the rules that were used, by opset."""
    assert programs
    warm_up_judge()
    failures, used = [], defaultdict(set)
    for name, found in isolate.each(lambda name: verdicts(programs[name], opsets_of(name), flags), programs, JOBS):
        if isinstance(found, Exception):
            failures.append(f"{name}: {one_line(str(found))}")
            continue
        for opset, verdict in found.items():
            used[opset] |= verdict.rules
            if verdict.kind != "pass" and not (verdict.kind == "refused" and opset < (first_opset or {}).get(name, 0)):
                failures.append(f"{name} at opset {opset}: {verdict.kind}: {one_line(verdict.detail)}")
    assert not failures, "\n" + "\n".join(sorted(failures))
    return dict(used)


def assert_all_pass(programs, opsets, first_opset=None, flags=()):
    """Every program passes at every opset, but may be refused below its `first_opset`, at which it is tried too."""

    def opsets_of(name):
        first = {(first_opset or {}).get(name, 0)} & set(range(min(opsets), max(opsets)))
        return sorted({*opsets, *first})

    return assert_each_passes(programs, opsets_of, first_opset, flags)
