"""The packs declare PyTorch's operators as PyTorch does, and have a rule for all of Core ATen."""

import importlib
import re
from collections import defaultdict

import pytest
import torch

from helpers import check, operators, run, save
from yardstick.suites.programs import case

# Python's own functions, PyTorch's control flow and our building blocks, none of which has a schema in PyTorch.
WITHOUT_SCHEMAS = {
    "_operator",
    "builtins",
    "functorch",
    "math",
    "torch",
    "torch_nn",
    "higher_order",
    "transformers",
    "weave",
}
# These register their operators when they are imported.
LIBRARIES = ("torchvision", "torch.ao.quantization.fx._decomposed", "torch.onnx.ops")


@pytest.fixture(scope="module")
def schemas():
    """PyTorch's, by name. TorchScript has several under one name."""
    for library in LIBRARIES:
        importlib.import_module(library)
    found = defaultdict(list)
    for schema in torch._C._jit_get_all_schemas():
        found[f"{schema.name}.{schema.overload_name}".rstrip(".")].append(str(schema))
    return dict(found)


def declared():
    return {op["name"]: op["schema"] for op in operators(26)}


def test_declared_schemas_are_pytorchs(schemas):
    elsewhere = WITHOUT_SCHEMAS | {"torchao"}  # test_torchao.py compares those.
    ours = {name: schema for name, schema in declared().items() if name.split("::")[0] not in elsewhere}
    # TorchScript's own nodes, such as prim::If, have none either.
    ours = {name: schema for name, schema in ours.items() if name in schemas or not name.startswith("prim::")}
    assert len(ours) > 1000
    differing = [
        f"{text}\n  PyTorch: {schemas.get(op)}" for op, text in ours.items() if text not in schemas.get(op, [])
    ]
    assert not differing, "\n" + "\n".join(differing)


def core_operators():
    for name in torch._C._dispatch_get_all_op_names():
        space, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if space == "aten":
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if torch.Tag.core in op.tags:
                yield name, op


def functional_form(name):
    return re.sub(r"_(?=\.|$)|[._]out$", "", name)


def test_core_aten_has_rules_from_the_first_opset():
    core = dict(core_operators())
    assert len(core) > 150
    ruled = {op["name"] for op in operators(9)}
    wanted = {functional_form(name) if op._schema.is_mutable else name for name, op in core.items()}
    assert not sorted(wanted - ruled)


def test_forms_that_write_follow_from_the_functional_one(tmp_path, out):
    def program(x, y):
        angle, shrunk = torch.empty_like(x), x.clone()
        torch.ops.aten.atan2.out(x, y, out=angle)
        torch.ops.aten.resize_(shrunk, [2, 2])
        return angle, shrunk, x.clone().atan2_(y)

    assert not {"aten::atan2.out", "aten::atan2_"} & set(declared())
    check(save(case(program, (torch.randn(2, 3), torch.randn(2, 3))), tmp_path / "writes"), out, opset=9)


def test_an_unknown_aten_operator_suggests_decomposing(tmp_path, out):
    program = save(case(lambda x: torch.linalg.eigvals(x).abs(), torch.randn(3, 3)), tmp_path / "unknown")
    assert "run_decompositions()" in run("export", program, "-o", out, status=1).stderr
