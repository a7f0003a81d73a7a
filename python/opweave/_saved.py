"""Loads a saved program into PyTorch without running code that the file holds.

`torch.export.load` unpickles, evaluates expressions and compiles guards. So it gets a copy of the archive that has only
the graph and the weights, in which every name, expression and operator is of a known, harmless form.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import io
import json
import logging
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._eager import Eager, Module, Program, script_parameters

_WORD = re.compile(r"[\w.+-]*")
_SYMBOLIC_NAME = re.compile(r"[A-Z]\w*|[a-z]+\d+|floor|ceiling|oo|int_oo|true|false")
_SYMBOLIC_SYNTAX = (ast.Expression, ast.Call, ast.keyword, ast.Load, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
_OPERATOR = re.compile(
    r"torch\.ops\.(aten|prims?|quantized|quantized_decomposed|torchvision)\.(?!from_file|save|Call|PythonOp)\w+(\.\w+)?"
    r"|torch\.ops\.torchao\.((de)?quantize_affine(_float8_non_decomposed)?|choose_(qparams_affine|scale_float8))\.default"
    r"|torch\.ops\.export\.access_subclass_inner_tensor\.default"
    r"|torch\.ops\.higher_order\.(cond|while_loop|map_impl|scan|associative_scan|wrap_with_(set_grad_enabled|autocast))"
    r"|_operator\.(getitem|add|sub|mul|(true|floor)div|mod|pow|neg|pos|abs|eq|ne|[lg][te]|and_|or_|not_|[lr]shift)"
    r"|math\.[a-z0-9]+|torch\._?sym_[a-z]+"
)
_OLD_PROGRAM = "serialized_exported_program.json"
"""Before PyTorch 2.8."""
_LIBRARIES = {b"torchao.": "torchao.quantization", b"quantized_decomposed.": "torch.ao.quantization.fx._decomposed"}
"""Importing one registers its operators, and the classes of weights that PyTorch may then unpickle."""


def _import_libraries(content: bytes) -> None:
    for mention, module in _LIBRARIES.items():
        if mention in content:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)


def _require(harmless: object, what: str) -> None:
    if not harmless:
        raise ValueError(
            f"PyTorch might run code from the file ({what[:80]!r}); if you trust it, use --trust-remote-code"
        )


def _check_expression(text: str) -> None:
    for node in ast.walk(ast.parse(text, mode="eval")):
        if isinstance(node, ast.Name):
            _require(_SYMBOLIC_NAME.fullmatch(node.id), text)
        else:
            _require(
                _WORD.fullmatch(str(node.value))
                if isinstance(node, ast.Constant)
                else isinstance(node, _SYMBOLIC_SYNTAX),
                text,
            )


def _check(value: Any, key: str = "") -> None:
    """`key` is the one under which `value` stands. Strings as arguments are never code."""
    if isinstance(value, dict):
        for name, item in value.items():
            _check(name, "expr_str" if key == "range_constraints" else "")
            _check(item, name)
    elif isinstance(value, list):
        for item in value:
            _check(item, key)
    elif isinstance(value, str) and key == "expr_str":
        _check_expression(value)
    elif isinstance(value, str) and key not in ("as_string", "as_strings"):
        _require((_OPERATOR if key in ("target", "as_operator") else _WORD).fullmatch(value), value)


def _graph_only(text: bytes, *, trusted: bool) -> str:
    """Without the guards, the stack traces and the classes of the arguments."""

    def stripped(members: dict[str, Any]) -> dict[str, Any]:
        if "target" in members and "inputs" in members:
            members["metadata"] = {}
        return members

    _import_libraries(text)
    program = json.loads(text, object_hook=stripped)
    program.pop("guards_code", None)
    program["graph_module"] |= {"module_call_graph": [], "metadata": {}, "treespec_namedtuple_fields": {}}
    if not trusted:
        _check(program)
    return json.dumps(program)


def _tensors_only(pickled: bytes, name: str) -> bytes:
    if not pickled:
        return pickled
    _import_libraries(pickled)
    loaded = None
    with contextlib.suppress(Exception):
        loaded = torch.load(io.BytesIO(pickled), map_location="cpu", weights_only=True)
    _require(loaded is not None, name)
    torch.save(loaded, file := io.BytesIO())
    return file.getvalue()


def _copy_program(source: zipfile.ZipFile, root: str, name: str, copy: zipfile.ZipFile, *, trusted: bool) -> None:
    """Writes the program `name` under the names that `torch.export.load` looks for."""
    members = {member.removeprefix(root) for member in source.namelist() if member.startswith(root)}
    folder = "" if _OLD_PROGRAM in members else "archive/"

    def put(member: str, target: str, *, pickled: bool) -> None:
        if pickled and not trusted:
            copy.writestr(folder + target, _tensors_only(source.read(root + member), member))
            return
        with source.open(root + member) as reader, copy.open(folder + target, "w", force_zip64=True) as writer:
            shutil.copyfileobj(reader, writer)

    for member in members & {"version", ".data/version", "archive_format", "archive_version", "byteorder"}:
        put(member, member, pickled=False)
    if not folder:
        copy.writestr(_OLD_PROGRAM, _graph_only(source.read(root + _OLD_PROGRAM), trusted=trusted))
        copy.writestr("serialized_example_inputs.pt", b"")
        for member in ("serialized_state_dict.pt", "serialized_constants.pt"):
            put(member, member, pickled=True)
        return
    name = name or next(Path(member).stem for member in members if re.fullmatch(r"models/[^./][^/]*\.json", member))
    copy.writestr(f"{folder}models/model.json", _graph_only(source.read(f"{root}models/{name}.json"), trusted=trusted))
    copy.writestr(f"{folder}data/sample_inputs/model.pt", b"")
    for kind in ("weights", "constants"):
        if f"data/{kind}/{name}.pt" in members:
            put(f"data/{kind}/{name}.pt", f"data/{kind}/model.pt", pickled=True)
            continue
        config = json.loads(source.read(f"{root}data/{kind}/{name}_{kind}_config.json"))["config"]
        copy.writestr(f"{folder}data/{kind}/model_{kind}_config.json", json.dumps({"config": config}))
        pickles = {entry["path_name"] for entry in config.values() if entry["use_pickle"]}
        for file in {entry["path_name"] for entry in config.values()}:
            _require(trusted or re.fullmatch(r"(weight|tensor)_\d+", file), file)
            put(f"data/{kind}/{file}", f"data/{kind}/{file}", pickled=file in pickles)
        if not trusted:
            _check(list(config.values()))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch's remarks would be about the copy."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)


def _placeholder(kind: Any) -> Any:
    """An argument of that TorchScript type, with 0 for each tensor or number."""
    if kind.kind() in ("ListType", "DictType"):
        raise ValueError("the file does not tell PyTorch what its list or dict of inputs holds")
    if kind.kind() == "OptionalType":
        return _placeholder(kind.getElementType())
    return tuple(map(_placeholder, kind.elements())) if kind.kind() == "TupleType" else 0


def _load_script(path: Path, names: list[str], *, trusted: bool) -> Eager:
    """The command has read the file by now, and would have refused one whose loading runs code."""
    with path.open("rb") as file:
        module = torch.jit._serialization.load(file, map_location="cpu")  # torch.jit.load is gone from PyTorch 2.16
    graph = module.inlined_graph
    for node in () if trusted else _nodes(graph):
        _require(_OPERATOR.fullmatch("torch.ops." + node.kind().replace("::", ".")), node.kind())
    arguments, taken = [], []
    for parameter, is_taken in script_parameters(module, names):
        arguments.append(_placeholder(parameter.type) if is_taken else parameter.default_value)
        taken += [is_taken] * len(pytree.tree_leaves(arguments[-1]))
    return Module(module, (arguments, {}), taken, scripted=True, has_values=False)


def load(path: Path, program: str, names: list[str], *, trusted: bool) -> Eager:
    """`program` chooses among those of a package, and `names` are the inputs of the ONNX model."""
    with zipfile.ZipFile(path) as source, _quietly(), tempfile.TemporaryDirectory(prefix="opweave-") as scratch:
        marks = [
            member for member in source.namelist() if member.rpartition("/")[2] in ("archive_format", _OLD_PROGRAM)
        ]
        if not marks:
            return _load_script(path, names, trusted=trusted)
        with zipfile.ZipFile(Path(scratch) / "model.pt2", "w") as copy:
            _copy_program(source, marks[0][: marks[0].rfind("/") + 1], program, copy, trusted=trusted)
        return Program(torch.export.load(Path(scratch) / "model.pt2"))
