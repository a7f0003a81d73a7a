"""`opweave pretrained --quantize`."""

import json

import numpy as np
import onnx
import pytest
import torch

import opweave
from checkpoints import SMALL, loaded, logits_in_steps, saved
from helpers import op_types

IDS = torch.randint(3, 200, (6, 10), generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield saved(folder / "source", dtype=torch.bfloat16, tie_word_embeddings=True, initializer_range=0.05)


@pytest.mark.parametrize(
    ("options", "operator", "allowed"),
    [
        ({"quantize": "int4", "verify": True}, "GatherBlockQuantized", 0.25),
        ({"quantize": "int8", "profile": "openvino"}, "DequantizeLinear", 0.02),
        ({"quantize": "dynamic-int8"}, "MatMulInteger", 0.04),
        ({"quantize": "static-int8"}, "QuantizeLinear", 0.04),
    ],
)
def test_a_decoder_is_calibrated_on_text_and_decodes_in_steps(options, operator, allowed, source, out):
    report = opweave.export_pretrained(source, out.parent, calibration=[{"input_ids": IDS}], **options)
    assert operator in op_types(onnx.load(out))
    assert {(each.name, each.subject): each.value for each in report.metrics}["output error", "logits"] < allowed
    want = loaded(source)(IDS[:2]).logits.detach().numpy()
    got = logits_in_steps(out, IDS[:2], torch.ones_like(IDS[:2]), (5, 1, 1, 3))
    assert np.linalg.norm(got - want) < allowed * np.linalg.norm(want)


def test_transformers_js_finds_the_file_by_its_dtype(source, tmp_path):
    opweave.export_pretrained(source, tmp_path, layout="transformers.js", quantize="int4")
    assert [path.name for path in (tmp_path / "onnx").iterdir()] == ["model_q4.onnx"]
    assert json.loads((tmp_path / "config.json").read_text())["transformers.js_config"] == {"dtype": "q4"}


def test_a_decoder_after_an_encoder_is_calibrated_on_both_texts(source, tmp_path, out):
    sizes = {"vocab_size": SMALL["vocab_size"], "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    t5 = saved(tmp_path / "t5", "t5", "AutoModelForSeq2SeqLM", base=sizes, decoder_start_token_id=0)
    batch = {"input_ids": IDS, "attention_mask": torch.ones_like(IDS)}
    with pytest.raises(opweave.ExportError, match="needs an array 'decoder_input_ids'"):
        opweave.export_pretrained(t5, out.parent, quantize="static-int8", calibration=batch)
    batch["decoder_input_ids"] = IDS[:, :4]
    report = opweave.export_pretrained(t5, out.parent, quantize="static-int8", calibration=batch, verify=True)
    assert [each.cosine > 0.99 for each in report.comparisons] == [True, True]
    assert "QuantizeLinear" in op_types(onnx.load(out.parent / "decoder_model_merged.onnx"))
