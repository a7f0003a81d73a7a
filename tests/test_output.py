"""Whatever happens, the output is the old model or the new one, whole and with its own weights."""

import os
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from archives import Graph
from helpers import BUILD, OPWEAVE, run

EXTERNAL = "--external-data"
BOTH_FORMS = pytest.mark.parametrize("flags", [[], [EXTERNAL]], ids=["one file", "external data"])


def adder(path, value, size):
    graph = Graph()
    weight = graph.weight("w", np.full(size, value, np.float32))
    return graph.save(path, graph.node("aten.add.Tensor", [size], {"self": graph.input("x", [size]), "other": weight}))


@pytest.fixture
def old(tmp_path):
    return adder(tmp_path / "old.pt2", 1, 1000)


@pytest.fixture
def new(tmp_path):
    return adder(tmp_path / "new.pt2", 2, 2000)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def weight_of(path):
    """(value, size), read as any runtime would."""
    (weight,) = onnx.load(path, load_external_data=False).graph.initializer
    if place := {entry.key: entry.value for entry in weight.external_data}:
        values = np.fromfile(path.parent / place["location"], np.float32, weight.dims[0], offset=int(place["offset"]))
    else:
        values = numpy_helper.to_array(weight)
    (value,) = set(values)
    assert values.size == weight.dims[0]
    return value, values.size


def test_external_data_on_request(tmp_path, old, out):
    run("export", old, "-o", out, EXTERNAL)
    assert set(files(out.parent)) == {"model.onnx", "model.onnx.data"}
    first = files(out.parent)
    run("export", old, "-o", out, EXTERNAL)
    assert files(out.parent) == first
    moved = out.parent.rename(tmp_path / "moved") / out.name
    onnx.checker.check_model(moved, full_check=True)
    assert (onnxruntime.InferenceSession(moved).run(None, {"x": np.ones(1000, np.float32)})[0] == 2).all()


def test_the_data_of_a_replaced_model_goes_with_it(old, new, out):
    run("export", old, "-o", out, EXTERNAL)
    run("export", new, "-o", out)
    assert set(files(out.parent)) == {"model.onnx"}
    out.with_name("model.onnx.data").write_text("someone else's")
    run("export", old, "-o", out)
    assert out.with_name("model.onnx.data").read_text() == "someone else's"


@BOTH_FORMS
def test_a_full_disk_leaves_the_old_output(old, new, out, flags):
    run("export", old, "-o", out, *flags)
    before = files(out.parent)
    done = run(
        *("export", new, "-o", out, *flags),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert "cannot write" in done.stderr
    assert files(out.parent) == before


@pytest.mark.parametrize("old_flags", [None, [], [EXTERNAL]], ids=["over nothing", "over one file", "over two"])
@BOTH_FORMS
@pytest.mark.parametrize("how", ["kill", "interrupt", "fail"])
def test_stopping_at_every_change_to_the_disk(old, new, out, how, flags, old_flags):
    """The library makes the Nth call that changes a file end the process, or fail as on a full disk."""
    for step in range(100):
        shutil.rmtree(out.parent)
        out.parent.mkdir()
        if old_flags is not None:
            run("export", old, "-o", out, *old_flags)
        before = files(out.parent)
        environment = os.environ | {
            "LD_PRELOAD": str(BUILD / "lib/libdisk_faults.so"),
            "FAULT": how,
            "FAULT_AT": str(step),
        }
        done = run("export", new, "-o", out, *flags, status=None, env=environment)
        if "fault injected" not in done.stderr:
            break
        assert done.returncode in {"kill": [-signal.SIGKILL], "interrupt": [-signal.SIGINT], "fail": [0, 1]}[how]
        if out.exists() or old_flags is not None:
            assert weight_of(out) in [(1, 1000), (2, 2000)]
        if how == "fail" and done.returncode == 1:
            assert files(out.parent) == before
        if how != "kill":
            assert set(files(out.parent)) <= {"model.onnx", "model.onnx.data"}
    assert step > 1
    assert done.returncode == 0
    assert weight_of(out) == (2, 2000)


def test_output_onto_the_input_is_refused(tmp_path, old):
    content = old.read_bytes()
    (tmp_path / "soft").symlink_to(old)
    (tmp_path / "hard").hardlink_to(old)
    (tmp_path / "model.data").hardlink_to(old)
    for name in (old.name, "soft", "hard", "model"):
        assert "is the input" in run("export", old, "-o", tmp_path / name, EXTERNAL, status=1).stderr
    assert old.read_bytes() == content


def test_outputs_that_cannot_be_written(old, out):
    assert "it is a folder" in run("export", old, "-o", out.parent, status=1).stderr
    assert "its folder does not exist" in run("export", old, "-o", out / "model.onnx", status=1).stderr
    assert not files(out.parent)


def test_a_link_and_permissions_stay(old, new, out):
    run("export", old, "-o", out)
    out.chmod(0o640)
    out.with_name("link").symlink_to(out.name)
    run("export", new, "-o", out.with_name("link"))
    assert weight_of(out) == (2, 2000)
    assert out.stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_to_not_replaced(tmp_path, old, out):
    run("export", old, "-o", out)
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([OPWEAVE, "export", old, "-o", tmp_path / "pipe"]):
        assert (tmp_path / "pipe").read_bytes() == out.read_bytes()
    assert (tmp_path / "pipe").is_fifo()


@BOTH_FORMS
def test_concurrent_exports_to_one_name(tmp_path, old, out, flags):
    large = adder(tmp_path / "large.pt2", 3, 1_500_000)
    expected = []
    for program in (old, large):
        run("export", program, "-o", out, *flags)
        expected.append(files(out.parent))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda program: run("export", program, "-o", out, *flags), [old, large] * 2))
    assert files(out.parent) in expected


@BOTH_FORMS
def test_large_weights_are_transposed_and_checked_in_chunks(tmp_path, out, flags):
    values = np.random.default_rng(0).random((1031, 2500), np.float32)
    graph = Graph()
    weight = graph.weight("w", values, shape=[2500, 1031], strides=[1, 2500])
    x = graph.input("x", [2500, 1031])
    program = graph.save(tmp_path / "m.pt2", graph.node("aten.add.Tensor", [2500, 1031], {"self": x, "other": weight}))
    run("export", program, "-o", out, *flags)
    assert np.array_equal(numpy_helper.to_array(onnx.load(out).graph.initializer[0]), values.T)

    before = files(out.parent)
    with program.open("r+b") as file:
        file.seek(7_000_000)
        file.write(b"junk")
    assert "checksum is wrong" in run("export", program, "-o", out, *flags, status=1).stderr
    assert files(out.parent) == before
