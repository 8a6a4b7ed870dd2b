"""`tune` on programs whose cost is a sleep that variables decide, so the answer is known."""

import signal
import subprocess

import pytest
from support import DOCTOR, doctor, environment

pytestmark = pytest.mark.timed

PROBE = """
REMEDIES = [
    {"for": "tune", "env": {"LARGE_GAIN": "1"}},
    {"for": "tune", "env": {"SECOND_GAIN": "1"}},
    {"for": "tune", "env": {"NO_GAIN": "1"}},
    {"for": "tune", "env": {"FAILS": "1"}},
    {"for": "tune", "env": {"HANGS": "1"}},
    {"for": "tune", "env": {"WRONG": "1"}},
]
"""
PROGRAM = """
import os, sys, time
on = os.environ.__contains__
print("wrong" if on("WRONG") else "right", file=open("answer", "w"))
if on("FAILS") or on("WRONG"):
    sys.exit(on("FAILS"))
time.sleep(600 * on("HANGS") + 0.1 + 0.3 * (not on("LARGE_GAIN")) + 0.15 * (not on("SECOND_GAIN")))
"""
BOTH = {"LARGE_GAIN": "1", "SECOND_GAIN": "1"}


def arguments(programs, source, *options, probe=PROBE):
    common = [
        "--python",
        environment("python3.11"),
        "--format",
        "json",
        "--probe",
        programs.write(probe, "knobs.py"),
    ]
    return ["tune", *common, *options, programs.write(source)]


def tune(programs, *given, **keywords):
    return doctor(*arguments(programs, *given, **keywords), cwd=programs.folder)


@pytest.mark.slow
def test_it_combines_the_winners_and_nothing_else(programs):
    result = tune(programs, PROGRAM, "--check", "grep -q right answer", "--fixes", "best.env")
    best, gain = result.report["findings"][0]["fixes"][0], result.report["cure"]["gain"]
    assert (result.code, best["env"], best["status"]) == (1, BOTH, "verified")
    assert (
        1
        < gain["ratio"]["low"]
        < gain["before"]["seconds"] / gain["after"]["seconds"]
        < gain["ratio"]["high"]
    )
    assert gain["before"]["cpu"] > 0
    assert (programs.folder / "best.env").read_text().endswith("LARGE_GAIN=1\nSECOND_GAIN=1\n")
    assert "will run many times" in result.err.splitlines()[1]
    shown = " ".join(doctor("report").out.split())
    assert all(
        text in shown
        for text in ("CPU time", "WRONG=1: --check exited with code 1", "export SECOND_GAIN=1")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options, best", [([], {"NO_GAIN": "1"}), (["--higher-is-better"], {"LARGE_GAIN": "1"})]
)
def test_it_compares_a_printed_figure(programs, options, best):
    source = """
        import os
        rate = 1200 * 3 ** ("LARGE_GAIN" in os.environ) - 600 * ("NO_GAIN" in os.environ)
        print(f"rate: 5\\nrate: {rate:,}/s")
    """
    result = tune(programs, source, "--metric", r"rate: ([\d,]+)", *options)
    assert result.report["findings"][0]["fixes"][0]["env"] == best


@pytest.mark.slow
def test_it_says_when_nothing_beats_the_default(programs):
    result = tune(programs, "import time\ntime.sleep(0.5)")
    assert (result.code, result.report["verdict"], result.report["cure"]) == (0, "clear", None)
    assert "Nothing beats the default" in doctor("report").out


@pytest.mark.slow
def test_code_and_a_wrappers_own_variable_are_tried_too(programs):
    code = "import builtins; builtins.QUICK = 1"
    probe = f"REMEDIES = {[{'for': 'tune', 'code': code}, {'for': 'tune', 'env': {'SLOW': '0'}}]}"
    source = """
        import builtins, os, time
        time.sleep(0.3 * (1 + int(os.environ["SLOW"]) - hasattr(builtins, "QUICK")))
    """
    words = arguments(programs, source, probe=probe)[:-1]
    best = doctor(
        *words, programs.write("SLOW=1 python program.py", "start.sh"), cwd=programs.folder
    ).report["findings"][0]
    assert (best["fixes"][0]["env"], best["fixes"][0]["code"]) == ({"SLOW": "0"}, code)
    assert "The command itself sets SLOW" in doctor("report").out


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_so_far(programs):
    command = [
        DOCTOR,
        *arguments(programs, PROGRAM, "--check", "grep -q right answer", "-o", "report.json"),
    ]
    with subprocess.Popen(
        command, cwd=programs.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        assert any("confirming" in line for line in running.stderr)
        running.send_signal(signal.SIGINT)
        running.communicate(timeout=60)
    best = doctor("report", "--format", "json", programs.folder / "report.json").report["findings"][
        0
    ]["fixes"][0]
    assert (running.returncode, best["env"], best["status"]) == (3, BOTH, "inconclusive")


@pytest.mark.parametrize(
    "source, options, code, said",
    [
        ("raise KeyError('mine')", [], 3, "KeyError: 'mine'"),
        ("", ["--check", "false"], 3, "--check exited"),
        ("import time\ntime.sleep(0.5)", ["--budget", "2"], 3, "not reached within --budget"),
        ("print('no figure')", ["--metric", r"(\d+) fps"], 2, "finds no number"),
        ("", ["--metric", "("], 2, "not a regular expression"),
        ("", ["--duration", "1"], 2, "needs --metric"),
    ],
)
def test_what_cannot_be_tuned_is_no_pass(programs, source, options, code, said):
    result = tune(programs, source, *options)
    assert (result.code, said in result.out + result.err) == (code, True)


@pytest.mark.slow
def test_verify_searches_where_no_rule_fits(programs, library):
    library("plodder")
    script = programs.write("""
        import os, plodder
        for _ in range(25 if "LARGE_GAIN" in os.environ else 50):
            plodder.native.usleep(20000)
    """)
    result = programs.run(
        "--verify", "--probe", programs.write(PROBE, "knobs.py"), script, python="python3.11"
    )
    finding = result.finding("unexplained:settings")
    assert (result.code, finding["culprit"], finding["fixes"][0]["status"]) == (1, None, "verified")
    assert finding["fixes"][0]["env"] == {"LARGE_GAIN": "1"}


@pytest.mark.slow
def test_one_fault_has_one_severity_under_run_and_tune(programs, two_cpus):
    words = ["--python", environment("demo"), "--format", "json", programs.path("workers.py")]
    results = [doctor(*how, *words, prefix=two_cpus) for how in (["run", "--verify"], ["tune"])]
    answers = [(result.code, result.errors) for result in results]
    assert answers == 2 * [(1, ["oversubscription:numpy"])]


def test_a_fault_that_no_setting_touches_fails_tune_too(programs, library):
    library("rounder", "round_up")
    result = tune(programs, "import rounder", probe="REMEDIES = []")
    assert (result.code, result.errors) == (1, ["float-mode:rounder"])
