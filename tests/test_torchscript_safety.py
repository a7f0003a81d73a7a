"""What a TorchScript file holds is carried over or refused, and reading it runs none of its code."""

import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import Tensor, nn

from helpers import run
from yardstick.case import Fn

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = ["--shape", "x=rows,3", "--dtype", "x=f32"]
X = torch.arange(6.0).reshape(2, 3) - 2


@pytest.fixture
def export(tmp_path, out):
    def export(module, *flags, status=0):
        module.save(str(tmp_path / "model.pt"))
        return run("export", tmp_path / "model.pt", "-o", out, *flags, status=status).stderr

    return export


def answer(path, *inputs):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {port.name: np.asarray(x) for port, x in zip(session.get_inputs(), inputs, strict=False)})


class Noisy(nn.Module):
    def forward(self, x):
        return x + 1

    @torch.jit.export
    def __getstate__(self) -> tuple[str, bool]:
        return "written", self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[str, bool]) -> None:
        print("code from the file")
        torch.save(torch.ones(1), state[0])
        self.training = state[1]


def test_code_that_loading_would_run_needs_trust(tmp_path, out):
    torch.jit.script(Noisy().eval()).save(str(tmp_path / "m.pt2"))
    for command in (["inspect", "--json"], ["export", "-o", out]):
        done = run(*command, "m.pt2", *ROWS, status=1, cwd=tmp_path)
        assert "--trust-remote-code" in done.stdout + done.stderr
        assert "code from the file" not in done.stdout and not (tmp_path / "written").exists()
    run("export", "m.pt2", "-o", out, *ROWS, "--trust-remote-code", cwd=tmp_path)
    assert answer(out, X)[0].tolist() == (X + 1).tolist()


def test_a_damaged_or_short_weight_is_refused(tmp_path, out):
    layer, path = nn.Linear(64, 64), tmp_path / "model.pt"
    torch.jit.trace(layer, torch.ones(1, 64)).save(str(path))
    with zipfile.ZipFile(tmp_path / "short.pt", "w") as short, zipfile.ZipFile(path) as whole:
        for member in whole.infolist():
            short.writestr(member.filename, whole.read(member)[: 4096 if member.file_size == 4 * 64 * 64 else None])
    assert "4096 of its 16384 bytes" in run("export", tmp_path / "short.pt", "-o", out, status=1).stderr
    path.write_bytes(path.read_bytes().replace(layer.weight.detach().numpy().tobytes()[:4096], bytes(4096)))
    assert "checksum" in run("export", path, "-o", out, status=1).stderr
    assert not out.exists()


def doubled(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] * 2,)


def shifted(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + inputs[0].sum()


def test_hooks_are_part_of_the_model(export, out):
    model = nn.Linear(3, 2).eval()
    model.register_forward_pre_hook(doubled)
    model.register_forward_hook(shifted)
    export(torch.jit.script(model), "--shape", "0=rows,3", "--dtype", "0=f32")
    np.testing.assert_allclose(answer(out, X)[0], model(X).detach(), rtol=1e-6)


class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = [torch.zeros(3)]

    def forward(self, x):
        self.seen.append(x.sum(0))
        return torch.stack(self.seen).sum(0)


def test_a_list_that_outlives_the_call_is_refused(export):
    assert "seen" in export(torch.jit.script(Remembers().eval()), *ROWS, status=1)


class Twins(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = self.b = torch.zeros(3)

    def forward(self, x):
        self.a = self.a + x.sum(0)
        self.b = self.b - 1
        return self.a * 10 + self.b


def test_states_that_start_as_one_tensor_go_their_own_ways(export, out):
    export(torch.jit.script(Twins().eval()), *ROWS)
    assert answer(out, X)[0].tolist() == Twins()(X).tolist()


def test_training_mode_is_kept_with_a_warning(export, out):
    said = export(torch.jit.script(nn.Dropout().train()), "--shape", "0=n", "--dtype", "0=f32")
    assert "training" in said
    assert set(answer(out, torch.ones(200))[0].tolist()) == {0, 2}


def limited(x):
    if x.size(0) > 3:
        raise ValueError("too many rows")
    return x * 2


def test_a_raise_becomes_a_check(export, out):
    assert "rows <= 3" in export(torch.jit.script(limited), *ROWS)
    assert answer(out, X)[0].tolist() == (X * 2).tolist()
    with pytest.raises(Exception, match="valid only where rows <= 3"):
        answer(out, torch.ones(4, 3))


@pytest.mark.parametrize(
    "function", [lambda x: x.sum(0) / len(x), lambda x: x[len(x) - 1], lambda x: x.reshape(len(x), -1).sum(1)]
)
def test_a_traced_number_is_not_taken_to_other_sizes(function, export, out):
    export(torch.jit.trace(Fn(function), X), "--shape", "0=b,3")
    assert answer(out, X)[0].tolist() == function(X).tolist()
    with pytest.raises(Exception, match="valid only where b == 2"):
        answer(out, torch.ones(6, 3))


def test_a_traced_size_follows_the_input(export, out):
    export(torch.jit.trace(Fn(lambda x: x.sum(0) / x.size(0)), X), "--shape", "0=b,3")
    assert answer(out, torch.ones(6, 3))[0].tolist() == [1, 1, 1]


def rank_by_data(x):
    return x.sum(0) if bool(x.sum() > 0) else x


def rank_by_size(x):
    return x[0] if x.size(0) > 1 else x


def nothing(x) -> list[Tensor]:
    return []


@pytest.mark.parametrize(("function", "cause"), [(rank_by_data, "rank"), (rank_by_size, "rank"), (nothing, "output")])
def test_results_that_onnx_cannot_declare_are_refused(function, cause, export):
    assert cause in export(torch.jit.script(function), *ROWS, status=1)


def flagged(flag: bool, x):
    return x + 1 if flag else x - 1


def masked(x, u):
    return x[u]


def test_a_bool_input_and_a_uint8_mask(export, out):
    export(torch.jit.script(flagged), *ROWS)
    assert [answer(out, flag, X)[0][0, 0] for flag in (True, False)] == [-1, -3]
    export(torch.jit.script(masked), *ROWS, "--shape", "u=rows", "--dtype", "u=u8")
    assert answer(out, X, np.array([0, 1], np.uint8))[0].tolist() == X[1:].tolist()


def nested(x):
    for _a in range(10):
        for _b in range(64):
            for _c in range(64):
                for _d in range(64):
                    x = x + 1
    return x


def test_nested_loops_are_not_written_out(export, out):
    export(torch.jit.script(nested), *ROWS)
    assert out.stat().st_size < 2**20


def test_thousands_of_conditional_writes(export, out):
    lines = [f"    if bool(x[0, 0] > {i}):\n        y[0, {i % 3}] += 1" for i in range(4000)]
    unit = torch.jit.CompilationUnit("\n".join(["def forward(x):\n    y = x.clone()", *lines, "    return y\n"]))
    export(unit.forward, *ROWS)
    assert [node.op_type for node in onnx.load(out).graph.node].count("If") == 4000
