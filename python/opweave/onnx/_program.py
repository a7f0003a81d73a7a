"""What opweave.onnx.export returns."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from .._report import Report


class Scratch:
    """A temporary folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="opweave-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class ONNXProgram:
    """Has all that `torch.onnx.ONNXProgram` has, and the export's `report`.

    A plain `save` copies the file, and `model_proto` needs the onnx package. The rest is PyTorch's class, which needs
    onnxscript, and is loaded when it is first used.
    """

    def __init__(
        self, path: Path, exported_program: ExportedProgram | None, report: Report, owner: Scratch | None
    ) -> None:
        """`owner` keeps `path` from being removed."""
        self.exported_program, self.report = exported_program, report
        self._folder, self._owner = path.resolve().parent, owner
        self._file = path.open("rb")  # which stays this model when another is written to the path
        self._is_whole = report.bytes == os.fstat(self._file.fileno()).st_size
        weakref.finalize(self, self._file.close)

    def _read(self, *, with_weights: bool) -> Any:
        import onnx

        self._file.seek(0)
        model = onnx.load_model_from_string(self._file.read())
        if with_weights:
            onnx.load_external_data_for_model(model, str(self._folder))
        return model

    @functools.cached_property
    def _loaded(self) -> Any:
        from onnxscript import ir

        model = ir.from_proto(self._read(with_weights=False))
        ir.external_data.set_base_dir(model.graph, self._folder)
        return torch.onnx.ONNXProgram(ir.external_data.load_to_model(model), self.exported_program)

    @property
    def model_proto(self) -> Any:
        return self._loaded.model_proto if "_loaded" in vars(self) else self._read(with_weights=True)

    def save(self, destination: Any, **options: Any) -> None:
        if "_loaded" in vars(self) or options or not self._is_whole:
            self._loaded.save(destination, **options)
            return
        self._file.seek(0)
        if hasattr(destination, "write"):
            shutil.copyfileobj(self._file, destination)
            return
        with tempfile.TemporaryDirectory(dir=Path(destination).parent) as scratch:  # it may be the very file
            with Path(scratch, "model").open("wb") as copy:
                shutil.copyfileobj(self._file, copy)
            os.replace(copy.name, destination)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._loaded(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loaded, name)
