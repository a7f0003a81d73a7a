"""Exports whole suites, and has the yardstick compare the results with PyTorch. scripts/sweep does the rest."""

import importlib

import pytest

from helpers import ROOT, SAMPLES, assert_all_pass, built

# Both sides of the changes at 10, 11, 13 and 18, and the newest.
OPSETS = (9, 10, 11, 12, 13, 17, 18, 26)
FAMILIES = sorted(path.stem for path in (ROOT / "tests/cases").glob("[!_]*.py"))
PROGRAMS_FIRST_OPSET = {}
MODELS = ("resnet18", "mobilenet_v3", "vit", "bert", "gpt2", "llama_decode_step", "t5", "lstm", "recommender")
MODELS_FIRST_OPSET = {}


@pytest.mark.parametrize("version", sorted(path.name for path in SAMPLES.glob("torch-*")))
def test_samples_pass_at_every_opset(version):
    assert_all_pass({path.stem: path for path in (SAMPLES / version).glob("*.pt2")}, range(9, 27))


@pytest.mark.parametrize("family", FAMILIES)
def test_rules(family):
    suite = f"cases.{family}"
    assert_all_pass(built(suite), OPSETS, getattr(importlib.import_module(suite), "FIRST_OPSET", None))


def test_programs():
    assert_all_pass(built("programs"), OPSETS, PROGRAMS_FIRST_OPSET)


def test_models():
    assert_all_pass(built("models", MODELS), (9, 13, 18, 26), MODELS_FIRST_OPSET)
