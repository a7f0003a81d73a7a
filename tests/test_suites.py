"""Exports whole suites, and has the yardstick compare the results with PyTorch. scripts/sweep does the rest."""

import functools
import importlib

import pytest

from helpers import ROOT, SAMPLES, assert_all_pass, assert_each_passes, built

# Both sides of the changes at 10, 11, 13 and 18, and the newest.
OPSETS = (9, 10, 11, 12, 13, 17, 18, 26)
FAMILIES = sorted(path.stem for path in (ROOT / "tests/cases").glob("[!_]*.py"))
MODELS = ("resnet18", "mobilenet_v3", "vit", "bert", "gpt2", "llama_decode_step", "t5", "lstm", "recommender")


@pytest.mark.parametrize("version", sorted(path.name for path in SAMPLES.glob("torch-*")))
def test_samples_pass_at_every_opset(version):
    assert_all_pass({path.stem: path for path in (SAMPLES / version).glob("*.pt2")}, range(9, 27))


# Each check runs once, and returns the rules that it used, by opset, for test_every_rule.py.


@functools.cache
def check_family(family):
    suite = f"cases.{family}"
    return assert_all_pass(built(suite), OPSETS, getattr(importlib.import_module(suite), "FIRST_OPSET", None))


@functools.cache
def check_programs():
    return assert_all_pass(built("programs"), OPSETS)


@functools.cache
def check_operator_slice():
    rows = [line.split() for line in (ROOT / "tests/operator_slice.txt").read_text().splitlines() if line[0] != "#"]
    opsets = {name: [int(opset) for opset in listed] for name, *listed in rows}
    return assert_each_passes(built("operators", opsets), opsets.get)


@pytest.mark.parametrize("family", FAMILIES)
def test_rules(family):
    check_family(family)


def test_programs():
    check_programs()


@pytest.mark.parametrize("suite", ["field", "reports", "legacy"])
def test_harder_programs(suite):
    assert_all_pass(built(suite), (9, 13, 18, 23))


def test_operator_slice():
    check_operator_slice()


def test_models():
    assert_all_pass(built("models", MODELS), (9, 13, 18, 26))
