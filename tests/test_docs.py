"""The manual: its examples run and print what it shows, its tables are current, and its links lead somewhere."""

import re
import subprocess
import sys

import onnx
import pytest

import manual
from helpers import ROOT, op_types, run
from yardstick.__main__ import warm_up

GUIDE = [ROOT / "README.md", *sorted(ROOT.glob("docs/guide/*.md"))]
EVERY_PAGE = [*manual.PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("custom_ops_examples/**/README.md"))]


def prose(page):
    return manual.FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_examples_run(installation, tmp_path):
    pages = [page for page in manual.PAGES if any(block.is_used for block in manual.blocks(page))]
    folders, variables = manual.prepare(pages, tmp_path, installation)
    warm_up()
    failures = [str(result) for _, result in manual.follow_each(folders, variables) if isinstance(result, Exception)]
    assert not failures, "\n".join(failures)

    def written(page, file):
        return onnx.load(folders[ROOT / "docs" / page] / file)

    features = written("guide/deploying.md", "features.onnx")
    assert (features.opset_import[0].version, features.ir_version) == (11, 6)
    assert [size.dim_value for size in features.graph.input[0].type.tensor_type.shape.dim] == [1, 3, 224, 224]
    assert not {"HardSigmoid", "Gemm"} & set(op_types(features))
    assert op_types(written("extending/vendor-package.md", "acme/model.onnx")) == ["Gemm", "AddRelu", "Silu", "Relu"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("```sh\nfalse\ntrue\n```", "page.md:1 failed"),
        ("```sh fails\ntrue\n```", "should fail"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        ("```sh\necho a b\n```\n```text\nb ... a\n```", "page.md:4 is not what was printed"),
    ],
)
def test_a_wrong_example_is_noticed(text, says, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    [(_, result)] = manual.follow_each({page: tmp_path}, {})
    assert isinstance(result, Exception) and says in str(result)


def test_the_guide_has_no_code_that_is_never_run():
    assert [f"{page.name}:{block.line}" for page in GUIDE for block in manual.blocks(page) if not block.is_used] == []
    assert [page.name for page in GUIDE if re.search(r"\n\n {4}", prose(page))] == []


def test_the_tables_are_current():
    script = [sys.executable, ROOT / "scripts/doc_tables.py", "--check"]
    done = subprocess.run(script, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_flag_is_documented_and_the_guide_has_no_other():
    commands = re.findall(r"^  (\S+)", run("--help").stdout.partition("SUBCOMMANDS:")[2], re.MULTILINE)
    helps = run("--help").stdout + "".join(run(command, "--help").stdout for command in commands)
    flag = re.compile(r"(?<![\w-])--[a-z][-a-z0-9]+")
    flags = set(flag.findall(helps))
    assert len(flags) > 25
    assert flags <= set(flag.findall((ROOT / "docs/reference/options.md").read_text()))
    lines = [line for page in GUIDE for line in page.read_text().splitlines() if "pip " not in line]
    assert set(flag.findall(re.sub(r"\]\(.*?\)", "", "\n".join(lines)))) <= flags


def test_links_resolve():
    broken = []
    for page in EVERY_PAGE:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.relative_to(ROOT)}: {target}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / target for target in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(ROOT.glob("docs/*/*.md")) <= listed
