#!/usr/bin/env python3
"""Rewrites the generated part of profiles/windows-ml.yaml: the kernels that an older onnxruntime lacks.

Its argument is a Python that has the onnxruntime of that Windows, such as Python 3.8 with onnxruntime 1.5.2.
"""

import itertools
import pickle
import subprocess
import sys
from collections import defaultdict

import onnx
from onnxruntime_profile import PROFILE as DEFAULT_PROFILE
from onnxruntime_profile import SKIPPED, denials, probe, spans, variables_of

PROFILE = DEFAULT_PROFILE.with_name("windows-ml.yaml")
MARK = "  # The rest is written by scripts/windows_ml_profile.py.\n"
OPSETS = range(9, 13)
# A probe that fails for another reason, such as a missing attribute, says nothing about the kernel. Some crash.
LOAD_EACH = """
import os, pickle, sys, onnxruntime
onnxruntime.set_default_logger_severity(4)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
def lacks_kernel(model):
    if os.fork():
        return os.wait()[1] == 1 << 8
    try:
        onnxruntime.InferenceSession(model, options)
    except Exception as error:
        os._exit("NOT_IMPLEMENTED" in str(error))
    os._exit(0)
pickle.dump([lacks_kernel(model) for model in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def lines_for(op: str, python: str) -> list[str]:
    schemas = {opset: onnx.defs.get_schema(op, opset) for opset in OPSETS if onnx.defs.has(op, opset)}
    schemas = {opset: schema for opset, schema in schemas.items() if not schema.deprecated}
    models = {}
    for opset, schema in schemas.items():
        for combination in itertools.product(*variables_of(schema).values()):
            model = probe(schema, opset, combination)
            model.ir_version = 7
            models[opset, combination] = model.SerializeToString()
    done = subprocess.run(
        [python, "-c", LOAD_EACH], input=pickle.dumps(list(models.values())), stdout=subprocess.PIPE, check=True
    )
    present = [key for key, lacking in zip(models, pickle.loads(done.stdout), strict=True) if not lacking]
    opsets = defaultdict(list)
    for opset, schema in schemas.items():
        for conditions in denials(
            list(variables_of(schema).items()), {dtypes for at, dtypes in present if at == opset}
        ):
            opsets[conditions].append(opset)
    return [
        f"  - {op}{'' if where == list(schemas) else ' opset=' + spans(where)}{conditions}\n"
        for conditions, where in opsets.items()
    ]


if __name__ == "__main__":
    every = onnx.defs.get_all_schemas_with_history()
    names = {schema.name for schema in every if not schema.domain and schema.since_version <= OPSETS[-1]} - SKIPPED
    names -= {"If", "Loop", "Scan", "StringNormalizer"}  # a probe has no subgraphs and no strings
    lines = [line for op in sorted(names) for line in lines_for(op, sys.argv[1])]
    PROFILE.write_text(PROFILE.read_text().partition(MARK)[0] + MARK + "".join(lines))
