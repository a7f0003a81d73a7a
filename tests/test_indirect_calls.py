"""Operators that a program calls through a wrapper, and results whose later use decides if they can be exported."""

import pytest
import torch
from torch import Tensor, linalg, nn, randn
from torch.ao.quantization import FusedMovingAvgObsFakeQuantize

from comparing import Exported
from helpers import check, pack, run, save
from yardstick.suites.programs import Holder, case


@torch.library.custom_op("writing::bump", mutates_args=["x"])
def bump(x: Tensor, step: float) -> Tensor:
    return x.add_(step) * 2


@torch.library.custom_op("writing::scale_all", mutates_args=["items"])
def scale_all(factor: Tensor, items: list[Tensor]) -> None:
    for item in items:
        item.mul_(factor)


bump.register_fake(lambda x, step: torch.empty_like(x))


def writes(x):
    whole, rows, column = x + 1, x + 2, x + 3
    results = bump(whole, 0.5), bump(rows[1:3], 2.0), bump(column[:, 1], 3.0)
    scale_all(x[0, 0], [whole[0], whole[2], rows])
    return *results, whole, rows, column, x * 1


@pytest.mark.parametrize("wrapper", [None, "auto_functionalized", "auto_functionalized_v2"])
def test_custom_operators_that_write(tmp_path, out, wrapper):
    """run_decompositions() wraps them."""
    with torch._export.config.patch(enable_auto_functionalized_v2_for_export=wrapper != "auto_functionalized"):
        program = save(case(writes, randn(4, 3), randn(7, 3), decompose=bool(wrapper)), tmp_path / "program")
    assert not wrapper or f'higher_order.{wrapper}"'.encode() in program.read_bytes()
    check(program, out, "--plugin-dir", pack("writing_operators"), "--pack", "writing_operators")
    assert "writing::bump" in run("export", program, "-o", out, status=1).stderr


def test_a_nested_compile_region(tmp_path):
    def program(x):
        for _ in range(2):
            [x] = torch.ops.higher_order.invoke_subgraph(region, "region", x)
        return x

    region = torch.fx.symbolic_trace(lambda x: (x.sin() + 1,))
    exported = Exported(tmp_path, program, randn(3))
    assert "invoke_subgraph" in str(torch.export.load(tmp_path / "program.pt2").graph)
    exported.check(randn(3))


def sparse(x):
    return torch.sparse_coo_tensor(torch.tensor([[0, 1], [1, 0]]), x[0, :2], (3, 3))


def observing():
    observer = FusedMovingAvgObsFakeQuantize()
    observer(randn(3, 3))
    return Holder(lambda self, x: self.observer(x), observer=observer)


class TakesOver(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Buffer(torch.zeros(3, 3))

    def forward(self, x):
        before = self.last + 1
        self.last.set_(x * 2)
        return before


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: lambda x: linalg.svd(torch.cat([x, x]))[0].abs(), "full_matrices=False"),
        (lambda: lambda x: torch.vmap(lambda a: linalg.eigh(a)[1])(x[None]), "signs of the vectors"),
        (lambda: lambda x: x.unique_consecutive(dim=-1).sum(-1), "from the front"),
        (lambda: lambda x: (sparse(x) * x.log()).to_dense(), "call to_dense"),
        (lambda: lambda x: torch.vmap(lambda row: row + randn(3), randomness="different")(x), "random draws"),
        (observing, "disable_observer"),
        (lambda: Holder(lambda self, x: self.inner(x), inner=TakesOver()), "use copy_"),
    ],
)
def test_what_could_differ_from_pytorch_is_refused(tmp_path, out, make, reason):
    made = case(make(), randn(3, 3))
    torch.export.save(torch.export.export(made.module, made.runs[0]), tmp_path / "program.pt2")
    assert reason in run("export", tmp_path / "program.pt2", "-o", out, status=1).stderr


DEPEND_ON_SIGNS = {
    "scaled": lambda u, vh: u * 2,
    "shifted before an even function": lambda u, vh: (u + 1).abs(),
    "rectified before an even function": lambda u, vh: u.relu().square(),
    "summed before an even function": lambda u, vh: u.sum(-1).abs(),
    "two different vectors": lambda u, vh: u[..., 0] * u[..., 1],
    "one vector with all": lambda u, vh: u * u[..., :1],
    "two matrices of the batch": lambda u, vh: u[0] * u[1],
    "the wrong order": lambda u, vh: vh @ u,
    "the wrong axis": lambda u, vh: u @ vh.mT,
    "a full matrix between": lambda u, vh: u @ torch.ones(3, 3).triu() @ vh,
    "a matrix written off its diagonal": lambda u, vh: u @ off_diagonal() @ vh,
    "vectors in another order": lambda u, vh: torch.cat([u[..., 1:], u[..., :1]], -1) @ vh,
    "an odd power": lambda u, vh: u * u * u,
    "one determinant": lambda u, vh: linalg.det(u),
    "their spread": lambda u, vh: u.var(-1),
}


def off_diagonal():
    matrix = torch.eye(3)
    matrix[0, 1] = 2
    return matrix


@pytest.mark.parametrize("use", DEPEND_ON_SIGNS)
def test_a_result_that_depends_on_the_signs_of_vectors_is_refused(tmp_path, out, use):
    program = save(case(lambda x: DEPEND_ON_SIGNS[use](*linalg.svd(x)[::2]), randn(2, 3, 3)), tmp_path / "program")
    assert "signs of the vectors" in run("export", program, "-o", out, status=1).stderr


def test_vectors_that_only_complete_a_basis_fail_a_check(tmp_path):
    exported = Exported(tmp_path, lambda rows: linalg.svd(rows)[2][-1].abs(), randn(9, 4), dynamic=[[0]])
    with pytest.raises(Exception, match="valid only where .* >= 3"):
        exported.check(randn(2, 4))


def test_the_bits_of_a_nan_are_not_made_up(tmp_path):
    exported = Exported(tmp_path, lambda x: x.view(torch.int32), randn(2))
    with pytest.raises(Exception, match="NaN"):
        exported.check(torch.tensor([1, -torch.nan]))
