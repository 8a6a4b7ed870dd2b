"""The user's own run goes on until it ends, or until the user ends it."""

import json
import os
import signal
import subprocess

import psutil
import pytest
from support import DOCTOR, environment

SAVES = """
    import signal, sys, time
    got = []
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda number, frame: got.append(signal.Signals(number).name))
    print("ready", file=sys.stderr, flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(1)
    print("saving", file=sys.stderr)
    print(*got, file=open("saved", "w"))
"""
TWO_WRITERS = """
    import lmdb, multiprocessing, time
    def write(name, seconds, has_lock):
        with lmdb.open("db").begin(write=True) as transaction:
            has_lock.set()
            time.sleep(seconds)
            transaction.put(name, b"x")
    has_lock = multiprocessing.Event()
    first = multiprocessing.Process(target=write, args=(b"first", 12, has_lock))
    first.start()
    has_lock.wait()
    write(b"second", 0, has_lock)
    first.join()
    print("entries:", lmdb.open("db").stat()["entries"])
"""


def start(programs, source, *prefix):
    command = [
        *prefix,
        DOCTOR,
        "run",
        "--format",
        "json",
        "--python",
        environment("python3.11"),
        programs.write(source),
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        command, cwd=programs.folder, text=True, start_new_session=True, **pipes
    )


def wait_for(running, words):
    assert any(words in line for line in running.stderr)


def kill_job(pid, number):
    """As a scheduler does, whatever the groups."""
    doctor = psutil.Process(pid)
    for process in [*doctor.children(recursive=True), doctor]:
        process.send_signal(number)


@pytest.mark.parametrize("send", [os.kill, os.killpg, kill_job])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGUSR1"])
def test_a_signal_reaches_the_program_once_and_the_doctor_reports(programs, send, name):
    with start(programs, SAVES) as running:
        wait_for(running, "ready")
        send(running.pid, getattr(signal, name))
        report = json.loads(running.communicate(timeout=60)[0])
    assert (programs.folder / "saved").read_text() == f"{name}\n"
    assert not [finding for finding in report["findings"] if finding["fails"]]
    assert running.returncode == (0 if name == "SIGUSR1" else 3)


def test_a_program_that_dies_of_a_signal_to_the_doctor_has_not_failed(programs):
    with start(
        programs, "import sys, time\nprint('ready', file=sys.stderr)\ntime.sleep(60)"
    ) as running:
        wait_for(running, "ready")
        running.send_signal(signal.SIGUSR2)
        report = json.loads(running.communicate(timeout=60)[0])
    assert (running.returncode, report["program"]["ended"]) == (3, "interrupted")
    assert not [finding for finding in report["findings"] if finding["fails"]]


def test_a_signal_that_is_ignored_stays_so(programs):
    source = "import signal\nprint(signal.getsignal(signal.SIGHUP) == signal.SIG_IGN)"
    with start(programs, source, "nohup") as running:
        assert running.communicate(timeout=60)[1].splitlines()[-1] == "True"


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_hang_is_told_of_and_waited_out_until_a_signal_comes(programs, library, number):
    library("stuck")
    with start(programs, "import stuck\nstuck.native.deadlock()") as running:
        wait_for(running, "may be hung")
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(2)
        running.send_signal(number)
        report = json.loads(running.communicate(timeout=60)[0])
    assert (running.returncode, report["findings"][0]["location"]["line"]) == (1, 2)


@pytest.mark.slow
def test_a_writer_that_waits_for_a_lock_is_left_to_finish(programs):
    result = programs.run(programs.write(TWO_WRITERS), python="writers")
    assert "entries: 2" in result.err
    assert (result.code, result.report["watch"]["failures"]) == (0, [])
