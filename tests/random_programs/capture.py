"""Captures programs, and keeps each with its expected values as SEED.pt2 and SEED.pickle."""

import dataclasses
import gc
import itertools
import pickle
import tempfile
from pathlib import Path

import torch
from torch.export import Dim

from yardstick import isolate
from yardstick.case import Fn
from yardstick.judge import difference

from .eager import as_tensors, draw_inputs, function_of, runs_of
from .grow import draw

PROGRAMS_PER_PROCESS = 50
ASSERTION = torch.ops.aten._assert_scalar.default


def arguments_of(program, function):
    """The module, its example and the keywords for torch.export.export."""
    example = as_tensors(draw_inputs(program, program.sizes[0]))
    constants = [tensor.clone() for tensor in example]
    module = Fn((lambda *_: function(*(tensor.clone() for tensor in constants))) if program.constant else function)
    if len(program.sizes) == 1:
        return module.eval(), example, {}
    dims = {letter: eval(program.dims.format(letter), {"Dim": Dim}) for letter in program.sizes[0]}
    shapes = tuple({axis: dims[size] for axis, size in enumerate(shape) if size in dims} for shape, _ in program.inputs)
    return module.eval(), example, {"dynamic_shapes": (shapes,)}


def export(program):
    """The captured program, and for each of its branches whether that left a guard."""
    guarded = []

    def asking(convert, value):
        env = getattr(getattr(value, "node", None), "shape_env", None)
        before = env and len(env.guards) + env.num_deferred_runtime_asserts
        result = convert(value)
        guarded.append(bool(env) and len(env.guards) + env.num_deferred_runtime_asserts > before)
        return result

    module, example, options = arguments_of(program, function_of(program, asking))
    captured = torch.export.export(
        module, example, **options, prefer_deferred_runtime_asserts_over_guards=program.deferred
    )
    return captured.run_decompositions() if program.decompose else captured, guarded


def graph_agrees(captured, run):
    signature = captured.graph_signature
    constants = [captured.constants[spec.target] for spec in signature.input_specs if spec.target]
    try:
        results = captured.graph_module(*(tensor.clone() for tensor in constants), *as_tensors(run.inputs))
    except Exception:
        return False
    outputs = [y for y, spec in zip(results, signature.output_specs, strict=True) if spec.kind.name == "USER_OUTPUT"]
    return not any(difference(got.numpy(), want) for got, want in zip(outputs, run.outputs, strict=True))


def guards_accept(module, run):
    try:
        module._guards_fn(*as_tensors(run.inputs))
    except Exception:
        return False
    return True


def fits_static_sizes(captured, run):
    """Dim.AUTO lets the capture make a size static."""
    inputs = [node.meta["val"] for node in captured.graph.find_nodes(op="placeholder")][-len(run.inputs) :]
    pairs = (
        pair for x, array in zip(inputs, run.inputs, strict=True) for pair in zip(x.shape, array.shape, strict=True)
    )
    return all(int(str(size)) == given for size, given in pairs if str(size).isdigit())


def mark_divergence(program, runs):
    low, high = program.limits or (0, float("inf"))
    for run in runs:
        run.diverges = run.branches != runs[0].branches or not all(low <= size <= high for size in run.sizes.values())
    return runs


def save(program, stem):
    """False if PyTorch cannot capture the program, or gets even the example wrong."""
    runs = mark_divergence(program, runs_of(program))
    if not runs or runs[0].sizes != program.sizes[0]:
        return False
    try:
        captured, guarded = export(program)
        torch.export.save(captured, stem.with_suffix(".pt2"))
    except Exception:
        # Dim.DYNAMIC and named Dims reject most guards.
        relaxed = dataclasses.replace(program, dims="Dim.AUTO", limits=None, deferred=False)
        return relaxed != program and save(relaxed, stem)
    runs, module = [run for run in runs if fits_static_sizes(captured, run)], None
    for run in runs:
        run.graph_agrees = graph_agrees(captured, run)
        if run.graph_agrees:
            continue
        if run is runs[0]:
            return False
        module = module or captured.module()
        branches = zip(run.branches, runs[0].branches, guarded, strict=False)
        guards = [has_guard for taken, at_example, has_guard in branches if taken != at_example]
        # A guard that is deferred to the graph may be lost on the way there.
        lost = program.deferred and not captured.graph.find_nodes(op="call_function", target=ASSERTION)
        run.unrecorded = not any(guards) if guards and not lost else guards_accept(module, run)
    with tempfile.NamedTemporaryFile(dir=stem.parent, delete=False) as file:
        pickle.dump((program, runs), file)
    Path(file.name).rename(stem.with_suffix(".pickle"))
    return True


def save_seeds(seeds, folder, jobs):
    """Each seed gets the first of its programs that PyTorch can capture."""

    def work(batch):
        for seed in batch:
            if not (folder / f"{seed}.pickle").exists():
                next(n for n in itertools.count() if save(draw(seed, n), folder / str(seed)))

    torch.set_num_threads(1)
    size = min(PROGRAMS_PER_PROCESS, -(-len(seeds) // jobs))
    warm_up()
    for batch, error in isolate.each(work, [seeds[i : i + size] for i in range(0, len(seeds), size)], jobs):
        if error:
            print(f"seeds {batch[0]} to {batch[-1]} are not all captured: {error}", flush=True)


def warm_up():
    """Pays for PyTorch's lazy imports once, and keeps the collector of each fork from copying what they made."""
    captured = torch.export.export(Fn(torch.relu), (torch.ones(3),), dynamic_shapes=(({0: Dim.AUTO},),))
    captured.run_decompositions().module()
    gc.freeze()
