"""Every rule and expansion of the opset packs takes part in an export whose results are compared with PyTorch's."""

import json
import re
from collections import Counter, defaultdict

import pytest
import torch

import test_expansions
import test_onnx_capture
import test_random
import test_suites
from helpers import EXAMPLE, assert_all_pass, operators, run, sample

EVERY_OPSET = range(9, 27)
DISPATCHED = frozenset(torch._C._dispatch_get_all_op_names())
# Besides prim:: and the aten:: operators that PyTorch does not dispatch.
ONLY_TORCHSCRIPT = re.compile(
    r"aten::(_shape_as_tensor|dim|numel|size\.int|is_floating_point|promote_types)"
    r"|weave::(scalar_type|dtype_number|sequence|(list|dict)_.*)"
)
# The last rules of these take or give a sequence, which only TorchScript makes.
ON_SEQUENCES = {
    f"rule aten::{op} of opset9, since 9, form 3"
    for op in ("cat", "stack", "unbind.int", "split.Tensor", "split.sizes", "split_with_sizes", "split", "chunk")
}


@pytest.fixture(scope="module")
def used():
    """By opset. The other modules keep their results, so nothing runs twice."""
    found = defaultdict(set)
    for part in (
        *map(test_suites.check_family, test_suites.FAMILIES),
        test_suites.check_programs(),
        test_suites.check_operator_slice(),
        *map(test_expansions.check_group, test_expansions.GROUPS),
        test_random.check_distributions(),
        test_onnx_capture.check_live_operators(),
        assert_all_pass({"exposed": sample("conv_bn")}, [9], flags=["--expose", "conv2d"]),
    ):
        for opset, rules in part.items():
            found[opset] |= rules
    return found


@pytest.fixture(scope="module")
def opset_packs():
    return {pack["name"] for pack in json.loads(run("packs", "--json").stdout) if pack["kind"] == "opset"}


def can_be_compared(op):
    """A call without results is dropped before any rule runs. What only TorchScript has is tested with its reader."""
    name = op["name"]
    if name.startswith("onnx_symbolic::"):  # They write the node that the program names, and PyTorch computes nothing.
        return False
    if name.startswith("prim::") or ONLY_TORCHSCRIPT.fullmatch(name) or op["schema"].endswith("-> ()"):
        return False
    return name in DISPATCHED or not name.startswith("aten::")


def rules_of(op, packs):
    """As the log names them."""
    forms = Counter()
    for rule in op["rules"]:
        name = f"rule {rule['op']} of {rule['pack']}, since {rule['since']}"
        forms[name] += 1
        if rule["pack"] in packs:
            yield name + (f", form {forms[name]}" if forms[name] > 1 else "")


def test_every_rule_is_used(used, opset_packs):
    ops = [op for opset in EVERY_OPSET for op in operators(opset) if can_be_compared(op)]
    rules = {rule for op in ops for rule in rules_of(op, opset_packs)}
    assert len(rules) > 1000
    unused = sorted(rules.difference(ON_SEQUENCES, *used.values()))
    assert not unused, "no test uses:\n" + "\n".join(unused)


def test_every_expansion_is_used(used, out):
    known = re.search("the packs can expand (.*)", run("export", EXAMPLE, "-o", out, "-v").stderr)[1].split(", ")
    expanded = {rule.split()[1] for rules in used.values() for rule in rules if rule.startswith("expansion ")}
    assert set(known) == expanded


def test_every_operator_works_at_the_first_opset_that_lists_it(used, opset_packs):
    """This is what makes the opsets of `opweave ops` and docs/reference/operators.md true."""
    first = {op["name"]: (opset, op) for opset in reversed(EVERY_OPSET) for op in operators(opset)}
    unproven = [
        f"{name} at opset {opset}"
        for name, (opset, op) in sorted(first.items())
        if op["pack"] in opset_packs and not name.startswith("weave::") and can_be_compared(op)
        if used[opset].isdisjoint(rules_of(op, opset_packs))
    ]
    assert not unproven, "no test exports:\n" + "\n".join(unproven)
