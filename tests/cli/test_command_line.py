import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import DOCTOR, ROOT, doctor

from interferencedoctor import __version__, cli
from interferencedoctor.cli import arguments, commands
from interferencedoctor.rules.mechanisms import MECHANISMS

PIN = ("affinity:tvm", "error", {"title": "TVM pins the main thread"})


def test_version_loads_nothing_heavy():
    result = doctor("--version", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert (result.code, result.out) == (0, f"interference-doctor {__version__}\n")
    assert not re.search(r"\| +(rich|msgspec|psutil)\b", result.err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a command"),
        (["scna"], "Did you mean scan?"),
        (["scan", "--quik"], "Did you mean --quick?"),
        (["scan", "--workers", "0"], "not a whole number from 1"),
        (["scan", "--budget", "nan"], "not a number"),
        (["scan", "--format", "html"], "invalid choice"),
        (["scan", "--output", "r.pdf"], ".json, .md, .html, .xml"),
        (["scan", "--output", "missing/r.json"], "does not exist"),
        (["scan", "--output", "x" * 300 + ".json"], "too long"),
        (["scan", "--fixes", "fixes.txt"], "--fixes-format"),
        (["scan", "--fixes-format", "shell"], "needs --fixes"),
        (["scan", "--repro", os.devnull], "not a folder"),
        (["scan", "--baseline", "gone.json"], "cannot read gone.json"),
        (["run", "--verify"], "needs a SCRIPT"),
        (["attach", "me"], "PID"),
        (["report"], "no saved report"),
        (["report", "a\nb\x1b[2J"], "cannot read a b?[2J"),
        (["explain", "afinity"], "Did you mean affinity?"),
    ],
)
def test_bad_input_gets_one_line(words, message):
    result = doctor(*words)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1), result.err
    assert message in result.err


@pytest.mark.parametrize(
    ("words", "program"),
    [
        (["--verify", "app.py", "--verify", "--", "-h"], ["app.py", "--verify", "--", "-h"]),
        (
            ["--verify", "--python", "env", "-m", "pkg", "--format", "x"],
            ["-m", "pkg", "--format", "x"],
        ),
        (["-o", "r.json", "--verify", "--duration=2", "-mpkg", "-m"], ["-m", "pkg", "-m"]),
        (["--verify", "--", "-odd.py"], ["-odd.py"]),
    ],
)
def test_all_after_the_script_is_the_programs(words, program):
    options = arguments.parse(["run", *words])
    assert (options.program, options.verify, options.format) == (program, True, "terminal")


def test_libraries_may_stand_between_options():
    assert arguments.parse(["scan", "tvm", "--quick", "cv2"]).libraries == ["tvm", "cv2"]


def test_the_manual_names_every_option():
    manual = (ROOT / "docs" / "commands.md").read_text()
    for parser in arguments.parsers()[1].values():
        assert [
            flag
            for flag in re.findall(r"--[a-z-]+[a-z]", parser.format_usage())
            if flag not in manual
        ] == []


def test_explain_prints_the_docs_page():
    listed = [line.split()[0] for line in doctor("explain").out.split("\n\n")[0].splitlines()]
    assert listed == sorted(MECHANISMS)
    assert (
        doctor("explain", "Affinity:tvm").out
        == (ROOT / "docs" / "mechanisms" / "affinity.md").read_text()
    )


def test_a_bug_of_ours_is_one_line_and_a_log_and_no_finding(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(commands.COMMANDS, "explain", lambda options: 1 // 0)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cli.main(["explain"]) == 3
    (line,), (log,) = capsys.readouterr().err.splitlines(), tmp_path.glob("*.log")
    assert "ZeroDivisionError" in line and line.endswith(str(log))
    assert "Traceback" in log.read_text()


@pytest.mark.parametrize(
    ("before", "after", "steps", "orders"),
    [
        ([], [], False, False),
        ([], ["-v"], True, False),
        (["-v"], [], True, False),
        ([], ["-vv"], True, True),
    ],
)
def test_v_logs_the_steps_and_vv_the_workers_commands(before, after, steps, orders):
    result = doctor(
        *before, "scan", "json", "--quick", "--python", sys.executable, "--format", "json", *after
    )
    assert ("starts: import json" in result.err, ": load {" in result.err) == (steps, orders)
    assert result.report["quick"]


@pytest.mark.parametrize("form", ["terminal", "json"])
def test_a_closed_pipe_keeps_the_exit_status(saved, form):
    read, write = os.pipe()
    os.close(read)
    command = [DOCTOR, "report", saved(PIN), "--fail-on", "never", "--format", form]
    done = subprocess.run(command, stdout=write, stderr=subprocess.PIPE, timeout=60)
    os.close(write)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_full_disk_does_not_lose_the_report(saved):
    Path("full.json").symlink_to("/dev/full")
    result = doctor("report", saved(PIN), "-o", "full.json", "-o", "kept.md")
    assert result.code == 2 and "No space left" in result.err
    assert "TVM pins" in result.out and "TVM pins" in Path("kept.md").read_text()


@pytest.mark.parametrize("form", ["terminal", "markdown", "json"])
def test_an_ascii_terminal_without_colour(saved, form):
    report = saved(("spin:x", "error", {"title": "naïve → \x1b[2J [bold]pool"}))
    result = doctor(
        "report", report, "--format", form, env={"PYTHONIOENCODING": "ascii", "NO_COLOR": 1}
    )
    assert (result.code, result.err) == (1, "")
    assert "bold" in result.out and "\x1b" not in result.out


def test_redirected_markdown_is_utf8_in_any_locale(saved):
    report, locale = (
        saved(("spin:x", "error", {"title": "naïve"})),
        {"LC_ALL": "C", "PYTHONUTF8": 0},
    )
    assert "naïve" in doctor("report", report, "--format", "markdown", env=locale).out


def test_progress_on_a_terminal_redraws_one_line_and_obeys_no_library():
    ours, theirs = os.openpty()
    code = (
        "from interferencedoctor.cli.screen import StderrProgress\n"
        "with StderrProgress() as progress: progress.status('a\\x1b[2J' + 'b' * 500);"
        " progress.say('[red]kept')"
    )
    subprocess.run(
        [sys.executable, "-c", code], stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    shown = ""
    while "kept\r\n" not in shown:
        shown += os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert shown.count("\n") == 1 and "\x1b" not in shown and "[red]kept" in shown
    assert max(map(len, shown.split("\r"))) < 80


def test_a_cache_that_cannot_be_written_costs_only_a_line():
    Path("file").touch()
    Path("app.py").write_text("print('hello')")
    result = doctor(
        "run", "--python", sys.executable, "app.py", env={"XDG_CACHE_HOME": Path("file").resolve()}
    )
    assert result.code == 0 and "hello" in result.out and "is not kept" in result.err


def test_sigterm_keeps_the_results_so_far():
    Path("slow.py").write_text("import time\nopen('started', 'w').close()\ntime.sleep(100)")
    command = [
        DOCTOR,
        "scan",
        "slow",
        "--python",
        sys.executable,
        "--timeout",
        "600",
        "--format",
        "json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as scan:
        while not Path("started").exists() and scan.poll() is None:
            time.sleep(0.05)
        scan.terminate()
        out, _ = scan.communicate(timeout=60)
    assert scan.returncode == 3 and '"verdict": "inconclusive"' in out


def test_list_imports_nothing():
    Path("loud.py").write_text("open('imported', 'w').close()")
    words = ["scan", "--list", "loud", "--python", sys.executable]
    assert doctor(*words, "--format", "json").report["libraries"][0]["name"] == "loud"
    assert "(import only)" in doctor(*words).out
    assert not Path("imported").exists()
