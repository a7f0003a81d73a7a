"""`new-pack`, and the vendor's kit built against an installation. scripts/check_packages tries the kit's wheel."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, run


def test_the_kit(installation, tmp_path):
    """Runs its own tests, on the folder that a wheel would install."""
    kit = ROOT / "custom_ops_examples/5_vendor_kit"
    project = shutil.copytree(kit, tmp_path / "kit", ignore=shutil.ignore_patterns("build"))
    package = project / "acme_opweave"
    environment = os.environ | {
        "PATH": f"{installation / 'bin'}:{os.environ['PATH']}",
        "CMAKE_GENERATOR": "Ninja",
        "OPWEAVE_PLUGIN_PATH": str(package),
        "PYTHONPATH": str(ROOT / "python"),
    }
    for command in (
        ["cmake", "-S", ".", "-B", "build"],
        ["cmake", "--build", "build"],
        ["cmake", "--install", "build", "--prefix", "."],
        ["opweave", "packs", "--check", package / "acme.so"],
        [sys.executable, "-m", "pytest", "-q"],
    ):
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("name", ["Acme", "a-b", "../up", "1st", "microsoft"])
def test_new_pack_refuses_a_bad_name(name, tmp_path):
    assert f"'{name}'" in run("new-pack", name, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_new_pack_overwrites_nothing(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/README.md").write_text("mine")
    assert "exists already" in run("new-pack", "acme", cwd=tmp_path, status=2).stderr
    assert [path.read_text() for path in (tmp_path / "acme").iterdir()] == ["mine"]
