"""`opweave pretrained`: the command, the kept captures, and checkpoints that are odd or damaged."""

import json
import shutil
import subprocess
import sys

import onnx
import pytest
import safetensors.torch
import torch

import opweave
from checkpoints import assert_decodes, loaded, saved
from helpers import ROOT, run
from opweave._pretrained import programs
from opweave._pretrained.checkpoint import open_checkpoint


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A checkpoint of one file, with its capture kept beside it."""
    folder = tmp_path_factory.mktemp("checkpoint")
    loaded(saved(folder / "shards")).save_pretrained(folder / "source")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        opweave.export_pretrained(folder / "source", folder / "exported")
    return folder


@pytest.fixture
def source(original, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(shutil.copytree(original / "cache", tmp_path / "cache")))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    return shutil.copytree(original / "source", tmp_path / "source")


def change_config(source, **keys):
    (source / "config.json").write_text(json.dumps(json.loads((source / "config.json").read_text()) | keys))


def change_weights(source, **changed):
    weights = safetensors.torch.load_file(source / "model.safetensors") | changed
    kept = {name: weight.clone() for name, weight in weights.items() if weight is not None}
    safetensors.torch.save_file(kept, source / "model.safetensors")


def refusal(source, folder, **options):
    with pytest.raises(opweave.ExportError) as caught:
        opweave.export_pretrained(source, folder, **options)
    return str(caught.value)


def test_another_fine_tune_needs_no_pytorch(source, tmp_path, out):
    other = saved(tmp_path / "other", seed=1, dtype=torch.bfloat16)
    script = "import opweave, sys; opweave.export_pretrained(*sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, other, out.parent], check=True)
    assert_decodes(out, loaded(other))


def test_the_command_takes_the_options_of_export(source, tmp_path, out):
    (tmp_path / "export.yaml").write_text("opset: 13\nmetadata: {by: test}")
    flags = "--config", tmp_path / "export.yaml", "--external-data", "--rename-output", "logits=scores"
    done = run("pretrained", "--float16", source, "-o", out.parent, "--json", *flags)
    assert "writing model.onnx" in done.stderr
    assert json.loads(done.stdout)["outputs"][0] | {"shape": 0} == {"name": "scores", "dtype": "f16", "shape": 0}
    assert onnx.load(out).opset_import[0].version == 13
    assert (out.parent / "model.onnx_data").exists()

    subprocess.run([sys.executable, "-m", "opweave", "pretrained", source, "-o", out.parent, "-q"], check=True)
    assert not (out.parent / "model.onnx_data").exists()
    assert "did you mean '--layout'" in run("pretrained", source, "-o", out.parent, "--layuot=genai", status=2).stderr
    assert "no layout 'ort'" in run("pretrained", source, "-o", out.parent, "--layout=ort", status=2).stderr


CHANGES = {
    "config": lambda source: change_config(source, rms_norm_eps=0.5),
    "a weight's name": lambda source: change_weights(source, extra=torch.ones(2)),
    "a weight's shape": lambda source: change_weights(source, **{"lm_head.weight": torch.ones(2)}),
    "processor": lambda source: (source / "preprocessor_config.json").write_text('{"size": 8}'),
    "sentence modules": lambda source: (source / "modules.json").write_text("[]"),
    "search settings": lambda source: (source / "generation_config.json").write_text('{"num_beams": 4}'),
    "own code": lambda source: (source / "modeling.py").write_text("x = 1"),
    "task": {"task": "feature-extraction"},
    "layout": {"layout": "genai"},
    "shapes": {"shapes": {"input_ids": ["1", "n"]}},
    "trust": {"trust_remote_code": False},
    "torch": "torch",
    "transformers": "transformers",
}


@pytest.mark.parametrize("name", CHANGES)
def test_what_can_change_a_graph_gives_a_new_capture(name, source, monkeypatch):
    def entry(**changed):
        wish = {"task": None, "layout": "optimum", "shapes": {}, "trust_remote_code": True} | changed
        return programs.entry_for(open_checkpoint(source, None, False), programs.Wish(**wish))

    before, change, version = entry(), CHANGES[name], programs._version
    change_config(source, _name_or_path="another/name")
    assert entry() == before
    if isinstance(change, str):
        monkeypatch.setattr(programs, "_version", lambda package: "0.0" if package == change else version(package))
    elif callable(change):
        change(source)
    assert entry(**change if isinstance(change, dict) else {}) != before


@pytest.mark.parametrize("fault", ["damaged", "changed code"])
def test_a_capture_that_cannot_serve_is_made_again(fault, source, tmp_path, out, monkeypatch, capsys):
    (entry,) = (tmp_path / "cache").rglob("*.zip")
    opweave.export_pretrained(source, out.parent, progress=True)
    assert "kept capture" in capsys.readouterr().err
    if fault == "damaged":
        entry.write_bytes(entry.read_bytes().replace(b"aten.silu", b"aten.relu"))
    else:
        monkeypatch.setattr(programs, "_stamp", lambda _: [0, 0])
    opweave.export_pretrained(source, out.parent, progress=True)
    assert "capturing" in capsys.readouterr().err
    assert_decodes(out, loaded(source))


@pytest.mark.parametrize(("weight", "complaint"), [(None, "lacks the weight"), (torch.ones(5), "has the shape [5]")])
def test_a_bad_weight_is_named_and_the_older_folder_stays(weight, complaint, original, source, tmp_path):
    folder = shutil.copytree(original / "exported", tmp_path / "exported")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    change_weights(source, **{"model.layers.2.input_layernorm.weight": weight})
    said = refusal(source, folder)
    assert complaint in said and "'model.layers.2.input_layernorm.weight'" in said
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_the_attention_kernel_that_a_config_names_is_not_used(source, out):
    model = loaded(source)
    change_config(source, attn_implementation="flash_attention_2")
    opweave.export_pretrained(source, out.parent)
    assert_decodes(out, model)


def test_tied_weights_that_are_both_stored_and_differ_stay_two(source, out):
    change_config(source, tie_word_embeddings=True)
    opweave.export_pretrained(source, out.parent)
    assert_decodes(out, loaded(source))


def test_files_of_the_users_own_stay(source, out):
    (out.parent / "notes.txt").write_text("mine")
    (source / "chat_template.jinja").write_text("{{ messages }}")
    (source / "tokenizer_config.json").write_text("{}")
    opweave.export_pretrained(source, out.parent)
    opweave.export_pretrained(source, out.parent, layout="transformers.js", float16=True, external_data=True)
    assert (out.parent / "notes.txt").read_text() == "mine"
    assert not out.exists()
    settings = json.loads((out.parent / "config.json").read_text())["transformers.js_config"]
    assert (settings["dtype"], settings["use_external_data_format"]) == ("fp16", {"model_fp16.onnx": 1})
    assert json.loads((out.parent / "tokenizer_config.json").read_text()) == {"chat_template": "{{ messages }}"}


class Planted:
    def __reduce__(self):
        return print, ("it ran",)


def test_pickled_weights_load_and_run_no_code(source, out, capsys):
    model = loaded(source)
    weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    (source / "model.safetensors").unlink()
    torch.save(weights | {"extra": Planted()}, source / "pytorch_model.bin")
    assert "runs no code" in refusal(source, out.parent)
    assert "it ran" not in capsys.readouterr().out
    torch.save(weights, source / "pytorch_model.bin")
    opweave.export_pretrained(source, out.parent)
    assert_decodes(out, model)


OWN_CODE = """
import pathlib, transformers
pathlib.Path({marker!r}).touch()
class OwnConfig(transformers.LlamaConfig):
    model_type = "own"
class OwnModel(transformers.LlamaForCausalLM):
    config_class = OwnConfig
"""


def test_a_checkpoints_code_runs_only_when_it_is_trusted(source, tmp_path, out, monkeypatch):
    model, marker = loaded(source), tmp_path / "ran"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    (source / "own.py").write_text(OWN_CODE.format(marker=str(marker)))
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    change_config(source, model_type="own", architectures=["OwnModel"], auto_map=classes)
    assert "--trust-remote-code" in refusal(source, out.parent)
    assert not marker.exists()
    opweave.export_pretrained(source, out.parent, trust_remote_code=True)
    assert_decodes(out, model)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (
            lambda s: (s / "model.safetensors").write_bytes(b"version https://git-lfs"),
            "download or save the model again",
        ),
        (lambda s: (s / "model.safetensors").unlink(), "holds no weights"),
        (lambda s: (s / "config.json").write_text("{"), "cannot read"),
        (lambda s: change_config(s, architectures=["Unheard"]), "name one with --task"),
        (lambda s: change_config(s, model_type="unheard"), "unheard"),
        (lambda s: change_config(s, quantization_config={"bits": 4}), "quantized"),
        (lambda s: (s / "modules.json").write_text('[{"path": "../up"}]'), "does not lie in its folder"),
    ],
)
def test_a_bad_checkpoint_leaves_no_folder(damage, complaint, source, tmp_path):
    damage(source)
    assert complaint in refusal(source, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_failed_verification_keeps_nothing(source, tmp_path):
    assert "DIFFERS  tokens" in refusal(source, tmp_path / "new", float16=True, verify=True, verify_rtol=1e-6)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("ranges", "length", "complaint"),
    [
        ([[0, 8], [4, 12]], 12, "overlap"),
        ([[0, 8], [12, 20]], 20, "belong to no weight"),
        ([[0, 8], [8, 16]], 15, "outside the file"),
        ([[0, 4], [4, 12]], 12, "do not fit its shape"),
    ],
)
def test_the_plugin_refuses_a_malformed_file(ranges, length, complaint, original, tmp_path, out):
    header = json.dumps({f"w{i}": {"dtype": "F32", "shape": [2], "data_offsets": r} for i, r in enumerate(ranges)})
    (file := tmp_path / "bad.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header.encode() + bytes(length)
    )
    (entry,) = (original / "cache").rglob("*.zip")
    shutil.unpack_archive(entry, tmp_path)
    assert complaint in run("export", tmp_path / "model.pt2", "-o", out, "--weights", file, status=1).stderr
