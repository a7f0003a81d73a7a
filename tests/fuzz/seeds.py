"""python seeds.py FOLDER: writes the inputs that each fuzz target starts from, cut from the samples and the packs."""

import hashlib
import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from archives import unpack, zip_up

ROOT = Path(__file__).resolve().parents[2]
S0, U0 = "Symbol('s0', positive=True, integer=True)", "Symbol('u0', integer=True)"
BINARY = ["Add", "Mul", "Min", "Max", "FloorDiv", "CleanDiv", "CeilDiv", "Mod", "PythonMod", "Pow", "PowByNatural"]


def without_checksums(archive: bytes) -> bytes:
    """A checksum of 0 is not checked, so changes to a member reach its parser."""
    return re.sub(rb"(?s)(PK\x01\x02.{12}).{4}", lambda match: match[1] + bytes(4), archive)


def seeds() -> Iterator[tuple[str, bytes]]:
    for path in sorted((ROOT / "tests/samples").glob("*/*.pt2")):
        members = unpack(path)
        yield "archive", without_checksums(path.read_bytes())
        yield "archive", without_checksums(zip_up(io.BytesIO(), members, "", zipfile.ZIP_DEFLATED).getvalue())
        for name, content in members.items():
            if name.endswith(("model.json", "program.json")) and path.stem in (
                "cond",
                "masked_fill_inf",
                "slice_assign",
            ):
                yield "graph", content
            elif name.endswith(".pt"):
                nested = zipfile.ZipFile(io.BytesIO(content))
                yield from (("pickle", nested.read(inner)) for inner in nested.namelist() if inner.endswith(".pkl"))
    for function in BINARY:
        yield "size", f"{function}(Add({S0}, Mul(Integer(-3), {U0})), Integer(2))".encode()
        yield "size", f"ModularIndexing(Identity({S0}), {function}({S0}, {U0}), Integer({2**63 - 1}))".encode()
    for source in sorted((ROOT / "opset9").rglob("*.cpp")):
        yield from (
            ("schema", schema) for schema in re.findall(rb'"(\w+::[\w.]+\(.*\) -> [^"]*)"', source.read_bytes())
        )
    for dtype, shape, length in (("BF16", [2, 3], 12), ("I64", [], 8), ("F32", [0, 5], 0), ("F4", [4], 2)):
        first = {"dtype": dtype, "shape": shape, "data_offsets": [0, length]}
        second = {"dtype": "BOOL", "shape": [1], "data_offsets": [length, length + 1]}
        header = json.dumps({"__metadata__": {"format": "pt"}, "a": first, "b": second}).encode()
        yield "safetensors", len(header).to_bytes(8, "little") + header + bytes(length + 1)
    for save in (np.savez, np.savez_compressed):
        for array in (np.eye(3, dtype=np.float32), np.ones((2, 3), order="F"), np.array(True), np.array([1j])):
            save(file := io.BytesIO(), x=array, y=np.arange(4))
            yield "npz", file.getvalue()


if __name__ == "__main__":
    for target, seed in seeds():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
