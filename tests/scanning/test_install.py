"""The doctor works where there is no checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, missing, slow_but

from interferencedoctor import bundled


def run(*command, **options):
    return subprocess.run(
        command, check=True, capture_output=True, text=True, timeout=600, **options
    ).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed or not."""
    if not shutil.which("git"):
        missing("git")
    folder = tmp_path_factory.mktemp("repository") / "source"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "build", "dist")
    )
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-m",
        "Test",
        cwd=folder,
    )
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def test_a_checkout_uses_its_own_probes_and_not_the_copy_that_an_editable_install_makes():
    assert bundled.PROBES == ROOT / "probes"


def test_the_wheel_adds_one_top_level_name(wheel):
    names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"interferencedoctor"}


@pytest.mark.parametrize("source", slow_but(["wheel", "git"], "wheel"))
def test_an_installed_doctor_scans_and_explains(source, wheel, repository, faulty, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(
        *pip,
        "install",
        "--no-compile",
        wheel if source == "wheel" else f"git+{repository.as_uri()}",
    )
    assert not list(programs.parent.glob("lib/*/site-packages/numpy"))

    doctor, options = (
        programs / "interference-doctor",
        {"cwd": tmp_path, "env": os.environ | faulty.env},
    )
    scan = ("scan", "flusher", "--quick", "--python", programs.parent, "--format", "json")
    done = subprocess.run([doctor, *scan], capture_output=True, text=True, **options)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["findings"][0]["id"] == "float-mode:flusher"
    assert "mask" in run(doctor, "explain", "affinity", **options)
