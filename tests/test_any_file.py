"""Ordinary files just work, and wrong ones are named for what they are."""

import io
import json
import pickle
import random
import struct
import zipfile

import pytest

from archives import GRAPH, WEIGHTS, edit_json, unpack, zip_up
from helpers import run, sample

LAYOUTS = ["2.6.0", "2.8.0", "2.13.0"]


def exported(program, out, *flags):
    run("export", program, "-o", out, *flags)
    return out.read_bytes()


def refusal(program, out, *flags):
    """The message, on one line."""
    done = run("export", program, "-o", out, *flags, status=1)
    assert not list(out.parent.iterdir())
    assert "internal-error" not in done.stderr
    return " ".join(done.stderr.split())


def zipped(members, **options):
    return zip_up(io.BytesIO(), members, **options).getvalue()


@pytest.mark.parametrize("name", ["model", "model.bin", "my model (1).pt2", "модель 模型.PT2"])
def test_the_name_does_not_matter(tmp_path, out, name):
    (tmp_path / name).write_bytes(sample("conv_bn").read_bytes())
    (tmp_path / "link").symlink_to(name)
    expected = exported(sample("conv_bn"), out)
    assert exported(tmp_path / name, out.with_name(f"{name}.onnx")) == expected
    assert exported(tmp_path / "link", out) == expected


@pytest.mark.parametrize("version", LAYOUTS)
@pytest.mark.parametrize("folder", ["", "Downloads/my model/", "from\\windows\\"])
def test_an_archive_that_was_zipped_again(tmp_path, out, version, folder):
    original = sample("shared_weights", version)
    members = unpack(original)
    litter = {"data/": b"", ".DS_Store": b"\0", "models/._model.json": b"\0\5", "._archive_format": b"\0\5"}
    shuffled = random.Random(0).sample([*members.items(), *litter.items()], len(members) + len(litter))
    again = zip_up(tmp_path / "again.zip", dict(shuffled), folder, zipfile.ZIP_DEFLATED)
    with zipfile.ZipFile(again, "a") as archive:
        archive.writestr(f"__MACOSX/{folder}._archive_format", b"\0\5")
        archive.comment = b"a comment"
    assert exported(again, out) == exported(original, out)


def test_zip64_fields(tmp_path, out, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    again = zip_up(tmp_path / "zip64.pt2", unpack(sample("conv_bn")))
    assert exported(again, out) == exported(sample("conv_bn"), out)


def test_unknown_fields_are_ignored(tmp_path, out):
    tables = {"tensor_values", "sym_int_values", "range_constraints", "config", "treespec_namedtuple_fields"}

    def with_news(value, key=""):
        if isinstance(value, list):
            return [with_news(item) for item in value]
        if not isinstance(value, dict):
            return value
        news = {} if key in tables else {"added_later": [1, {"a": None}]}
        return news | {name: with_news(item, name) for name, item in value.items()}

    members = unpack(sample("cond"))
    for name in (GRAPH, WEIGHTS):
        members[name] = json.dumps(with_news(json.loads(members[name])), indent=1)
    assert exported(zip_up(tmp_path / "new.pt2", members), out) == exported(sample("cond"), out)


def test_a_package_of_several_programs(tmp_path, out):
    members = unpack(sample("conv_bn"))
    members["models/other.json"] = unpack(sample("masked_fill_inf"))[GRAPH]
    package = zip_up(tmp_path / "package.pt2", members)
    assert "choose one of 'model', 'other' with --program" in refusal(package, out)
    assert "no program 'third'" in refusal(package, out, "--program", "third")
    assert exported(package, out, "--program", "model") == exported(sample("conv_bn"), out)
    assert exported(package, out, "--program", "other") == exported(sample("masked_fill_inf"), out)


SAFETENSORS_HEADER = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
OTHER_FILES = {
    "is empty": b"",
    "a torch.save checkpoint": unpack(sample("conv_bn", "2.8.0"))["data/weights/model.pt"],
    "an old torch.save checkpoint": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
    "a Python pickle": pickle.dumps({"a": 1}),
    "a safetensors file": struct.pack("<Q", len(SAFETENSORS_HEADER)) + SAFETENSORS_HEADER + bytes(4),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n",
    "an HTML page": b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "has a .pt2 file inside": zipped({"model.pt2": sample("cond").read_bytes()}, compression=zipfile.ZIP_DEFLATED),
    "holds no PyTorch program": zipped({"notes.txt": "hello"}),
    "torch.export.save fails": zipped({"archive_format": "pt2"}),
    "an AOTInductor package": zipped({"archive_format": "pt2", "data/aotinductor/model/code.so": "ELF"}),
    "not a saved PyTorch program": b"just some text",
}


@pytest.mark.parametrize("words", OTHER_FILES)
def test_other_files_are_named(tmp_path, out, words):
    (tmp_path / "model.pt2").write_bytes(OTHER_FILES[words])
    assert words in refusal(tmp_path / "model.pt2", out)


def test_an_onnx_file_is_named(tmp_path, out):
    exported(sample("cond"), tmp_path / "model.onnx")
    assert "an ONNX model already" in refusal(tmp_path / "model.onnx", out)


def test_what_is_no_file(tmp_path, out):
    assert "No such file" in refusal(tmp_path / "missing.pt2", out)
    assert "it is a folder" in refusal(tmp_path, out)


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_download_that_was_cut_off(tmp_path, out, version):
    whole = sample("conv_bn", version).read_bytes()
    end_of_nested_archive = whole.index(b"PK\5\6") + 22
    for length in (10, len(whole) // 2, end_of_nested_archive, len(whole) - 1):
        (tmp_path / "cut.pt2").write_bytes(whole[:length])
        assert "is cut off" in refusal(tmp_path / "cut.pt2", out)


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_flipped_bit_in_any_weight_or_the_graph(tmp_path, out, version):
    original = sample("conv_bn", version)
    weight = unpack(sample("conv_bn", "2.13.0"))["data/weights/weight_0"]
    for content in (weight, b'"graph_module"'):
        damaged = bytearray(original.read_bytes())
        damaged[damaged.index(content) + 5] ^= 1
        (tmp_path / "damaged.pt2").write_bytes(damaged)
        assert "its checksum is wrong" in refusal(tmp_path / "damaged.pt2", out)


def first_weight(**changes):
    def change(document):
        entry = next(iter(document["config"].values()))
        for key, value in changes.items():
            (entry if key in entry else entry["tensor_meta"])[key] = value

    return lambda members: edit_json(members, WEIGHTS, change)


def program_with(change):
    return lambda members: edit_json(members, GRAPH, change)


def first_argument(value):
    return program_with(lambda p: p["graph_module"]["graph"]["nodes"][0]["inputs"][0].update(arg=value))


DAMAGE = {
    "is missing from the archive": lambda members: members.pop("data/weights/weight_0"),
    "reaches beyond its storage of 1 elements": lambda members: members.update({"data/weights/weight_0": bytes(4)}),
    "a meta or fake tensor": lambda members: members.update({"data/weights/weight_0": b""}),
    "and offset 1;": first_weight(storage_offset={"as_int": 1}),
    "over 2^48 elements": first_weight(sizes=[{"as_int": 2**32}] * 4),
    "reaches beyond": first_weight(strides=[{"as_int": 2**63 - 1}] * 4),
    "is a tensor subclass": first_weight(use_pickle=True),
    "is sparse": first_weight(layout=1),
    "torch.complex32": first_weight(dtype=9),
    "big-endian": lambda members: members.update(byteorder="big"),
    "schema version 9": program_with(lambda p: p["schema_version"].update(major=9)),
    "lacks 'graph_module'": program_with(lambda p: p.pop("graph_module")),
    "is not valid JSON": lambda members: members.update({GRAPH: members[GRAPH][:-9]}),
    "unknown kind 'as_novelty'": first_argument({"as_novelty": 1}),
    "uses 'ghost', which nothing defines": first_argument({"as_tensor": {"name": "ghost"}}),
    "script object": first_argument({"as_custom_obj": {"name": "q", "class_fqn": "Queue"}}),
    "a training graph": program_with(
        lambda p: p["graph_module"]["signature"].update(output_specs=[{"loss_output": {}}])
    ),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_named(tmp_path, out, words):
    members = unpack(sample("conv_bn"))
    DAMAGE[words](members)
    assert words in refusal(zip_up(tmp_path / "damaged.pt2", members), out)


def call_of(module, function, argument):
    return f"c{module}\n{function}\nX".encode() + struct.pack("<I", len(argument)) + argument.encode() + b"\x85R"


def test_a_pickle_runs_no_code(tmp_path, out):
    original = sample("conv_bn", "2.8.0")
    call = call_of("os", "mkdir", str(tmp_path / "ran"))
    name = json.loads(unpack(original)[GRAPH])["graph_module"]["signature"]["input_specs"][0]["parameter"]
    key = b"X" + struct.pack("<I", len(name["parameter_name"])) + name["parameter_name"].encode()

    members = unpack(original) | {"data/weights/model.pt": zipped({"data.pkl": b"\x80\2}" + key + call + b"s."})}
    assert "'os.mkdir', and opweave runs no code" in refusal(zip_up(tmp_path / "weights.pt2", members), out)
    members = unpack(original) | {"data/sample_inputs/model.pt": zipped({"data.pkl": b"\x80\2" + call + b"."})}
    assert exported(zip_up(tmp_path / "examples.pt2", members), out) == exported(original, out)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "examples", [b"", b"no zip", zipped({"data.pkl": b"\x80\2]q\0h\0a."})], ids=["cleared", "damaged", "cyclic"]
)
def test_example_inputs_are_never_needed(tmp_path, out, examples):
    members = unpack(sample("cond")) | {"data/sample_inputs/model.pt": examples}
    assert exported(zip_up(tmp_path / "model.pt2", members), out) == exported(sample("cond"), out)
