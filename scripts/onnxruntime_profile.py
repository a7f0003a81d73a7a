#!/usr/bin/env python3
"""Rewrites the generated part of profiles/onnxruntime.yaml from the installed onnxruntime's CPU kernels.

A combination of dtypes is supported if the kernel table lists it, or if a model with such a node loads all the same:
onnxruntime casts float16 to float32, and inlines the function body of an operator that has no kernel.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnxruntime
from onnx import helper
from onnx.defs import OpSchema
from onnxruntime.capi import _pybind_state as runtime

PROFILE = Path(__file__).resolve().parent.parent / "profiles" / "onnxruntime.yaml"
MARK = "  # The rest is written by scripts/onnxruntime_profile.py.\n"
OPSETS = range(9, 27)
DTYPES = {
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "float16": "f16",
    "bfloat16": "bf16",
    "float": "f32",
    "double": "f64",
    **{f"float8{kind}": f"f8{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}
# No node of the graph needs a kernel for these, or their types are not tensors.
SKIPPED = {
    "Constant",
    "ImageDecoder",
    "Optional",
    "OptionalGetElement",
    "OptionalHasElement",
    "SequenceMap",
}
# What a probe needs in order to load: required attributes, the inputs' shapes, and optional inputs that matter.
ATTRIBUTES: dict[str, dict[str, object]] = {
    "AveragePool": {"kernel_shape": [1, 1]},
    "DepthToSpace": {"blocksize": 1},
    "Einsum": {"equation": "...->..."},
    "GroupNormalization": {"num_groups": 1},
    "LRN": {"size": 1},
    "LpPool": {"kernel_shape": [1, 1]},
    "MaxPool": {"kernel_shape": [1, 1]},
    "MaxRoiPool": {"pooled_shape": [1, 1]},
    "MaxUnpool": {"kernel_shape": [1, 1]},
    "Pad": {"pads": [0, 0]},
    "SpaceToDepth": {"blocksize": 1},
    "TopK": {"k": 1},
    **{op: {"hidden_size": 1} for op in ("GRU", "LSTM", "RNN")},
}
SHAPES = {
    "GroupNormalization": [[1, 2, 2], [2], [2]],
    "NegativeLogLikelihoodLoss": [[2, 2], [2]],
    "SoftmaxCrossEntropyLoss": [[2, 2], [2]],
}
GIVEN = {"Clip": ["min", "max"], "Resize": ["roi", "scales"]}

Combination = tuple[str, ...]


def elements(types: list[str]) -> list[str]:
    """The element types, among those that opweave has, of tensors and sequences."""
    names = {text.removeprefix("seq(").removeprefix("tensor(").rstrip(")") for text in types}
    return [name for name in DTYPES if name in names]


def variables_of(schema: OpSchema) -> dict[str, list[str]]:
    """The type variables that leave a choice."""
    used = {formal.type_str for formal in [*schema.inputs, *schema.outputs]}
    choices = {c.type_param_str: elements(c.allowed_type_strs) for c in schema.type_constraints}
    return {name: dtypes for name, dtypes in choices.items() if name in used and len(dtypes) > 1}


def serves(kernel: runtime.opkernel.KernelDef, since: int) -> bool:
    """A kernel without an upper bound serves only the version that it was written for."""
    first, last = kernel.version_range
    return first == since or first < since <= last < 2**31 - 1


def listed(schema: OpSchema, kernels: list[runtime.opkernel.KernelDef]) -> set[Combination]:
    combinations: set[Combination] = set()
    for kernel in kernels:
        if serves(kernel, schema.since_version):
            limits = {name: elements(types) for name, types in kernel.type_constraints.items()}
            choices = [[d for d in ds if d in limits.get(name, ds)] for name, ds in variables_of(schema).items()]
            combinations.update(itertools.product(*choices))
    return combinations


def probe(schema: OpSchema, opset: int, combination: Combination) -> onnx.ModelProto:
    """A model with one node of these dtypes."""
    dtypes = {c.type_param_str: (elements(c.allowed_type_strs) or ["float"])[0] for c in schema.type_constraints}
    dtypes.update(zip(variables_of(schema), combination, strict=True))

    def code(formal: OpSchema.FormalParameter) -> int:
        name = dtypes.get(formal.type_str) or elements([formal.type_str])[0]
        return onnx.TensorProto.DataType.Value(name.upper())

    required = [
        formal
        for formal in schema.inputs
        if formal.option != OpSchema.FormalParameterOption.Optional or formal.name in GIVEN.get(schema.name, [])
    ]
    shapes = SHAPES.get(schema.name, [None] * len(required))
    inputs = [helper.make_tensor_value_info(f.name, code(f), shape) for f, shape in zip(required, shapes, strict=True)]
    attributes = {name: v for name, v in ATTRIBUTES.get(schema.name, {}).items() if name in schema.attributes}
    if "dtype" in schema.attributes:
        attributes["dtype"] = code(schema.outputs[0])
    count = max(schema.min_output, 1)
    outputs = [helper.make_empty_tensor_value_info(f"out{i}") for i in range(count)]
    node = helper.make_node(schema.name, [i.name for i in inputs], [o.name for o in outputs], **attributes)
    graph = helper.make_graph([node], "probe", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def loads(model: onnx.ModelProto) -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        runtime_session = runtime.InferenceSession(options, model.SerializeToString(), False, False)
        runtime_session.initialize_session(["CPUExecutionProvider"], [{}], set())
    except (
        runtime.Fail,
        runtime.NotImplemented,
        runtime.InvalidGraph,
        runtime.InvalidArgument,
        runtime.RuntimeException,
    ):
        return False
    return True


def supported(schema: OpSchema, opset: int, kernels: list[runtime.opkernel.KernelDef]) -> set[Combination]:
    table = listed(schema, kernels)
    has_body = schema.has_function or schema.has_context_dependent_function
    found = set(table)
    for combination in set(itertools.product(*variables_of(schema).values())) - table:
        as_float32 = tuple("float" if dtype == "float16" else dtype for dtype in combination)
        if (as_float32 in table or has_body) and loads(probe(schema, opset, combination)):
            found.add(combination)
    return found


def condition(name: str, dtypes: set[str], choices: list[str]) -> str:
    """The shorter way to say that a variable is among `dtypes`."""
    inside = [DTYPES[d] for d in choices if d in dtypes]
    outside = [DTYPES[d] for d in choices if d not in dtypes]
    return f" {name}={','.join(inside)}" if len(inside) <= len(outside) else f" {name}!={','.join(outside)}"


def denials(variables: list[tuple[str, list[str]]], allowed: set[Combination]) -> Iterator[str]:
    """Conditions that together cover exactly the combinations that are not allowed."""
    if not allowed:
        yield ""
    elif variables:
        (name, choices), rest = variables[0], variables[1:]
        groups: dict[frozenset[Combination], set[str]] = defaultdict(set)
        for dtype in choices:
            groups[frozenset(c[1:] for c in allowed if c[0] == dtype)].add(dtype)
        alike = len([tails for tails in groups if tails]) == 1
        for tails, dtypes in groups.items():
            head = "" if tails and alike else condition(name, dtypes, choices)
            yield from (head + tail for tail in denials(rest, set(tails)))


def lines_for(op: str, versions: list[OpSchema], kernels: list[runtime.opkernel.KernelDef]) -> Iterator[str]:
    opsets: dict[str, list[int]] = defaultdict(list)
    existing = []
    known: dict[tuple[int, ...], list[str]] = {}
    for opset in OPSETS:
        schema = max(
            (s for s in versions if s.since_version <= opset),
            key=lambda s: s.since_version,
            default=None,
        )
        if schema is None or schema.deprecated:
            continue
        existing.append(opset)
        # What a function body turns into depends on the opset, and not only on the operator's version.
        has_body = schema.has_function or schema.has_context_dependent_function
        key = (schema.since_version, opset if has_body else 0)
        if key not in known:
            known[key] = list(
                denials(
                    list(variables_of(schema).items()),
                    supported(schema, opset, kernels),
                )
            )
        for conditions in known[key]:
            opsets[conditions].append(opset)
    for conditions, where in opsets.items():
        yield f"  - {op}{'' if where == existing else ' opset=' + spans(where)}{conditions}\n"


def spans(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    # What the newest opset lacks is taken to be missing from later ones too.
    ends = ["-" if run[-1] == OPSETS[-1] else f"-{run[-1]}" * (len(run) > 1) for run in runs]
    return ",".join(f"{run[0]}{end}" for run, end in zip(runs, ends, strict=True))


def generate() -> str:
    """The profile as it should be for the installed runtime."""
    onnxruntime.set_default_logger_severity(4)
    kernels = defaultdict(list)
    for kernel in runtime.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels[kernel.op_name].append(kernel)
    schemas = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.name not in SKIPPED:
            schemas[schema.name].append(schema)
    lines = [line for op in sorted(schemas) for line in lines_for(op, schemas[op], kernels[op])]
    return PROFILE.read_text().partition(MARK)[0] + MARK + "".join(lines)


if __name__ == "__main__":
    PROFILE.write_text(generate())
