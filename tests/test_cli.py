"""Flags, exit statuses, listings and the terminal."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess

import onnx
import pytest

from helpers import EXAMPLE, OPWEAVE, pack, run


def opset_of(path):
    return onnx.load(path).opset_import[0].version


def on_terminal(*arguments, **variables):
    """What the command writes to standard error when that is a terminal."""
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"} | variables
    subprocess.run([OPWEAVE, *arguments], stderr=theirs, env=environment, check=False)
    text = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return text


def test_help_and_version():
    assert re.fullmatch(r"opweave \d+\.\d+\.\d+\n", run("--version").stdout)
    assert all(command in run("--help").stdout for command in ("export", "packs", "ops", "explain"))


def test_the_output_is_named_after_the_model(tmp_path):
    done = run("export", shutil.copy(EXAMPLE, tmp_path / "my modèle.pt2"))
    assert opset_of(tmp_path / "my modèle.onnx") == 18
    assert done.stdout == ""
    assert re.fullmatch(r"wrote .*my modèle.onnx: opset 18, \d+ nodes, [\d.]+ \w+, profile onnxruntime\n", done.stderr)


def test_a_flag_beats_the_config(tmp_path, out):
    config = tmp_path / "export.yaml"
    config.write_text("opset: '11'\noutput: out/model.onnx\nexternal_data: true\n")
    run("export", "--config", config, "--opset", 13, "--external-data=false", EXAMPLE)
    assert opset_of(out) == 13 and os.listdir(out.parent) == [out.name]
    run("export", EXAMPLE, "--config", config)
    assert opset_of(out) == 11
    run("export", EXAMPLE, "--config", config, "--opset=lowest")
    assert opset_of(out) == 9


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--opset", 8], "9 to 26"),
        (["--opset", 99], "9 to 26"),
        (["--opset", "new"], "--opset: 'new' is neither"),
        (["--opset"], "--opset"),
        (["--opste", 11], "unknown flag '--opste'; did you mean '--opset'?"),
        (["second.pt2"], "unexpected argument 'second.pt2'"),
        (["--shape", "image"], "INPUT=SIZES"),
        (["--report", "report.txt"], ".sarif or .html"),
        (["--config", "absent.yaml"], "cannot read the config absent.yaml"),
        (["--profile", "onnxrumtime"], "onnxruntime"),
    ],
)
def test_a_mistake_in_the_flags_has_status_2(out, flags, message):
    assert message in run("export", EXAMPLE, "-o", out, *flags, status=2).stderr
    assert not out.exists()


def test_a_missing_command_or_model_has_status_2():
    assert "name a command" in run(status=2).stderr
    assert "did you mean 'export'?" in run("exprot", EXAMPLE, status=2).stderr
    assert "MODEL" in run("export", status=2).stderr


def test_other_failures_have_status_1_and_keep_the_old_output(out):
    out.write_text("old")
    assert "absent.pt2" in run("export", "absent.pt2", "-o", out, status=1).stderr
    assert "missing-pack" in run("export", EXAMPLE, "-o", out, "--pack", "absent", status=1).stderr
    assert "bad-interface" in run("export", EXAMPLE, "-o", out, "--shape", "image=1,5,28,28", status=1).stderr
    assert out.read_text() == "old"


def test_three_unsupported_operators_are_listed_at_once(unsupported, out):
    done = run("export", unsupported, "-o", out, status=1)
    headings = re.findall(r"^error\[OW006 unknown-operator\]: (.*)", done.stderr, re.MULTILINE)
    assert [re.search(r"mylib::\w+", line)[0] for line in headings] == ["mylib::first", "mylib::second", "mylib::third"]
    assert headings[0].endswith("(2 nodes)")
    assert re.search(r"--> .*conftest.py:\d+, in blocks.0, node first\n", done.stderr)
    assert "arguments: x=f32[2, 3], scale=2.5\n" in done.stderr
    assert "- op: mylib::first\n" in done.stderr
    assert done.stdout == "" and not os.listdir(out.parent)


def test_each_rule_says_why_it_lost(unsupported, out):
    flags = (
        "export",
        unsupported,
        "-o",
        out,
        "--plugin-dir",
        pack("rejected_rules"),
        "--opset",
        13,
        "--deny",
        "RandomNormalLike",
    )
    message = run(*flags, status=1).stderr
    assert re.findall(r"tried: mylib::first \(rejected_rules, since (\d+), custom\) (.*)", message) == [
        ("13", "[declined] only on Sundays"),
        ("13", "[schema] does not handle the argument 'scale'"),
        ("13", "[schema] ONNX has no Multinomial for i64"),
        ("13", "[denied] RandomNormalLike is denied by the options"),
        ("13", "[opset] Optional needs opset 15"),
        (
            "9",
            "[blacklist] emits Softmax, which 'opset10' blacklists for rules older than opset 13: "
            "works along one axis now; older rules expect a flattened input",
        ),
        ("20", "[opset] needs opset 20"),
    ]
    assert "help: this node converts at opset 20: try --opset 20\n" in message
    assert "[switched-off] the config disables it" in run(*flags, "--disable", "mylib::first", status=1).stderr


def test_json_holds_the_report(unsupported, out):
    report = json.loads(run("export", EXAMPLE, "-o", out, "--json").stdout)
    assert report["ok"] and [(port["name"], port["shape"][1:]) for port in report["inputs"]] == [
        ("image", ["1", "28", "28"])
    ]
    assert sum(op["count"] for op in report["operators"]) == len(onnx.load(out).graph.node)
    report = json.loads(run("export", unsupported, "-o", out, "--json", status=1).stdout)
    assert not report["ok"] and [problem["id"] for problem in report["problems"]] == ["OW006"] * 4


def test_quiet_and_verbose(out):
    assert run("export", EXAMPLE, "-o", out, "-q", "--plugin-dir", pack("no_entry_point")).stderr == ""
    assert "unreadable-model" in run("-q", "export", "absent.pt2", status=1).stderr
    assert len(re.findall(r"^\[\d+ ms\] ", run("export", EXAMPLE, "-o", out, "-v").stderr, re.MULTILINE)) >= 3


def test_colour_only_on_a_terminal():
    assert b"\x1b[1;31merror" in on_terminal("export", "absent.pt2")
    assert b"\x1b" not in on_terminal("export", "absent.pt2", NO_COLOR="1")
    assert "\x1b" not in run("export", "absent\x1b[2J.pt2", status=1).stderr


def test_a_slow_export_has_a_progress_bar_only_on_a_terminal(out):
    slow = ("export", EXAMPLE, "-o", out, "--plugin-dir", pack("interrupter"), "--pack", "interrupter")
    assert re.search(rb"\rwriting \[[#.]+\] 0 of 0 MiB\r\x1b\[Kwrote ", on_terminal(*slow))
    assert "writing" not in run(*slow).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_old_output_and_nothing_else(out, number):
    out.write_text("old")
    flags = ["--plugin-dir", pack("interrupter"), "--pack", "interrupter", "--verify"]
    done = run("export", EXAMPLE, "-o", out, *flags, status=-number, env=os.environ | {"SIGNAL": str(int(number))})
    assert "cancelled" in done.stderr
    assert out.read_text() == "old" and os.listdir(out.parent) == [out.name]


def test_packs_lists_the_opset_packs():
    packs = {found["name"]: found for found in json.loads(run("packs", "--json").stdout)}
    covers = [(packs[name]["first_opset"], packs[name]["last_opset"]) for name in ("opset9", "opset10", "opset18")]
    assert covers == [(9, 9), (10, 17), (18, 26)]
    assert re.search(r"^opset10 +opset +10-17 +\d+ +on ", run("packs").stdout, re.MULTILINE)


def test_ops_depends_on_the_opset():
    low, high = ({op["name"] for op in json.loads(run("ops", "--json", "--opset", n).stdout)} for n in (9, 26))
    assert "aten::relu" in low and low < high


@pytest.mark.parametrize("spelling", ["aten::relu", "relu", "aten.relu", "torch.ops.aten.relu.default"])
def test_explain(spelling):
    flags = ("--plugin-dir", pack("other_opset10"), "--pack", "opset10", "--plugin-dir", pack("wrong_relu"))
    lines = run("explain", spelling, "--opset", 10, *flags).stdout.splitlines()
    assert lines == [
        "aten::relu(Tensor self) -> Tensor",
        "  declared by opset9",
        "  wins:  aten::relu (opset10, since 10, custom)",
        "  next:  aten::relu (opset9, since 9, built in) runs only if those above decline",
        "  rejected: aten::relu (wrong_relu, since 9, custom) [switched-off] the pack 'wrong_relu' is found but off",
    ]


def test_explain_an_unknown_operator():
    assert "did you mean 'aten::softmax'?" in run("explain", "sofmax", status=1).stderr
