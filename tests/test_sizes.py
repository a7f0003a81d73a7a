"""Dynamic sizes: their names, and what a program assumes about them."""

import pytest
import torch
from torch.export import Dim

from helpers import check, run, save
from yardstick.case import Case, Fn
from yardstick.suites.programs import case


@pytest.fixture(scope="module")
def even_only(tmp_path_factory):
    program = case(lambda x: x * 2 if x.shape[0] % 2 == 0 else x, torch.randn(4), torch.randn(6))
    return save(program, tmp_path_factory.mktemp("sizes") / "even")


def test_fixed_sizes_settle_a_condition(even_only, out):
    assert "valid only where" in run("export", even_only, "-o", out).stderr
    assert "valid only where" not in run("export", even_only, "-o", out, "--shape", "0=8").stderr
    assert "which these sizes break" in run("export", even_only, "-o", out, "--shape", "0=7", status=1).stderr


def test_sizes_that_pytorch_proved_equal_share_a_name(tmp_path, out):
    n = Dim("n", max=50)
    runs = [(torch.randn(k, 3), torch.randn(k), torch.randn(2 * k + 1)) for k in (3, 5)]
    program = Case(
        Fn(lambda x, y, z: (torch.cat([x, y[:, None]], 1).sum(1), z + 1, torch.cat([y, y]))),
        runs,
        (({0: n}, {0: n}, {0: 2 * n + 1}),),
    )
    graph = check(save(program, tmp_path / "equal"), out).graph
    names = [[value.type.tensor_type.shape.dim[0].dim_param for value in side] for side in (graph.input, graph.output)]
    assert names[0] == ["args_0_dim0", "args_0_dim0", "2*args_0_dim0 + 1"]
    assert names[1] == ["args_0_dim0", "2*args_0_dim0 + 1", "2*args_0_dim0"]


def test_state_can_be_fed_back(tmp_path, out):
    import onnxruntime

    from yardstick.suites.programs import Holder

    model = Holder(lambda m, x: m.total.add_(x) * 1, total=torch.ones(2))
    assert "fed back" in run("export", save(case(model, torch.ones(2)), tmp_path / "state"), "-o", out).stderr
    session = onnxruntime.InferenceSession(out)
    x = torch.tensor([1.0, 2.0]).numpy()
    _, total = session.run(["output", "new_total"], {"args_0": x})
    assert session.run(["output"], {"args_0": x, "total": total})[0].tolist() == [3, 5]


@pytest.mark.parametrize("opset", [9, 18])
def test_a_batch_may_be_empty(opset, tmp_path, out):
    def program(x):
        y = x.view(-1, 1, 2, 3)
        return x.mean(0), x.t().reshape(3, 2, x.shape[0]), y.amax(2), x.any(), torch.einsum("abcd,aecd->acbe", y, y)

    check(save(case(program, torch.randn(4, 6), torch.randn(0, 6)), tmp_path / "empty"), out, opset=opset)


@pytest.mark.parametrize("opset", [9, 13])
def test_two_sizes_may_be_zero_without_allowzero(opset, tmp_path, out):
    def heads(x):
        length, batch, _ = x.shape
        split = x.view(length, batch * 2, 3).transpose(0, 1).reshape(batch, 2, length, 3)
        return split, split.reshape(batch * 2, length, 3)

    runs = [torch.randn(length, batch, 6) for length, batch in ((4, 5), (0, 3), (3, 0), (0, 0), (1, 1))]
    graph = check(save(case(heads, *runs), tmp_path / "heads"), out, opset=opset).graph
    assert "Expand" not in [node.op_type for node in graph.node]


def test_a_mask_that_broadcasts_may_select_more_than_the_input_has(tmp_path, out):
    check(save(case(torch.masked_select, (torch.randn(3), torch.ones(4, 3).bool())), tmp_path / "selection"), out)
