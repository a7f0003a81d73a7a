"""An export changes only its own outputs: through links, and never at the cost of another file."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from helpers import OPWEAVE, run
from test_output import BOTH_FORMS, EXTERNAL, adder, files, weight_of

OLD, NEW = (1, 1000), (2, 2000)


@pytest.fixture
def old(tmp_path):
    return adder(tmp_path / "old.pt2", *OLD)


@pytest.fixture
def new(tmp_path):
    return adder(tmp_path / "new.pt2", *NEW)


@BOTH_FORMS
@pytest.mark.parametrize("keep", [os.rename, shutil.copy, os.link])
@pytest.mark.parametrize("name", ["v1.onnx", "model.onnx.bak"])
def test_a_model_that_was_kept_keeps_its_weights(old, new, out, flags, keep, name):
    run("export", old, "-o", out, EXTERNAL)
    keep(out, out.with_name(name))
    for _ in range(2):
        said = run("export", new, "-o", out, *flags).stderr
        assert (weight_of(out), weight_of(out.with_name(name))) == (NEW, OLD)
        assert (f"data file of {name}, so the new weights go to model.onnx.2.data" in said) == bool(flags)
    run("export", new, "-o", out)
    assert set(files(out.parent)) == {name, "model.onnx", "model.onnx.data"}


def test_data_of_a_constant_in_another_tools_model(new, out):
    value = onnx.numpy_helper.from_array(np.ones(999, np.float32))
    graph = onnx.helper.make_graph([onnx.helper.make_node("Constant", [], ["y"], value=value)], "g", [], [])
    other = onnx.helper.make_model(graph)
    how = {"save_as_external_data": True, "location": "./model.onnx.data", "convert_attribute": True}
    onnx.save(other, out.with_name("other.onnx"), **how)
    before = files(out.parent)
    run("export", new, "-o", out, EXTERNAL)
    assert "data file of other.onnx" in run("export", new, "-o", f"{out}.data", status=1).stderr
    assert before.items() <= files(out.parent).items()


@pytest.mark.parametrize("target", ["v2.onnx", "store/model.onnx"])
def test_a_pair_is_written_through_a_link(old, new, out, target):
    (out.parent / "store").mkdir()
    out.symlink_to(target)
    for program, (value, size) in ((old, OLD), (new, NEW)):
        run("export", program, "-o", out, EXTERNAL)
        assert out.is_symlink()
        onnx.checker.check_model(out.parent / target)
        for path in (out, out.parent / target):
            (y,) = onnxruntime.InferenceSession(path).run(None, {"x": np.zeros(size, np.float32)})
            assert (y == value).all()
    run("export", old, "-o", out)
    assert not list(out.parent.rglob("*.data"))


def test_links_for_the_data_and_a_report(old, new, out):
    out.with_name("model.onnx.data").symlink_to("weights.bin")
    out.with_name("r.sarif").symlink_to("kept.sarif")
    for program in (old, new):
        run("export", program, "-o", out, EXTERNAL, "--report", out.with_name("r.sarif"))
    assert weight_of(out) == NEW
    links = {path.name for path in out.parent.iterdir() if path.is_symlink()}
    assert links == {"model.onnx.data", "r.sarif"} and len(files(out.parent)) == 5


def test_links_that_lead_nowhere_useful(old, out):
    out.with_name("model.onnx.data").symlink_to("../weights.bin")
    assert "out of the model's folder" in run("export", old, "-o", out, EXTERNAL, status=1).stderr
    out.symlink_to(out.name)
    assert "symbolic links" in run("export", old, "-o", out, status=1).stderr
    assert all(path.is_symlink() for path in out.parent.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        "--config e.json --report e.json",
        "--config e.json -o e.json",
        "--config m.onnx.data --external-data",
        "--profile p.json -o p.json",
        "--profile p.json -o base.yaml",
        "--profile broken.json --report broken.json",
        "--report m.html -o m.html",
        "--report to_data.html --external-data -o n.onnx",
        "--report r.sarif --report to_sarif.html",
    ],
)
def test_no_output_replaces_a_file_of_the_same_export(old, out, flags):
    texts = {"e.json": "{}", "m.onnx.data": "{}", "base.yaml": "extends: onnx", "broken.json": "{"}
    texts["p.json"] = '{"extends": "base.yaml"}'
    for name, text in texts.items():
        out.with_name(name).write_text(text)
    out.with_name("to_data.html").symlink_to("n.onnx.data")
    out.with_name("to_sarif.html").symlink_to("r.sarif")
    done = run("export", old, "-o", "m.onnx", *flags.split(), status=None, cwd=out.parent)
    assert done.returncode in (1, 2) and "choose another name" in done.stderr
    assert {path.name: path.read_text() for path in out.parent.iterdir() if not path.is_symlink()} == texts


def test_standard_streams(old, out):
    with out.open("w") as file:
        assert subprocess.run([OPWEAVE, "export", old, "-o", out, "--json"], stdout=file, check=False).returncode == 2
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", OPWEAVE, "export", old, "-o", out, "-v"], check=True)
    assert weight_of(out) == OLD


@BOTH_FORMS
def test_a_model_that_fails_verification_can_be_kept(tmp_path, old, new, out, flags):
    run("export", old, "-o", out, *flags)
    before = files(out.parent)
    np.savez(tmp_path / "wrong.npz", in0=np.zeros(2000, np.float32), out0=np.zeros(2000, np.float32))
    export = ("export", new, "-o", out, "--verify-data", tmp_path / "wrong.npz", *flags)
    run(*export, status=1)
    assert files(out.parent) == before
    assert "model.failed.onnx" in run(*export, "--keep-failed", status=1).stderr
    assert before.items() <= files(out.parent).items()
    assert weight_of(out.with_name("model.failed.onnx")) == NEW


@BOTH_FORMS
def test_the_report_has_the_size_and_the_profile(old, out, flags):
    report = json.loads(run("export", old, "-o", out, "--json", "--profile", "onnx", *flags).stdout)
    assert (report["bytes"], report["profile"]) == (sum(map(len, files(out.parent).values())), "onnx")
