"""Finding plugins and composing their rules, with real shared libraries."""

import json
import os
import re
import shutil
import subprocess

import pytest

from helpers import BUILD, EXAMPLE, check, op_types, pack, run

OTHER_OPSET10 = ("--plugin-dir", pack("other_opset10"), "--pack", "opset10")


def pack_names(*flags, **options):
    return [found["name"] for found in json.loads(run("packs", "--json", *flags, **options).stdout)]


def test_a_newer_pack_overrides_an_older(activations, out):
    assert op_types(check(activations["relu"], out, *OTHER_OPSET10, opset=9)) == ["Relu"]
    assert op_types(check(activations["relu"], out, *OTHER_OPSET10, opset=10)) == ["LeakyRelu"]


def test_an_unmentioned_operator_falls_back(activations, out):
    assert op_types(check(activations["exp"], out, *OTHER_OPSET10, opset=10)) == ["Exp"]


@pytest.mark.parametrize("name, reason", [("sigmoid", "its rules were withdrawn"), ("tanh", "it changed its meaning")])
def test_a_blacklisted_operator_with_no_newer_rule_fails_with_the_reason(activations, out, name, reason):
    message = run("export", activations[name], "-o", out, "--opset", 10, *OTHER_OPSET10, status=1).stderr
    assert "error[OW008 blacklisted]" in message and reason in message and "--opset 9" in message
    assert not out.exists()
    check(activations[name], out, *OTHER_OPSET10, opset=9)


def test_without_opset10_only_opset_9_exports(tmp_path, out):
    shutil.copytree(BUILD / "lib", tmp_path / "lib", symlinks=True, ignore=shutil.ignore_patterns("opset10.so"))
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(BUILD / "bin/opweave", tmp_path / "bin"), "export", EXAMPLE, "-o", out, "--opset"]
    for opset in ("13", "18"):
        refused = subprocess.run([*command, opset], capture_output=True, text=True, check=False)
        assert refused.returncode == 1 and "'opset10' is missing" in refused.stderr
        assert not out.exists()
    subprocess.run([*command, "9", "--verify-data", EXAMPLE.with_suffix(".npz")], check=True)
    assert out.exists()


def test_libraries_that_cannot_be_used_are_reported_and_skipped(activations, tmp_path, out):
    for name in ("no_entry_point", "from_the_future", "other_opset10"):
        shutil.copy(pack(name), tmp_path)
    (tmp_path / "text.so").write_text("not a library")
    message = run(
        "export", activations["relu"], "-o", out, "--opset", 10, "--plugin-dir", tmp_path, "--pack=opset10"
    ).stderr
    assert message.count("warning[OW003 skipped-plugin]") == 3
    assert "no_entry_point.so: it is not an opweave plugin" in message
    assert "text.so: it cannot be loaded" in message
    assert "version" in next(line for line in message.splitlines() if "from_the_future.so" in line)
    assert b"LeakyRelu" in out.read_bytes()


def test_the_search_order_is_flag_config_variable(tmp_path):
    for name in ("flag", "config", "variable"):
        (tmp_path / name).mkdir()
        shutil.copy(pack("wrong_relu"), tmp_path / name)
    (tmp_path / "export.yaml").write_text("plugin_dirs: config")
    flags = ["--plugin-dir", tmp_path / "flag", "--config", tmp_path / "export.yaml"]
    environment = os.environ | {"OPWEAVE_PLUGIN_PATH": str(tmp_path / "variable")}
    for given, winner in ((flags, "flag"), (flags[2:], "config"), ([], "variable")):
        packs = json.loads(run("packs", "--json", *given, env=environment).stdout)
        used = [p["path"] for p in packs if p["name"] == "wrong_relu" and not p.get("hidden")]
        assert used == [str(tmp_path / winner / "wrong_relu.so")]


def test_the_current_folder_is_not_searched(tmp_path):
    shutil.copy(pack("wrong_relu"), tmp_path)
    assert "wrong_relu" not in pack_names(cwd=tmp_path, env=os.environ | {"OPWEAVE_PLUGIN_PATH": ":"})


def test_no_library_is_looked_for_in_the_current_folder(out):
    said = run("export", EXAMPLE, "-o", out, env=os.environ | {"LD_DEBUG": "libs", "LD_LIBRARY_PATH": ""}).stderr
    tried = re.findall(r"trying file=(.*)", said)
    assert tried
    assert [path for path in tried if not os.path.isabs(path)] == []


def test_finding_a_domain_pack_does_not_switch_it_on(activations, out):
    assert op_types(check(activations["relu"], out, "--plugin-dir", pack("wrong_relu"))) == ["Relu"]


def test_a_copy_of_a_built_in_pack_is_hidden_until_it_is_named(activations, out):
    found = "--plugin-dir", pack("other_opset10")
    assert op_types(check(activations["relu"], out, *found, opset=10)) == ["Relu"]
    packs = json.loads(run("packs", "--json", *found).stdout)
    assert [p["path"] for p in packs if p.get("hidden")] == [str(pack("other_opset10"))]
