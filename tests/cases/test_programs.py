"""Faults in programs as people really start them, on the real libraries."""

import json
import sys

import pytest
from fixtures.field import AUGMENTED, FOUNDING, LAUNCHER, NO_LOOK_ALIKES
from fixtures.scans import verified
from support import doctor, environment

pytestmark = pytest.mark.timed


def client(programs, clients, requests):
    return f"{sys.executable} {programs.path('client.py')} socket {clients} {requests}"


def gunicorn(*words):
    return ["gunicorn", "--bind=unix:socket", "--no-control-socket", *words]


def statuses(finding):
    return [(fix["env"], fix["status"], fix["result"]) for fix in finding["fixes"]]


@pytest.mark.parametrize(
    "form", ["console script", "shell wrapper", "pytest", "notebook", "service"]
)
def test_the_founding_fault_is_cured_from(programs, two_cpus, form):
    programs.write(FOUNDING, "site-packages/frames.py")
    stub = "#!/usr/bin/env python\nimport sys\nfrom frames import main\n"
    stub += "if __name__ == '__main__':\n    sys.exit(main())"
    programs.write(stub, "bin/frames").chmod(0o755)
    programs.write("#!/bin/sh\nset -e\nframes", "start.sh").chmod(0o755)
    cells = [{"cell_type": "code", "source": source} for source in (FOUNDING, "main()")]
    words = {
        "console script": ["frames"],
        "shell wrapper": ["./start.sh"],
        "pytest": ["pytest", "-q", "--cov=.", programs.write(FOUNDING, "test_frames.py")],
        "notebook": [programs.write(json.dumps({"cells": cells}), "frames.ipynb")],
        "service": ["--load", client(programs, 1, 10), *gunicorn("frames:application")],
    }[form]
    env = {
        "PYTHONPATH": programs.folder / "site-packages",
        "PATH": f"{programs.folder / 'bin'}:/usr/bin:/bin",
    }
    result = programs.run("--verify", *words, python="apps", env=env, prefix=two_cpus)
    finding = result.finding("affinity:tvm")
    assert (finding["severity"], finding["victims"], finding["location"]["line"]) == (
        "error",
        ["cv2"],
        2,
    )
    assert "frames" in finding["location"]["file"]
    assert verified(finding), statuses(finding)
    assert result.report["cure"]["gain"]["before"]["seconds"] > 0


def test_a_service_gets_one_block_of_settings(programs, two_cpus):
    server = gunicorn("--workers=2", "--pythonpath", programs.path(""), "service:application")
    result = programs.run(
        "--verify", "--load", client(programs, 3, 16), *server, python="ml", prefix=two_cpus
    )
    (fix,) = result.report["cure"]["fixes"]
    assert result.errors[0] in ("oversubscription:torch", "oversubscription:numpy")
    assert (fix["status"], fix["env"]["OMP_NUM_THREADS"]) == ("verified", "1")
    assert result.report["cure"]["gain"]["ratio"]["low"] > 1


def test_a_dependency_limits_opencv_and_compare_shows_its_version(programs, two_cpus):
    script = programs.write(AUGMENTED)
    for version, source in {"1.0": "", "1.1": "import cv2\ncv2.setNumThreads(1)"}.items():
        programs.write(source, f"{version}/site-packages/augment.py")
        programs.write(
            "augment.py,,", f"{version}/site-packages/augment-{version}.dist-info/RECORD"
        )
        env = {"PYTHONPATH": programs.folder / version / "site-packages"}
        result = programs.run(
            "-o", f"{version}.json", *["--verify"] * bool(source), script, env=env, prefix=two_cpus
        )
    finding = result.finding("thread-count:augment")
    assert (finding["severity"], finding["victims"], finding["location"]["line"]) == (
        "error",
        ["cv2"],
        2,
    )
    assert verified(finding), statuses(finding)
    shown = " ".join(doctor("compare", "1.0.json", "1.1.json", cwd=programs.folder).out.split())
    assert "augment: 1.0 -> 1.1" in shown and "program.py:5" in shown


@pytest.mark.parametrize(
    "library, call", [("torch", "set_num_threads"), ("numba", "set_num_threads")]
)
def test_thread_counts_are_watched_without_starting_a_pool(programs, two_cpus, library, call):
    programs.write(
        f"def limit():\n    import {library}\n    {library}.{call}(1)", "site-packages/helper.py"
    )
    script = programs.write(f"import cv2, {library}, helper\nprint()\nhelper.limit()")
    env = {"PYTHONPATH": programs.folder / "site-packages"}
    report = programs.run(script, python="ml", env=env, prefix=two_cpus).report
    (change,) = [
        entry
        for entry in report["changes"]
        if (entry["kind"], entry["subject"]) == ("count", library)
    ]
    assert (change["owner"], change["before"], change["after"], change["location"]["line"]) == (
        "helper",
        "2",
        "1",
        3,
    )
    assert all(
        pool.get("at_import") or pool["location"]["line"] == 3 for pool in report["watch"]["pools"]
    )


def test_idle_sessions_spin(programs, two_cpus):
    result = programs.run(
        "--verify", programs.path("sessions.py"), 3, python="sessions", prefix=two_cpus
    )
    finding = result.finding("spin:onnxruntime")
    fix = finding["fixes"][0]
    assert verified(finding) and not fix["code"], statuses(finding)
    assert "sessions.py, before line 28" in fix["note"] and "allow_spinning" in fix["note"]
    assert (
        programs.run(programs.path("sessions.py"), 1, python="sessions", prefix=two_cpus).errors
        == []
    )


def test_a_session_is_sized_for_the_host(programs, two_cpus):
    command = [
        "taskset",
        "-c",
        two_cpus[-1].split(",")[1],
        "python",
        programs.path("sessions.py"),
        1,
    ]
    finding = programs.run("--verify", *command, python="sessions").finding(
        "oversubscription:onnxruntime"
    )
    assert "sized for the host" in finding["title"]
    assert verified(finding) and "intra_op_num_threads = 1" in finding["fixes"][0]["note"], (
        statuses(finding)
    )


def test_a_child_inherits_pytorchs_pin(programs, two_cpus):
    script = programs.write(LAUNCHER)
    result = programs.run(
        script, python="ml", env={"GOMP_CPU_AFFINITY": two_cpus[-1]}, prefix=two_cpus
    )
    assert (result.errors, result.finding("affinity:torch")["location"]["line"]) == (
        ["affinity:torch"],
        2,
    )
    assert result.finding("affinity:torch")["title"].endswith("a child process inherits it")


def test_one_pool_runs_inside_another(programs, two_cpus):
    result = programs.run(programs.path("nested.py"), python="nested", prefix=two_cpus)
    (finding,) = [entry for entry in result.report["findings"] if entry["severity"] == "error"]
    assert (finding["mechanism"], finding["fixes"][0]["env"]) == (
        "oversubscription",
        {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert finding["location"]["line"] == programs.line("nested.py", "trigger")


@pytest.mark.parametrize("mechanism", NO_LOOK_ALIKES)
def test_no_false_note(programs, two_cpus, mechanism):
    report = programs.run(
        programs.write(NO_LOOK_ALIKES[mechanism]), python="ml", prefix=two_cpus
    ).report
    assert report["program"]["exit_code"] == 0
    assert mechanism not in [finding["mechanism"] for finding in report["findings"]]


def test_tune_finds_the_budget_of_two_workers(programs, two_cpus):
    words = [
        "tune",
        "--python",
        environment("demo"),
        "--format",
        "json",
        programs.path("batch.py"),
        120,
    ]
    best = doctor(*words, prefix=two_cpus).report["findings"][0]
    assert (best["mechanism"], best["fixes"][0]["status"]) == ("oversubscription", "verified")
    assert {"OPENBLAS_NUM_THREADS", "OPENBLAS_THREAD_TIMEOUT"} & set(best["fixes"][0]["env"])
