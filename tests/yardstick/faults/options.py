"""Options: each does what it says or is refused, and what the export reports is true."""

from __future__ import annotations

import json
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from .kit import (
    OUT,
    Checks,
    Model,
    export,
    export_live,
    module,
    need,
    operators,
    refused,
    same,
    save,
    succeeded,
    warned,
    write,
)
from .sizes import from_python

X = torch.linspace(-1, 1, 8).view(2, 4)


def rule(text: str) -> str:
    """The flag for a config with one rule."""
    return "--config=" + write("config.yaml", f"rules:\n  - {{{text}}}\n")


def profile(text: str) -> str:
    return "--profile=" + write("target.yaml", text)


def lacks(op: str, model: Model, *flags: str, cause: str = "") -> None:
    save(model, X)
    if not refused(export(*flags), cause or op):
        need(all(node.op_type != op for node in operators()), f"the model holds {op}")
        same(model, X)


def counts_are_true(model: Model) -> None:
    save(model, X)
    entries = json.loads(succeeded(export("--json")).printed)["operators"]
    counted = Counter(entry["op"] for entry in entries for _ in range(entry["count"]))
    need(counted == (held := Counter(n.op_type for n in operators())), f"it counts {dict(counted)} for {dict(held)}")


def not_logged(body: str, op: str) -> None:
    """A rule for relu expands `op`, and then loses for a Hardmax."""
    save(torch.relu, X)
    function = f'<opset_import: ["" : 18]> F (self) => (y) {{ {body} y = Hardmax (n) }}'
    log = succeeded(export(rule(f"op: aten::relu, function: '{function}'"), f"--deny={op},Hardmax", "-v")).said
    need([node.op_type for node in operators()] == ["Relu"] and "used the rule aten::relu" in log, "no built-in rule")
    need(f"used the expansion {op}" not in log, f"the log says that the expansion of {op} was used")


def attribute_is(written: str, meant: Any) -> None:
    save(torch.relu, X)
    succeeded(export(rule(f"op: aten::relu, node: acme::Act, inputs: [self], attributes: {{mode: {written}}}")))
    need((got := onnx.helper.get_attribute_value(operators()[0].attribute[0])) == meant, f"{written} became {got}")


def is_told(cause: str, model: Model, *flags: str) -> None:
    save(model, X)
    need(refused(done := export(*flags), cause) or warned(done.said, cause), f"no word of /{cause}/")


def is_refused(cause: str, model: Model, *flags: str) -> None:
    save(model, X)
    need(refused(export(*flags), cause), f"it is not refused for /{cause}/")


def no_false_alarm(forward: Model, x: Tensor) -> None:
    """`forward` starts with abs. Verification passes, and still catches a wrong rule for abs."""
    succeeded(export_live(module(forward), x, verify=True))
    wrong = [{"op": "aten::abs", "node": "Sin", "inputs": ["self"]}]
    need(export_live(module(forward), x, verify=True, rules=wrong).status != 0, "a wrong model passes")


def catches(model: Model, x: Tensor, expected: Tensor) -> None:
    save(model, x)
    np.savez("data.npz", in0=x.numpy(), out0=expected.numpy())
    need(refused(done := export("--verify-data=data.npz"), "verification-failed"), done.said)


def tries_another_size() -> None:
    save(torch.relu, X, dims=({0: Dim("batch")},))
    flag = rule("op: aten::relu, node: Reshape, inputs: [self, [2, 4]]")
    need(refused(export(flag, "--verify"), "verification-failed"), "a model that runs at one size passes")


def near_ties() -> Tensor:
    """Pairs of rows whose sums differ only by rounding."""
    return torch.stack([rows := torch.rand(32, 300), rows.flip(1)], 1)


def masked(x: Tensor) -> Tensor:
    return x.masked_fill(torch.arange(4) > 0, -1e9)


def bicubic(x: Tensor) -> Tensor:
    return functional.interpolate(x[None, None], scale_factor=2, mode="bicubic")


def keeps_to_onnx(model: Model, *flags: str) -> None:
    save(model, X)
    if not refused(export(*flags), "microsoft"):
        need(not (held := [f"{n.domain}::{n.op_type}" for n in operators() if n.domain]), f"the model holds {held}")
        same(model, X)


def outputs_are(names: list[str], cause: str, *flags: str) -> None:
    save(lambda x: (x.relu(), x.neg()), X)
    if not refused(export(*flags), cause):
        need((got := [port.name for port in onnx.load(OUT).graph.output]) == names, f"the outputs are {got}")


def cut_at_a_norm() -> None:
    """As in Llama: the norm starts with a cast that changes nothing, and its input is also the residual."""
    norm = module(lambda _, x: functional.rms_norm(x.to(torch.float32), (4,)))
    save(model := module(lambda m, x: (h := m.first(x)) + m.norm(h), first=nn.Linear(4, 4), norm=norm), X)
    succeeded(export("--cut=norm"))
    same(lambda x: norm(model.first(x)), X)
    need((got := [port.name for port in onnx.load(OUT).graph.output]) == ["norm"], f"the outputs are {got}")


def labels_beside_the_data() -> None:
    """docs/reference/verification.md: an array with any other name gets a warning."""
    save(torch.relu, X)
    np.savez("data.npz", in0=X.numpy(), out0=X.relu().numpy(), labels=np.array(["cat", "dog"]))
    need(warned(succeeded(export("--verify-data=data.npz")).said, "labels"), "no warning names the array")


CHECKS: Checks = {
    "--deny Identity, an input as output": partial(lacks, "Identity", lambda x: (x, x + 1), "--deny=Identity"),
    "--deny Identity, an output twice": partial(lacks, "Identity", lambda x: (x + 1,) * 2, "--deny=Identity"),
    "--deny with ONNX's own domain": partial(lacks, "Neg", torch.neg, "--deny=ai.onnx::Neg"),
    "the report counts every node": partial(counts_are_true, lambda x: (x, x.relu())),
    "a rule that lost is not logged": partial(not_logged, "n = Neg (self)", "Neg"),
    "profile after ---": lambda: lacks(
        "Neg", torch.neg, profile("extends: onnxruntime\n---\ndeny: [Neg]\n"), cause="document|---"
    ),
    "quoted attribute": partial(attribute_is, '"1"', b"1"),
    "a rule with a key twice": lambda: is_refused(
        "twice|repeat|duplicate", torch.relu, rule("op: aten::relu, node: Abs, node: Relu, inputs: [self]")
    ),
    "a rule for a misspelt operator": lambda: is_told(
        "rleu", torch.relu, rule("op: aten::rleu, node: Abs, inputs: [self]")
    ),
    "verify, argmax of near ties": lambda: no_false_alarm(
        lambda _, x: (sums := x.abs().sum(2), sums.argmax(1)), near_ties()
    ),
    "verify, a long sum": partial(no_false_alarm, lambda _, x: x.abs().sum(), torch.full((1 << 22,), 0.1)),
    "verify, values beside a mask": partial(catches, masked, X, masked(X + 1000)),
    "--verify tries another size": tries_another_size,
    "verify tries size 1": partial(
        from_python, lambda _, x: x - x.mean(0) if x.size(0) > 1 else x, r"\b[12]\b", "8x2", "1x2",
        dynamic_axes={"x": {0: "batch"}}, verify=True,
    ),
    "--deny with PyTorch's word for a mode": partial(
        lacks, "Resize", bicubic, "--deny=Resize mode=bicubic", cause="bicubic"
    ),
    "a profile with --pack microsoft": partial(keeps_to_onnx, functional.gelu, "--profile=horizon", "--pack=microsoft"),
    "two renames in one flag": partial(
        outputs_are, ["boxes", "scores"], "1=scores", "--rename-output=0=boxes,1=scores"
    ),
    "--cut at a norm": cut_at_a_norm,
    "labels in --verify-data": labels_beside_the_data,
}  # fmt: skip
