"""However a scan ends, no process and no file of its own is left."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from fixtures.scans import scan, two_cpus
from support import DOCTOR, Result


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return value


class RunningScan:
    """A scan in a working folder of its own, by which even its orphans are known."""

    def __init__(self, folder, fixtures, names, *arguments, env=None):
        self.folder, self.scratch = folder, folder / "scratch"
        self.scratch.mkdir(parents=True)
        command = [DOCTOR, "scan", "--python", sys.executable, "--format", "json", *arguments]
        self.process = psutil.Popen(
            command + fixtures.arguments(*names.split()),
            env=os.environ | fixtures.env | {"TMPDIR": str(self.scratch)} | (env or {}),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell ignores Ctrl-C in its background jobs, and they pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def workers(self, status=None):
        with contextlib.suppress(psutil.Error):
            found = [child for child in self.process.children() if "worker" in child.cmdline()]
            return [worker for worker in found if status in (None, worker.status())]
        return []

    def leftovers(self):
        processes = [
            process.pid
            for process in psutil.process_iter(["cwd"])
            if process.info["cwd"] == str(self.folder)
        ]
        return processes + list(self.scratch.iterdir())

    def finish(self):
        out, err = self.process.communicate(timeout=300)
        assert until(lambda: not self.leftovers(), 20), self.leftovers()
        assert "Traceback" not in err, err
        return Result(self.process.returncode, out, err)


def test_ctrl_c_keeps_the_results_so_far(faulty, tmp_path):
    names = " ".join(["flusher", *faulty.copies("victim", 20)])
    scan = RunningScan(tmp_path, faulty, names, "--output", "report.json")
    assert any(line.startswith("Found") for line in scan.process.stderr)
    os.killpg(scan.process.pid, signal.SIGINT)
    result = scan.finish()
    assert (result.code, result.errors) == (1, ["float-mode:flusher"])
    assert result.report["skipped"]
    assert json.loads((tmp_path / "report.json").read_text())["findings"]


def test_ctrl_c_before_any_result_is_no_pass(faulty, tmp_path):
    scan = RunningScan(tmp_path, faulty, "broken metronome", env={"BROKEN": "hang"})
    assert until(scan.workers)
    os.killpg(scan.process.pid, signal.SIGINT)
    result = scan.finish()
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")


@two_cpus
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_frozen_worker_dies_with_the_doctor(faulty, tmp_path, ending):
    scan = RunningScan(tmp_path, faulty, "endless victim")
    assert until(lambda: scan.workers(psutil.STATUS_STOPPED))
    scan.process.send_signal(ending)
    assert scan.finish().code != 0


@pytest.mark.timed
@two_cpus
def test_a_workers_own_child_dies_with_the_doctor(faulty, tmp_path):
    scan = RunningScan(tmp_path, faulty, "forker", env={"FORKER_CHILD": "spin"})
    assert until(
        lambda: len(scan.process.children(recursive=True)) > len(scan.process.children()) > 1
    )
    scan.process.kill()
    assert scan.finish().code == -signal.SIGKILL


@pytest.mark.slow
@two_cpus
def test_a_worker_killed_at_a_random_moment_accuses_nobody(healthy, tmp_path):
    def attempt(seed):
        """Whether a worker was there to kill."""
        chance = random.Random(seed)
        scan = RunningScan(tmp_path / str(seed), healthy, "loadpin metronome", "--seed", str(seed))
        until(scan.workers)
        time.sleep(chance.uniform(0, 0.8))
        workers = until(lambda: scan.workers() or scan.process.poll() is not None)
        killed = False
        if workers is not True:
            with contextlib.suppress(psutil.NoSuchProcess):
                chance.choice(workers).kill()
                killed = True
        result = scan.finish()
        assert result.code in (0, 3), (seed, result.errors)
        assert not result.report["findings"], seed
        return killed

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(attempt, range(100))) >= 50


def test_a_process_in_a_session_of_its_own_ends_with_the_scan(programs):
    starts = "subprocess.Popen(['sleep', '600'], start_new_session=True, stdout=-3, stderr=-3).pid"
    programs.write(
        f"import subprocess\nprint({starts}, file=open({str(programs.folder / 'pids')!r}, 'a'))",
        "daemon.py",
    )
    scan("daemon", "--quick", env={"PYTHONPATH": programs.folder})
    pids = list(map(int, (programs.folder / "pids").read_text().split()))
    assert pids and all(
        not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie" for pid in pids
    )


@pytest.mark.slow
def test_the_timeout_bounds_an_interpreter_that_is_slow_to_start(programs):
    programs.write(
        "import sys, time\nif 'inventory' in sys.orig_argv: time.sleep(600)", "sitecustomize.py"
    )
    assert (
        "did not answer in 3 s"
        in scan("zlib", "--timeout", 3, env={"PYTHONPATH": programs.folder}).err
    )
