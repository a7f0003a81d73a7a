"""--verify and --verify-data."""

import io
import json
import os
import re

import numpy as np
import pytest
import torch

from helpers import EXAMPLE, pack, run, sample

WRONG = ("--plugin-dir", pack("wrong_relu"), "--pack", "wrong_relu")
DATA = dict(np.load(EXAMPLE.with_suffix(".npz")))


def verify(out, arrays, *flags, status=0, model=EXAMPLE, save=np.savez):
    data = out.parent.parent / "data.npz"
    save(data, **arrays)
    message = run("export", model, "-o", out, "--verify-data", data, *flags, status=status).stderr
    assert os.listdir(out.parent) == ([out.name] if status == 0 else [])
    return message


@pytest.mark.parametrize("opset", [9, 18, 26])
def test_each_output_of_each_run_is_compared(out, opset):
    model = sample("masked_fill_inf")
    message = verify(out, np.load(model.with_suffix(".npz")), "--opset", opset, model=model)
    assert re.findall(r"^matches  (run \d): \w+: (f32\[\d, 4\]), largest error ", message, re.MULTILINE) == [
        ("run 0", "f32[3, 4]"),
        ("run 0", "f32[3, 4]"),
        ("run 1", "f32[5, 4]"),
        ("run 1", "f32[5, 4]"),
    ]


def test_arrays_go_by_name_in_any_layout(out):
    arrays = {"picture": np.asfortranarray(DATA["image"]).astype(">f8"), "scores": np.asfortranarray(DATA["out0"])}
    flags = ("--rename-input", "0=picture", "--rename-output", "0=scores")
    assert "matches  scores: f32[2, 10]" in verify(out, arrays, *flags, save=np.savez_compressed)


def test_a_float16_model_is_compared_with_float32_data(out):
    assert re.search(r"matches  \w+: f16\[2, 10\]", verify(out, DATA, "--float16"))


def test_external_data_is_found_before_the_model_is_published(out):
    assert (
        "matches"
        in run("export", EXAMPLE, "-o", out, "--external-data", "--verify-data", EXAMPLE.with_suffix(".npz")).stderr
    )
    assert not [name for name in os.listdir(out.parent) if name.startswith(".")]


def test_a_wrong_pack_is_traced_to_its_layer(tmp_path, out):
    torch.manual_seed(0)
    block = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.ReLU())
    model, x = torch.nn.Sequential(torch.nn.Linear(4, 8), block, torch.nn.Linear(8, 2)), torch.randn(5, 4)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    arrays = {"run0_in0": x}
    for name, module in model.named_modules():
        module.register_forward_hook(lambda _, __, y, name=name: arrays.update({name or "run0_out0": y}))
    with torch.no_grad():
        model(x)

    assert verify(out, arrays, model=tmp_path / "model.pt2").count("matches") == 6
    out.unlink()
    message = verify(out, arrays, *WRONG, model=tmp_path / "model.pt2", status=1)
    assert "matches  1.0: " in message and "differs  1.1: " in message
    assert "error[OW014 verification-failed]" in message
    assert "the first layer that diverges is '1.1', which ends in aten::relu" in message


def test_a_failure_keeps_the_older_model(out):
    out.write_text("old")
    done = run("export", EXAMPLE, "-o", out, *WRONG, "--verify-data", EXAMPLE.with_suffix(".npz"), "--json", status=1)
    assert out.read_text() == "old"
    assert [comparison["matches"] for comparison in json.loads(done.stdout)["comparisons"]] == [False, False]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"out0": DATA["out0"] * 1.01}, "20 of 20 values differ, the first at [0, 0]"),
        ({"out0": DATA["out0"] * np.nan}, "largest error inf"),
        ({"out0": DATA["out0"][:1]}, "expected f32[1, 10]"),
        ({"out0": DATA["out0"].astype(np.int64)}, "expected i64[2, 10]"),
        ({"out1": DATA["out0"]}, "the data has 'out1'"),
        ({"image": DATA["image"][:, :, :5]}, "but the data for it is f32[2, 1, 5, 28]"),
        ({"image": None}, "no array for the input 'image'"),
        ({"out0": None, "features": None, "featurs": DATA["features"]}, "did you mean 'features'?"),
        ({"out0": np.array([{}], dtype=object)}, "the array 'out0' holds no numbers"),
    ],
)
def test_wrong_data_fails(out, change, message):
    arrays = {name: array for name, array in (DATA | change).items() if array is not None}
    assert message in verify(out, arrays, status=1)


def test_damaged_data_fails(out):
    def damaged(change):
        def save(path, **arrays):
            whole = io.BytesIO()
            np.savez(whole, **arrays)
            path.write_bytes(change(whole.getvalue()))

        return save

    assert "not a whole .npz" in verify(out, DATA, status=1, save=damaged(lambda data: data[:999]))
    assert "checksum" in verify(out, DATA, status=1, save=damaged(lambda data: data[:999] + b"????" + data[1003:]))


@pytest.mark.parametrize("flags", [(), ("--shape", "image=5,1,28,28"), WRONG])
def test_plain_verify_says_that_values_were_not_compared(out, flags):
    message = run("export", EXAMPLE, "-o", out, "--verify", *flags).stderr
    assert (
        re.search(r"^ran +(\S+: )?\w+: f32\[\d, 10\]$", message, re.MULTILINE) and "values were not compared" in message
    )


def test_without_the_runtime_only_verification_fails(out):
    environment = os.environ | {"OPWEAVE_ONNXRUNTIME": str(out.parent / "absent.so")}
    assert "absent.so" in run("export", EXAMPLE, "-o", out, "--verify", status=1, env=environment).stderr
    assert not out.exists()
    run("export", EXAMPLE, "-o", out, env=environment)
