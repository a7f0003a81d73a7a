"""Checkpoints of each kind, compared with PyTorch. `python -m yardstick.checkpoints` tries all architectures."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers

import opweave
from checkpoints import assert_decodes, loaded, saved
from helpers import op_types
from opweave._pretrained import capture

LONG_ROPE = {
    "rope_type": "longrope", "rope_theta": 100.0, "original_max_position_embeddings": 4, "factor": 4.0,
    "short_factor": [1.0] * 4, "long_factor": [3.0] * 4,
}  # fmt: skip
MAMBA = {"mamba_d_state": 4, "attn_layer_period": 3, "attn_layer_offset": 1, "num_experts": 2, "num_key_value_heads": 2}
DECODERS = {
    "shared keys, tied weights, bfloat16": {
        "num_key_value_heads": 2,
        "tie_word_embeddings": True,
        "dtype": torch.bfloat16,
    },
    "sliding window": {"kind": "gemma2", "sliding_window": 3, "head_dim": 16, "num_key_value_heads": 2},
    "experts that are merged on loading": {"kind": "mixtral", "num_local_experts": 3, "num_key_value_heads": 4},
    "recurrent state": {"kind": "mamba", "state_size": 4},
    "recurrent state beside keys": {"kind": "jamba", "use_mamba_kernels": False, **MAMBA},
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", DECODERS)
def test_a_decoder_in_steps_with_left_padding(name, tmp_path, out):
    opweave.export_pretrained(source := saved(tmp_path / "source", **DECODERS[name]), out.parent)
    assert_decodes(out, loaded(source))
    assert_decodes(out, loaded(source), padding=0, batch=1, steps=(1, 1, 9))


def test_the_microsoft_pack_keeps_left_padding_right(tmp_path, out):
    opweave.export_pretrained(
        source := saved(tmp_path / "source", num_key_value_heads=2), out.parent, packs="microsoft"
    )
    assert op_types(onnx.load(out)).count("MultiHeadAttention") == 3
    assert_decodes(out, loaded(source))


def test_frequencies_that_follow_the_length(tmp_path, out):
    source = saved(tmp_path / "source", rope_parameters=LONG_ROPE, max_position_embeddings=16)
    opweave.export_pretrained(source, out.parent)
    for length in (3, 9):
        assert_decodes(out, loaded(source), padding=0, steps=(length,))


def test_the_genai_layout(tmp_path, out):
    source = saved(tmp_path / "source", "mistral", sliding_window=3, num_key_value_heads=2)
    opweave.export_pretrained(source, out.parent, layout="genai", verify=True)
    assert op_types(onnx.load(out)).count("GroupQueryAttention") == 3
    assert_decodes(out, loaded(source), padding=0, batch=1)
    config = json.loads((out.parent / "genai_config.json").read_text())
    decoder = {"filename": "model.onnx", "num_hidden_layers": 3, "num_key_value_heads": 2, "head_size": 8}
    assert config["model"]["decoder"] == decoder
    assert config["search"]["past_present_share_buffer"]


def test_genai_gets_a_plain_graph_for_another_kind_of_attention(tmp_path, out):
    report = opweave.export_pretrained(source := saved(tmp_path / "source", "bloom"), out.parent, layout="genai")
    assert "each step copies the cache" in str(report)
    assert not json.loads((out.parent / "genai_config.json").read_text())["search"]["past_present_share_buffer"]
    assert_decodes(out, loaded(source))


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "gemma2", "sliding_window": 3, "head_dim": 8, "num_key_value_heads": 2},
        {"kind": "gpt2", "scale_attn_by_inverse_layer_idx": True},
    ],
    ids=["two kinds of layer", "layers that use their number"],
)
def test_repeating_a_layer_gives_what_a_full_capture_does(settings, tmp_path, monkeypatch):
    source = saved(tmp_path / "source", num_hidden_layers=6, **settings)
    opweave.export_pretrained(source, tmp_path / "repeated")
    monkeypatch.setattr(capture, "REPEATS", False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    opweave.export_pretrained(source, tmp_path / "full")
    repeated, full = (onnx.load(tmp_path / name / "model.onnx").graph for name in ("repeated", "full"))
    assert [node.name for node in repeated.node] == [node.name for node in full.node]
    assert repeated.initializer == full.initializer
    assert_decodes(tmp_path / "repeated/model.onnx", loaded(source))


def test_alike_layers_run_once_in_the_capture(tmp_path, out, monkeypatch):
    source, layer = saved(tmp_path / "source", num_hidden_layers=6), transformers.models.llama.modeling_llama.LlamaMLP
    calls, forward = [], layer.forward
    monkeypatch.setattr(layer, "forward", lambda self, x: calls.append(x.shape[0]) or forward(self, x))
    opweave.export_pretrained(source, out.parent)
    assert sum(isinstance(batch, torch.SymInt) for batch in calls) == 1


PAIR = {
    "vocab_size": 200, "d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_attention_heads": 2,
    "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "init_std": 0.2, "pad_token_id": 1,
    "decoder_start_token_id": 2, "bos_token_id": 0, "eos_token_id": 2,
}  # fmt: skip
VISION = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "image_size": 32,
}


def trocr():
    decoder = transformers.TrOCRConfig(**{key: PAIR[key] for key in PAIR if not key.startswith("encoder")})
    encoder = transformers.ViTConfig(**VISION | {"hidden_size": 16})
    return transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)


PAIRS = {
    "t5": lambda: {"base": {"vocab_size": 200, "d_model": 32, "d_kv": 4, "d_ff": 48, "num_layers": 2, "num_heads": 3}},
    "bart": lambda: {"base": PAIR},
    "whisper": lambda: {
        "auto": "AutoModelForSpeechSeq2Seq",
        "base": PAIR,
        "num_mel_bins": 8,
        "max_source_positions": 10,
    },
    "trocr": lambda: {"auto": "AutoModelForImageTextToText", "config": trocr()},
}


@pytest.mark.parametrize("kind", PAIRS)
def test_an_encoder_and_a_merged_decoder(kind, tmp_path, out):
    source = saved(tmp_path / "source", kind, **{"auto": "AutoModelForSeq2SeqLM"} | PAIRS[kind]())
    (source / "generation_config.json").write_text('{"num_beams": 2}')
    report = opweave.export_pretrained(source, out.parent, verify=True)
    assert [each.name for each in report.comparisons if each.matches] == ["last_hidden_state", "tokens"]
    assert {path.name for path in out.parent.glob("*.onnx")} == {"encoder_model.onnx", "decoder_model_merged.onnx"}
    kinds = ("decoder.key", "decoder.value", "encoder.key", "encoder.value")
    assert [port.name for port in report.outputs] == ["logits", *(f"present.{i}.{k}" for i in (0, 1) for k in kinds)]


def test_a_checkpoint_that_may_generate_or_fill_masks_serves_both(tmp_path, out):
    source = saved(tmp_path / "source", "bart", "AutoModelForMaskedLM", base=PAIR | {"decoder_layers": 1})
    report = opweave.export_pretrained(source, out.parent, verify=True)
    assert [each.name for each in report.comparisons] == ["last_hidden_state", "tokens", "logits"]


def test_clip_and_its_towers(tmp_path, out):
    text = {"vocab_size": 200, "eos_token_id": 2} | {key: VISION[key] for key in VISION if key != "image_size"}
    config = transformers.CLIPConfig(text_config=text, vision_config=VISION | {"patch_size": 16}, projection_dim=8)
    source = saved(tmp_path / "source", auto="AutoModel", config=config)
    report = opweave.export_pretrained(source, out.parent, layout="transformers.js", verify=True)
    assert len(report.comparisons) == 6
    assert {path.stem for path in out.parent.glob("onnx/*")} == {"model", "text_model", "vision_model"}
    session = onnxruntime.InferenceSession(out.parent / "onnx/model.onnx")
    ids = torch.randint(3, 200, (1, 4))
    given = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "pixel_values": torch.randn(5, 3, 32, 32)}
    (logits,) = session.run(["logits_per_image"], {name: value.numpy() for name, value in given.items()})
    np.testing.assert_allclose(logits, loaded(source, "AutoModel")(**given).logits_per_image.detach(), atol=1e-4)


def test_sentence_embeddings_keep_their_pooling(tmp_path, out):
    source = saved(tmp_path / "source", "bert", "AutoModelForMaskedLM")
    (source / "modules.json").write_text('[{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Normalize"}]')
    (source / "1_Pooling").mkdir()
    (source / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    report = opweave.export_pretrained(source, out.parent, verify=True)
    assert [port.name for port in report.inputs] == ["input_ids", "attention_mask", "token_type_ids"]
    assert [port.name for port in report.outputs] == ["last_hidden_state"]
    for name in ("modules.json", "1_Pooling/config.json", "config.json"):
        assert (out.parent / name).read_bytes() == (source / name).read_bytes()


def test_shapes_are_fixed_and_freed(tmp_path, out):
    source = saved(tmp_path / "source", "convnext", "AutoModelForImageClassification", base={"hidden_sizes": [4] * 4})
    report = opweave.export_pretrained(source, out.parent, shapes={"pixel_values": "1,3,rows,columns"}, verify=True)
    assert report.inputs[0].shape == ["1", "3", "rows", "columns"]
