"""Makes a decoder's calibration data from text alone, as a tokenizer gives it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._report import failure
from .programs import Program

Arrays = dict[str, Any]


def _batches(data: Path) -> Iterator[tuple[Path, Arrays]]:
    import numpy as np

    files = sorted(data.glob("[!.]*.[nN][pP][zZ]")) if data.is_dir() else [data]
    if not files:
        raise failure(f"cannot calibrate with {data}: the folder holds no .npz file")
    for file in files:
        runs: dict[str, Arrays] = {}
        try:
            with np.load(file) as arrays:
                for key, array in arrays.items():
                    run, _, name = key.partition("_")
                    is_numbered = run.startswith("run") and run[3:].isdigit()
                    runs.setdefault(run if is_numbered else "", {})[name if is_numbered else key] = array
        except Exception as error:  # numpy and zipfile raise all kinds
            raise failure(f"cannot calibrate with {file}: {error}") from error
        yield from ((file, arrays) for arrays in runs.values())


def _encoded(encoder: Any, names: list[str], given: Arrays) -> Any:
    ports = zip(names, encoder.get_inputs(), strict=True)
    types = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(int32)": "int32"}
    return encoder.run(None, {port.name: given[name].astype(types.get(port.type, "int64")) for name, port in ports})[0]


def _prompt(program: Program, ids: Any, mask: Any) -> Arrays:
    import numpy as np

    mask = np.ones_like(ids) if mask is None else mask
    states = {name: np.zeros([len(ids), *shape], np.float32) for name, shape in program.first_states.items()}
    return {"input_ids": ids, "attention_mask": mask, "position_ids": (mask.cumsum(-1) - 1).clip(0)} | states


def for_decoder(
    program: Program, options: Mapping[str, Any], encoder: tuple[Program, Path] | None, folder: Path
) -> Path | None:
    """Writes each text as a prompt, with its positions and an empty cache, into a new folder.

    After an encoder, whose file is written by now, the text is `decoder_input_ids`. Only static-int8 insists on that.
    """
    import numpy as np

    if encoder:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        session = onnxruntime.InferenceSession(encoder[1], providers=["CPUExecutionProvider"])
    folder.mkdir()
    text = "decoder_input_ids" if encoder else "input_ids"
    for number, (file, given) in enumerate(_batches(Path(os.fsdecode(options["calibration"])))):
        ids = given.get(text, None if encoder else given.get("in0", given.get("arr_0")))
        if ids is None and encoder and "static" not in str(options.get("quantize")):
            return None
        if ids is None or ids.ndim != 2:
            raise failure(f"cannot calibrate with {file}: it needs an array '{text}' of the shape [batch, length]")
        mask = given.get("attention_mask", given.get("in1", given.get("arr_1")))
        if mask is not None and not encoder and (mask.shape != ids.shape or not np.isin(mask, (0, 1)).all()):
            raise failure(f"cannot calibrate with {file}: the second array is no attention_mask for input_ids")
        if encoder:
            for name in set(encoder[0].inputs) - set(given):
                raise failure(f"cannot calibrate with {file}: it has no array for the input '{name}'")
            states = {"encoder_hidden_states": _encoded(session, encoder[0].inputs, given)}
            inputs = _prompt(program, ids, None) | states | {"encoder_attention_mask": mask}
        else:
            inputs = _prompt(program, ids, mask) | given
        np.savez(folder / f"{number:08}.npz", **{f"in{i}": inputs[name] for i, name in enumerate(program.inputs)})
    return folder
