"""The figures as Markdown."""

import statistics
from collections.abc import Iterable
from typing import Any

Figures = dict[str, Any]
Results = dict[str, Figures]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def seconds(figures: Figures) -> float:
    return figures["seconds"] - figures.get("left_out", 0)


def duration(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.3g} s"


def cost(case: Figures, name: str, memory: bool = True) -> str:
    if not case.get(name):
        return "fails" if name in case else "not run"
    return duration(seconds(case[name])) + (f", {case[name]['megabytes']:.0f} MB" if memory else "")


def times(value: float) -> str:
    return f"{value:.0f}x" if value >= 20 else f"{value:.2f}x"


def ratio(case: Figures, slow: str, fast: str) -> str:
    return times(seconds(case[slow]) / seconds(case[fast])) if case.get(slow) and case.get(fast) else ""


def each_model(results: Results) -> str:
    def costs(name: str, case: Figures) -> list[str]:
        others = [cost(case, exporter) for exporter in ("opweave", "float16", "dynamo", "torchscript")]
        return [f"`{name}`", f"{case['bytes'] / 1e6:.0f} MB", cost(case, "cp", memory=False), *others]

    def ratios(name: str, case: Figures) -> list[str]:
        pairs = [("opweave", "cp"), ("float16", "cp"), ("dynamo", "opweave"), ("torchscript", "opweave")]
        verdicts = ", ".join(f"{opset} {kind}" for opset, kind in case["verdicts"].items())
        return [f"`{name}`", *(ratio(case, *pair) for pair in pairs), verdicts]

    first = ["Model", "File", "cp", "opweave", "with `--float16`", "dynamo", "TorchScript"]
    second = ["Model", "opweave / cp", "float16 / cp", "dynamo / opweave", "TorchScript / opweave", "Verdict by opset"]
    return "\n\n".join(
        table(header, (row(name, case) for name, case in results.items()))
        for header, row in ((first, costs), (second, ratios))
    )


def means(results: Results) -> str:
    """Each exporter is compared with opweave on the models that both export."""

    def row(label: str, name: str, less: str = "") -> list[str]:
        cases = [case for case in results.values() if case.get(name) and case["opweave"]]
        if not cases:
            return [label, "0", "", "", ""]
        theirs = statistics.geometric_mean(seconds(case[name]) - case[name].get(less, 0) for case in cases)
        ours = statistics.geometric_mean(seconds(case["opweave"]) for case in cases)
        peak = max(case[name]["megabytes"] for case in cases)
        return [label, f"{len(cases)} of {len(results)}", duration(theirs), times(theirs / ours), f"{peak:.0f} MB"]

    return table(
        ["Exporter", "Models", "Geometric mean", "Over opweave's", "Highest peak memory"],
        [
            row("opweave", "opweave"),
            row("dynamo", "dynamo"),
            row("dynamo without its imports", "dynamo", less="imports"),
            row("TorchScript", "torchscript"),
        ],
    )


def from_live(results: Results) -> str:
    def row(name: str, case: Figures) -> list[str]:
        costs = [cost(case, exporter, memory=False) for exporter in ("capture", "opweave", "dynamo", "torchscript")]
        return [f"`{name}`", *costs, ratio(case, "dynamo", "opweave"), ratio(case, "torchscript", "opweave")]

    header = ["Model", "Capture alone", "opweave", "dynamo", "TorchScript", "dynamo / opweave", "TorchScript / opweave"]
    return table(header, (row(*item) for item in results.items()))


def growth(results: Results) -> str:
    def row(name: str, case: Figures) -> list[str]:
        small, large = case
        memory = times(case[large]["megabytes"] / case[small]["megabytes"]) if case[small] and case[large] else ""
        return [name.replace("_", " "), cost(case, small), cost(case, large), ratio(case, large, small), memory]

    sizes = [f"{int(nodes):,} nodes" for nodes in next(iter(results.values()))]
    return table(["Graph", *sizes, "Time grows", "Memory grows"], (row(*item) for item in results.items()))
