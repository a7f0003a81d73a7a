"""Shortens a program for as long as it gives a finding of the same kind."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from yardstick import isolate

from .capture import save
from .score import load, worst


def without_line(program, index):
    """What the line made is left out, or else replaced by a tensor that it used."""
    line, rest = program.lines[index], program.lines[:index] + program.lines[index + 1 :]
    made, *used = re.findall(r"v\d+", line) if re.match(r"v\d+ = ", line) else ["none"]
    outputs = [name for name in program.outputs if name != made]
    if not any(re.search(rf"\b{made}\b", other) for other in rest):
        yield replace(program, lines=rest, outputs=outputs or used[:1])
    elif used:
        lines = [re.sub(rf"\b{made}\b", used[0], other) for other in rest]
        yield replace(program, lines=lines, outputs=outputs or used[:1])


def reduce(stem, score):
    """The shortest program that was found, and its finding."""
    program, finding = load(stem)[0], worst(score(stem))

    def attempt(candidate):
        with tempfile.TemporaryDirectory() as scratch:
            other = Path(scratch) / "program"
            return save(candidate, other) and (load(other)[0], worst(score(other)))

    def take_first(candidates):
        nonlocal program, finding
        for _, result in isolate.each(attempt, candidates, 1):
            if isinstance(result, tuple) and result[1].kind == finding.kind:
                program, finding = result
                return

    if program.decompose:
        take_first([replace(program, decompose=False)])
    if (output := re.search(r"output (\d+):", finding.detail)) and len(program.outputs) > 1:
        take_first([replace(program, outputs=[program.outputs[int(output[1])]])])
    for index in reversed(range(len(program.lines))):
        take_first(without_line(program, index))
    return program, finding
