"""Rules for an operator of the user's own: from the config file, and from packs that are merely found."""

import onnx
import pytest
import torch

from helpers import check, op_types, pack, run, save
from yardstick.suites.programs import case


@torch.library.custom_op("config_rules::leaky", mutates_args=())
def leaky(x: torch.Tensor, slope: float = 0.25) -> torch.Tensor:
    return torch.where(x > 0, x, x * slope)


@leaky.register_fake
def _(x, slope=0.25):
    return torch.empty_like(x)


NODE = """
rules:
  - op: config_rules::leaky
    schema: (Tensor x, float slope=0.25) -> Tensor
    node: LeakyRelu
    inputs: [x]
    attributes: {alpha: $slope}
"""
FUNCTION = """
rules:
  - op: torch.ops.config_rules.leaky.default
    inline: %s
    function: |
      <domain: "my.domain", opset_import: ["" : 13]>
      Leaky <slope: float = 0.25> (x) => (y) {
        zero = Constant <value = float {0}> ()
        factor = Constant <value_float: float = @slope> ()
        positive = Greater (x, zero)
        scaled = Mul (x, factor)
        y = Where (positive, x, scaled)
      }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    runs = torch.randn(2, 3), torch.randn(4, 3)
    return save(case(lambda x: leaky(x) + leaky(x - 1, 0.5), *runs), tmp_path_factory.mktemp("rules") / "leaky")


@pytest.fixture(scope="module")
def gelus(tmp_path_factory):
    gelu = torch.nn.functional.gelu
    both = case(lambda x: (gelu(x), gelu(x, approximate="tanh")), torch.randn(2, 3))
    return save(both, tmp_path_factory.mktemp("rules") / "gelus")


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_text(text)
        return "--config", tmp_path / "config.yaml"

    return write


@pytest.mark.parametrize("opset", [9, 18])
def test_an_operator_becomes_one_node(program, out, config, opset):
    assert op_types(check(program, out, *config(NODE), opset=opset)).count("LeakyRelu") == 2


def test_a_function_is_inlined(program, out, config):
    model = check(program, out, *config(FUNCTION % "true"))
    assert op_types(model).count("Where") == 2
    assert not model.functions


@pytest.mark.parametrize("opset", [13, 21])
def test_a_function_is_kept(program, out, config, opset):
    model = check(program, out, *config(FUNCTION % "false"), opset=opset)
    assert op_types(model).count("Leaky") == 2
    assert "Where" not in op_types(model)
    assert [function.name for function in model.functions] == ["Leaky"]


def test_a_function_is_not_used_below_its_opset(program, out, config):
    refusal = run("export", program, "-o", out, "--opset", 11, *config(FUNCTION % "true"), status=1)
    assert "--opset 13" in refusal.stderr


def test_a_kept_function_hides_nothing_that_is_denied(program, out, config):
    refusal = run("export", program, "-o", out, "--deny", "Where", *config(FUNCTION % "false"), status=1)
    assert "Where" in refusal.stderr


def test_a_node_of_another_domain_is_imported_and_typed(program, out, config):
    run("export", program, "-o", out, *config(NODE.replace("LeakyRelu", "my.domain::Leaky\n    version: 3")))
    model = onnx.load(out)
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": 18, "my.domain": 3}
    assert sorted(node.attribute[0].f for node in model.graph.node if node.op_type == "Leaky") == [0.25, 0.5]
    assert model.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 3


def test_an_argument_that_the_rule_ignores_is_refused(program, out, config):
    rules = "rules: [{op: 'config_rules::leaky', node: Relu, inputs: [x]}]"
    assert "has no argument 'slope'" in run("export", program, "-o", out, *config(rules), status=1).stderr


@pytest.mark.parametrize(("condition", "node"), [("", "Gelu"), (", when: {approximate: tanh}", "FastGelu")])
def test_other_arguments_fall_to_the_built_in_rule(gelus, out, config, condition, node):
    rules = f"rules: [{{op: 'aten::gelu', node: 'com.microsoft::{node}', inputs: [self]{condition}}}]"
    assert op_types(check(gelus, out, *config(rules))).count(node) == 1


def test_a_rule_can_be_switched_off(gelus, out, config):
    refusal = run("export", gelus, "-o", out, *config("disable: ['aten::gelu']"), status=1)
    assert "the config disables it" in refusal.stderr


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        (NODE.replace("inputs", "input"), "did you mean 'inputs'"),
        (NODE.replace("$slope", "$slop"), "did you mean 'slope'"),
        (NODE.replace("-> Tensor", ""), "expected '->'"),
        ("rules: [{op: 'a::b'}]", "either 'node' or 'function'"),
        (FUNCTION.replace("(x, zero)", "(x, nought)") % "true", "'nought' is used before it is defined"),
    ],
)
def test_a_mistake_in_a_rule_is_one_in_the_config(program, out, config, rules, complaint):
    assert complaint in run("export", program, "-o", out, *config(rules), status=2).stderr


def test_a_pack_that_only_fills_a_gap_is_on_once_found(program, out):
    assert "LeakyRelu" in op_types(check(program, out, "--plugin-dir", pack("tie_left")))


def test_a_tie_names_both_packs_until_one_is_chosen(program, out):
    both = "--plugin-dir", pack("tie_left"), "--plugin-dir", pack("tie_right")
    assert "'tie_left' and 'tie_right'" in run("export", program, "-o", out, *both, status=1).stderr
    assert "Where" in op_types(check(program, out, *both, "--pack", "tie_right"))
