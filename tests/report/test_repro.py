"""Each kind of script is run, with and without its cure, in an interpreter without the doctor."""

import ast
import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from fixtures.build import build, compile_library
from fixtures.scans import quota, two_cpus
from support import ROOT, doctor, environment

SHOWS, IS_GONE = (1, "the fault shows"), (0, "the fault does not show")


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    return build(tmp_path_factory.mktemp("faulty"))


def steps_of(script):
    """Also checks the script's size, and that it leads with them."""
    text = Path("scripts", script).read_text()
    first = ast.parse(text).body[0]
    assert (first.targets[0].id, len(text.splitlines()) <= 60) == ("STEPS", True)
    assert len(first.value.value.strip().splitlines()) <= 15
    return first.value.value.strip()


def run(script, *words, python="python3.7", env=None, prefix=()):
    steps_of(script)
    command = [*prefix, environment(python) / "bin" / "python", Path("scripts", script), *words]
    done = subprocess.run(
        command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300
    )
    assert "Traceback" not in done.stderr or done.returncode, done.stderr
    return done.returncode, done.stdout.splitlines()[-1]


def with_and_without(script, **options):
    return run(script, **options)[0], run(script, "--fix", **options)[0]


def scan(fixtures, *names, more=(), **options):
    words = [
        *fixtures.arguments(*names),
        "--python",
        environment("python3.7"),
        "--repro",
        "scripts",
        *more,
    ]
    return doctor("scan", *words, env=fixtures.env, **options)


@pytest.mark.slow
@pytest.mark.timed
def test_the_founding_case_from_a_saved_report(founding):
    Path("r.json").write_text(json.dumps(founding))
    doctor("report", "r.json", "--repro", "scripts")
    assert "apache-tvm==" in Path("scripts/repro_affinity_tvm.requirements.txt").read_text()
    code, line = run("repro_affinity_tvm.py", python="demo")
    assert code == 1 and float(line.removeprefix("ratio ")) > 1.3
    assert run("repro_affinity_tvm.py", "--fix", python="demo")[0] == 0


@pytest.mark.slow
@pytest.mark.timed
def test_a_report_of_the_first_release_gets_a_script_too():
    doctor(
        "report", ROOT / "tests/report/version-1/3db53cd/scan-of-four.json", "--repro", "scripts"
    )
    assert run("repro_affinity_tvm.py", python="demo")[0] == 1


@pytest.mark.slow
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
    assert (run(script, env=fixtures.env), run(script, "--fix", env=fixtures.env)) == (
        SHOWS,
        IS_GONE,
    )


def test_a_wrong_answer(fixtures):
    scan(fixtures, "skewer", "tally", more=["--quick"])
    assert run("repro_import_order_skewer_tally.py", env=fixtures.env) == SHOWS


@pytest.mark.slow
@two_cpus
@pytest.mark.timed
@pytest.mark.parametrize(
    ("names", "workers", "script"),
    [
        (["spinner", "victim"], 1, "repro_spin_spinner.py"),
        pytest.param(["loadpin", "victim"], 1, "repro_affinity_loadpin.py", marks=pytest.mark.slow),
        pytest.param(["crowder"], 2, "repro_oversubscription_crowder.py", marks=pytest.mark.slow),
    ],
)
def test_a_slowdown_and_its_cure(fixtures, names, workers, script):
    scan(fixtures, *names, more=["--workers", workers])
    assert with_and_without(script, env=fixtures.env) == (1, 0)


@two_cpus
@pytest.mark.slow
@pytest.mark.timed
def test_a_thread_count_and_its_cure(fixtures):
    with (fixtures.folder / "resizer.py").open("a") as probe:
        probe.write(
            'if kit.os.environ.get("RESIZER_THREADS"):\n    kit.Pool("victim").set(threads=2)\n'
        )
        probe.write('REMEDIES = [{"for": "thread-count", "env": {"RESIZER_THREADS": "2"}}]\n')
    scan(fixtures, "victim", more=["--workers", 1, "--probe", fixtures.folder / "resizer.py"])
    assert with_and_without("repro_thread_count_resizer.py", env=fixtures.env) == (1, 0)


@two_cpus
@pytest.mark.slow
@pytest.mark.timed
def test_a_quota_and_its_cure():
    with quota(1) as prefix:
        doctor(
            "scan", "numpy", "--python", environment("demo"), "--repro", "scripts", prefix=prefix
        )
        assert with_and_without("repro_quota_numpy.py", python="demo", prefix=prefix) == (1, 0)


def test_a_library_that_is_missing_is_not_the_fault(fixtures):
    scan(fixtures, "early", "late", more=["--quick"])
    assert run("repro_import_order_early_late.py")[0] == 3


def test_a_file_clash(fixtures):
    scan(fixtures, "twofold", more=["--quick"])
    assert (
        run("repro_file_clash_twofold.py", env=fixtures.env),
        run("repro_file_clash_twofold.py"),
    ) == (
        SHOWS,
        IS_GONE,
    )
    code, line = run("repro_file_clash_twofold.py", "--fix", env=fixtures.env)
    assert code == 2 and "pip uninstall" in line


def test_a_harmless_note_gets_none(fixtures):
    result = scan(fixtures, "meddler", more=["--quick", "--details"])
    assert "environment:meddler" in result.out and not Path("scripts").exists()


@pytest.fixture
def installed(monkeypatch):
    """A folder for the libraries of `run_program`."""
    Path("site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site-packages"))


def run_program(source, *options, libraries, wrapper=()):
    for name, calls in libraries.items():
        compile_library("stranger.c", Path(f"lib{name}.so").resolve())
        lines = [
            "import ctypes",
            f"native = ctypes.CDLL({os.path.abspath(f'lib{name}.so')!r})",
            *(f"native.{call}()" for call in calls),
        ]
        Path("site-packages", f"{name}.py").write_text("\n".join(lines))
    Path("app.py").write_text(source)
    words = [
        "--verify",
        "--python",
        environment("python3.7"),
        "--repro",
        "scripts",
        *options,
        *wrapper,
        "app.py",
    ]
    return doctor("run", *words)


CLASH = {"early": ["claim"], "late": ["enter"]}
LONG = "padding = 1\n" * 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "libraries", "wrapper", "script"),
    [
        ("import early, late\nlate.native.use()", CLASH, [], "import_order_early_late"),
        (f"import early, late\n{LONG}late.native.use()", CLASH, [], "import_order_early_late"),
        (
            "import early, late\nlate.native.use()",
            CLASH,
            ["env", "python"],
            "import_order_early_late",
        ),
        (
            "import early\nimport late\nit = late.native\nit.enter(), it.use()",
            CLASH | {"late": []},
            [],
            "import_order_early_late",
        ),
        ("import a\nsize = 1\na.native.round_up()", {"a": []}, [], "float_mode_a"),
        ("import a", {"a": ["round_up"]}, [], "float_mode_a"),
        (f"import a\n{LONG}raise SystemExit", {"a": ["round_up"]}, [], "float_mode_a"),
    ],
)
def test_a_finding_in_a_program_and_its_cure(installed, source, libraries, wrapper, script):
    run_program(source, libraries=libraries, wrapper=wrapper)
    assert (run(f"repro_{script}.py"), run(f"repro_{script}.py", "--fix")) == (SHOWS, IS_GONE)


@pytest.mark.slow
@pytest.mark.timed
def test_a_slow_program_and_its_cure():
    words = [
        "--verify",
        "--python",
        environment("demo"),
        "--repro",
        "scripts",
        ROOT / "tests/programs/workers.py",
    ]
    doctor(
        "run",
        *words,
        prefix=["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))],
    )
    assert with_and_without("repro_oversubscription_numpy.py", python="demo") == (1, 0)


@pytest.mark.slow
def test_bug_reports_open_with_the_steps_of_the_script(installed):
    run_program(
        "import early, late\nlate.native.use()", "-o", "r.md", "-o", "r.html", libraries=CLASH
    )
    steps, markdown, page = (
        steps_of("repro_import_order_early_late.py"),
        Path("r.md").read_text(),
        Path("r.html").read_text(),
    )
    assert steps == "import early, late\nlate.native.use()"
    assert (
        re.search("(?s)```python\n(.*?)\n```", markdown)[1]
        == steps
        == html.unescape(re.search("(?s)<pre.*?>(.*?)</pre>", page)[1])
    )
    for text in (markdown, page):
        places = [
            text.index(word)
            for word in ("Steps to reproduce", "Expected", "Actual", "Versions", "Cure")
        ]
        assert places == sorted(places)


def test_text_from_a_report_stays_data(saved):
    odd = "\n'''\"\"\"\r\x0copen('ran', 'w') # coding: utf-7 \\"
    scenario = {
        "kind": "state",
        "treatment": {"steps": [{"kind": "import", "library": odd}]},
        "watch": [odd, odd],
    }
    libraries = [{"name": odd, "title": odd, "package": "-r evil", "version": odd, "module": odd}]
    report = saved(
        (
            f"affinity:../../{odd}",
            "error",
            {"title": odd, "scenario": scenario, "fixes": [{"command": odd}]},
        ),
        ("duplicate-runtime:x", "note", {}),
        environment={"version": odd, "variables": {"OMP_X": odd}, "libraries": libraries},
    )
    doctor("report", report, "--repro", "scripts")
    (script,) = Path("scripts").glob("*.py")
    assert odd in [
        node.value
        for node in ast.walk(ast.parse(steps_of(script.name)))
        if isinstance(node, ast.Constant)
    ]
    assert run(script.name)[0] == 3 and not Path("ran").exists()
    assert script.with_suffix(".requirements.txt").read_text() == ""
