"""Each script is run, in an interpreter that does not have the doctor."""

import ast
import json
import os
import subprocess
from pathlib import Path

import pytest
from fixtures.build import build
from support import doctor, environment


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    return build(tmp_path_factory.mktemp("faulty"))


def run(script, *words, python="python3.7", env=None):
    command = [environment(python) / "bin" / "python", Path("scripts", script), *words]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr or done.returncode, done.stderr
    return done.returncode, done.stdout.splitlines()[-1]


def scan(fixtures, *names, more=()):
    words = [*fixtures.arguments(*names), "--python", environment("python3.7"), "--repro", "scripts", *more]
    return doctor("scan", *words, env=fixtures.env)


@pytest.mark.slow
@pytest.mark.timed
def test_the_founding_case_from_a_saved_report(founding):
    Path("r.json").write_text(json.dumps(founding))
    doctor("report", "r.json", "--repro", "scripts")
    assert "apache-tvm==" in Path("scripts/repro_affinity_tvm.requirements.txt").read_text()
    code, line = run("repro_affinity_tvm.py", python="demo")
    assert code == 1 and float(line.removeprefix("ratio ")) > 1.3
    assert run("repro_affinity_tvm.py", "--fix", python="demo")[0] == 0


@pytest.mark.parametrize(
    ("names", "script"),
    [
        (["flusher"], "repro_float_mode_flusher.py"),
        (["early", "late"], "repro_import_order_early_late.py"),
        (["forker"], "repro_fork_forker.py"),
    ],
)
def test_a_fault_that_needs_no_timing_and_its_cure(fixtures, names, script):
    scan(fixtures, *names)
    assert run(script, env=fixtures.env) == (1, "the fault shows")
    assert run(script, "--fix", env=fixtures.env) == (0, "the fault does not show")


@pytest.mark.timed
def test_calls_in_alternation(fixtures):
    scan(fixtures, "spinner", "victim", more=["--workers", "1"])
    assert run("repro_spin_spinner.py", env=fixtures.env)[0] == 1
    assert run("repro_spin_spinner.py", "--fix", env=fixtures.env)[0] == 0


def test_a_library_that_is_missing_is_not_the_fault(fixtures):
    scan(fixtures, "early", "late", more=["--quick"])
    assert run("repro_import_order_early_late.py")[0] == 3


def test_a_file_clash(fixtures):
    scan(fixtures, "twofold", more=["--quick"])
    assert run("repro_file_clash_twofold.py", env=fixtures.env)[0] == 1
    assert run("repro_file_clash_twofold.py")[0] == 0


def test_text_from_a_report_stays_data(saved):
    odd = "\n'''\"\"\"\r\x0copen('ran', 'w') # coding: utf-7 \\"
    scenario = {"kind": "state", "treatment": {"steps": [{"kind": "import", "library": odd}]}, "watch": [odd, odd]}
    libraries = [{"name": odd, "title": odd, "package": "-r evil", "version": odd}]
    report = saved(
        (f"affinity:../../{odd}", "error", {"title": odd, "scenario": scenario, "fixes": [{"command": odd}]}),
        ("duplicate-runtime:x", "note", {}),
        environment={"version": odd, "variables": {"OMP_X": odd}, "libraries": libraries},
    )
    assert "No script for duplicate-runtime:x" in doctor("report", report, "--repro", "scripts").err
    (script,) = Path("scripts").glob("*.py")
    assert odd in [node.value for node in ast.walk(ast.parse(script.read_text())) if isinstance(node, ast.Constant)]
    assert run(script.name)[0] == 3 and not Path("ran").exists()
    assert script.with_suffix(".requirements.txt").read_text() == ""
