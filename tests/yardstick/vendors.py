"""What a vendor's pack and a host application need, tried with the system's own g++ on an installed opweave."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from .faults.__main__ import main
from .faults.kit import (
    OUT,
    Check,
    Checks,
    export,
    module,
    need,
    operators,
    opweave,
    refused,
    same,
    save,
    succeeded,
    write,
)

COMPILER = "/usr/bin/g++"
X = torch.linspace(-1, 1, 8).view(2, 4)
SILU = """
pack.domain("com.acme", 1).op("Silu(T X) -> T where T: f32", shaped_like(0));
pack.rule("aten::silu", since(9), [](Context& cx, Value x) { return cx.op("com.acme::Silu", {x}); });
"""
HOST = """
#include <iostream>
#include <opweave/opweave.hpp>
#include <opweave/render.hpp>
int main() {
  opweave::Config config{.opset = 17};
  opweave::Exporter exporter(opweave::Catalog::discover(config), config);
  const opweave::Report report = exporter.run("model.pt2", "out.onnx");
  std::cerr << opweave::to_text(report);
  return !report.ok();
}
"""


def shell(*words: object, **settings: str) -> str:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=os.environ | settings)
    need(done.returncode == 0, f"{Path(str(words[0])).name}: {done.stderr[-200:]}")
    return done.stdout


def installed() -> Path:
    """The build that OPWEAVE belongs to, installed with the libraries that it needs."""
    if not (prefix := Path("installed").resolve()).exists():
        shell("cmake", "--install", Path(os.environ["OPWEAVE"]).parents[1], "--prefix", prefix)
    return prefix


def pack(body: str, folder: str = "packs", name: str = "acme") -> str:
    """The flag with which the pack is found. It does not name the pack."""
    source = f'#include <opweave/weave.hpp>\nusing namespace opweave;\nOPWEAVE_PACK(pack, "{name}") {{ {body} }}'
    Path(folder).mkdir(exist_ok=True, parents=True)
    flags = ["-std=c++20", "-shared", "-fPIC", "-I", Path(__file__).resolve().parents[2] / "include"]
    shell(COMPILER, *flags, write("pack.cpp", source), "-o", f"{folder}/{name}.so")
    return f"--plugin-dir={folder}"


def domains() -> set[str]:
    return {node.domain for node in operators()}


def profile_brings_its_pack() -> None:
    save(nn.SiLU(), X)
    succeeded(export(pack(SILU + 'pack.profile("acme", "opsets: 13");'), "--profile=acme"))
    need("com.acme" in domains(), "the pack that brought the profile stayed off")


def profile_beside_the_pack() -> None:
    save(nn.SiLU(), X)
    found = pack(SILU)
    write("packs/board.yaml", "opsets: 13\npacks: [acme]\n")
    succeeded(export(found, "--profile=board", "--pack=torchvision"))
    need("com.acme" in domains(), "the profile's pack stayed off")


def found_by_pip() -> None:
    pack(SILU, "site/acme_opweave")
    Path("site/acme_opweave-1.0.dist-info").mkdir()
    write("site/acme_opweave/__init__.py", "")
    write("site/acme_opweave-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme-opweave\nVersion: 1.0\n")
    write("site/acme_opweave-1.0.dist-info/entry_points.txt", "[opweave.packs]\nacme = acme_opweave\n")
    path = os.pathsep.join([os.path.abspath("site"), *sys.path])
    need("acme" in shell(sys.executable, "-m", "opweave", "packs", PYTHONPATH=path), "the pack is not listed")


def being_found_changes_nothing() -> None:
    save(nn.SiLU(), X)
    succeeded(export(pack("pack.covers(13, 13);" + SILU)))
    need("com.acme" not in domains(), "a pack that nobody named replaced a built-in rule")


def next_opset_drops_in() -> None:
    save(torch.relu, X)
    opset = next(n for n in range(26, 99) if export(f"--opset={n}", "--profile=onnx").status)
    rule = '[](Context& cx, Value x) { return cx.op("Max", {x, x * 0.0}); }'
    found = pack(
        f'pack.covers({opset}, {opset}); pack.rule("aten::relu", since({opset}), {rule});', name=f"opset{opset}"
    )
    succeeded(export(found, f"--opset={opset}", "--profile=onnx"))
    need(onnx.load(OUT).opset_import[0].version == opset, "another opset was written")
    need("Max" in {node.op_type for node in operators()}, "the new pack's rule did not run")


def domain_is_denied() -> None:
    save(nn.SiLU(), X)
    succeeded(export(pack(SILU), "--pack=acme", "--deny=com.acme::*"))
    need("com.acme" not in domains(), "the denial was accepted and did nothing")


def allow_list_is_whole() -> None:
    save(nn.GELU(), X)
    allowed = write("board.yaml", "opsets: 13\nallow: [Add, Mul, Div, Erf]\n")
    if not refused(export(f"--profile={allowed}", "--pack=microsoft"), "microsoft"):
        need(domains() == {""}, "a node outside the allow-list was written")


def batch_norm_folds_first() -> None:
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)).eval()
    nn.init.uniform_(model[1].running_var, 0.5, 2)
    save(model, x := torch.randn(1, 3, 8, 8))
    succeeded(export("--deny=BatchNormalization"))
    need((held := [node.op_type for node in operators()]) == ["Conv"], f"it holds {held}")
    same(model, x)


def large_weights_fold() -> None:
    """An accelerator's compiler needs a kernel's weights as constants."""
    model = module(lambda self, x: nn.functional.linear(x, self.w), w=nn.Parameter(torch.randn(1024, 1024)))
    save(model, torch.randn(2, 1024))
    body = """pack.domain("com.acme", 1).op("Dense(T X, T W) -> T where T: f32", shaped_like(0));
    pack.rule("aten::linear", since(9), [](Context& cx, Value x, Value w) {
      return cx.op("com.acme::Dense", {x, w * 0.5}); });"""
    succeeded(export(pack(body), "--pack=acme"))
    need((held := [node.op_type for node in operators()]) == ["Dense"], f"it holds {held}")


def pattern_says_why_not() -> None:
    save(torch.relu, X)
    found = pack('pack.pattern("aten::relu", [](Context&, Arg) -> Arg { decline("too large for SRAM"); });')
    done = succeeded(export(found, "--pack=acme", "--detailed-report", "--json"))
    need(b"too large for SRAM" in done.printed, "the pattern's reason is not in the detailed report")


def faulty_pattern_is_told() -> None:
    save(torch.relu, X)
    found = pack(
        'pack.pattern("aten::relu", [](Context&, Arg x) { return Arg::tuple({"acme::typo", Args{x}, Args{}}); });'
    )
    need(refused(export(found, "--pack=acme"), "acme::typo"), "it is no error")


def crash_names_the_pack() -> None:
    save(torch.relu, X)
    found = pack('pack.rule("aten::relu", since(9), [](Context&, Value x) { *(volatile int*)nullptr = 1; return x; });')
    done = export(found, "--pack=acme")
    need(done.status != 0 and "acme" in done.said and "aten::relu" in done.said, f"exit {done.status}: {done.said}")


def own_operator_is_verified() -> None:
    """With no kernel at hand, the operator's expansion says what it computes."""
    save(nn.SiLU(), X)
    np.savez("data.npz", in0=X.numpy(), out0=nn.SiLU()(X).numpy())
    for formula, status in (('x * cx.op("Sigmoid", {x})', 0), ('cx.op("Relu", {x})', 1)):
        found = pack(
            SILU + f'pack.expansion("com.acme::Silu", since(9), [](Context& cx, Value x) {{ return {formula}; }});'
        )
        done = export(found, "--pack=acme", "--verify-data=data.npz")
        need(done.status == status, f"{formula}: exit {done.status}: {done.said}")
        need(status or "com.acme" in domains(), "the vendor's node is gone")


def hidden_copy_is_listed() -> None:
    first, second = pack(SILU, "first"), pack(SILU, "second")
    need(b"second/acme.so" in succeeded(opweave("packs", first, second)).printed, "the second copy is not listed")


def ops_follow_the_profile() -> None:
    def listed(*flags: str) -> object:
        return json.loads(succeeded(opweave("ops", "--json", "--opset=13", *flags)).printed)

    need(listed() != listed("--profile=" + write("board.yaml", "allow: [Add, Relu]\n")), "the profile changes nothing")


def cpp_host_links() -> None:
    save(torch.relu, X)
    flags = ["-std=c++20", "-I", installed() / "include", "-L", installed() / "lib", f"-Wl,-rpath,{installed()}/lib"]
    shell(COMPILER, write("host.cpp", HOST), *flags, "-lopweave", "-o", "host")
    shell("./host")
    same(torch.relu, X)


def loads_beside_the_system_libstdcxx() -> None:
    """As from ctypes, a JVM or any program that has C++ libraries of its own."""
    source = r"""#include <dlfcn.h>
    #include <iostream>
    int main(int, char** a) { if (!dlopen(a[1], RTLD_NOW)) { std::cerr << dlerror(); return 1; } }"""
    shell(COMPILER, write("load.cpp", source), "-ldl", "-o", "load")
    for library in ("libopweave.so", "opweave/opset9.so", "opweave/pt2.so"):
        shell("./load", installed() / "lib" / library)


def installation_stands_alone() -> None:
    shell("cmake", "--install", Path(os.environ["OPWEAVE"]).parents[1], "--prefix", prefix := Path("plain").resolve())
    shell(prefix / "bin/opweave", "--version", LD_LIBRARY_PATH="")
    paths = re.findall(r"=> (/\S+)", shell("ldd", prefix / "bin/opweave"))
    outside = [path for path in paths if not path.startswith((str(prefix), "/lib", "/usr/lib"))]
    need(not outside, f"{len(outside)} libraries stay in the build's environment")


def checks(*functions: Check) -> Checks:
    return {function.__name__.replace("_", " "): function for function in functions}


PACKS = checks(
    profile_brings_its_pack, profile_beside_the_pack, found_by_pip, being_found_changes_nothing, next_opset_drops_in,
    domain_is_denied, allow_list_is_whole, batch_norm_folds_first, large_weights_fold, pattern_says_why_not,
    faulty_pattern_is_told, crash_names_the_pack, own_operator_is_verified, hidden_copy_is_listed,
    ops_follow_the_profile,
)  # fmt: skip
HOSTS = checks(cpp_host_links, loads_beside_the_system_libstdcxx, installation_stands_alone)

if __name__ == "__main__":
    sys.exit(main({"packs": PACKS, "hosts": HOSTS}))
