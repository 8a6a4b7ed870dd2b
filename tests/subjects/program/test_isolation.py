"""Trials leave no trace: no file changes and no process is left.

That holds for root, for an ordinary user, and where views are refused.
"""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest
from fixtures.build import compile_library
from fixtures.systems import USER, System, processes_with

from interferencedoctor.platforms import current
from interferencedoctor.platforms.interface import Family
from interferencedoctor.platforms.linux import tracer
from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.platforms.trees import Limit
from interferencedoctor.stages import Unprotected
from interferencedoctor.subjects.program import folder_copies
from interferencedoctor.subjects.program.child import Child
from interferencedoctor.subjects.program.options import RunOptions

WITH_VIEWS = pytest.mark.parametrize("system", ["root", "user"], indirect=True)
WITHOUT_VIEWS = pytest.mark.parametrize("system", ["refusing"], indirect=True)
EVERYWHERE = pytest.mark.parametrize("system", ["root", "user", "refusing"], indirect=True)
KNOBS = 'REMEDIES = [{"for": "tune", "env": {"KNOB": "1"}}]'
TRAINING = """
import ctypes, glob, os, subprocess
assert sorted(glob.glob("ckpt/*")) == ["ckpt/1", "ckpt/2"]
assert open("results.csv").read() == "old\\n"
open("ckpt/3", "w").close()
ctypes.CDLL(None).unlink(b"ckpt/1")
subprocess.run("echo new >> results.csv", shell=True, check=True)
os.rename("ckpt", "ckpt.old")
assert sorted(os.listdir("ckpt.old")) == ["2", "3"] and open("results.csv").read() == "old\\nnew\\n"
"""
DAEMON = """
import os, sys, time
if not os.fork():
    os.setsid()
    if not os.fork():
        os.closerange(0, 3)
        name = os.path.expanduser("~/daemon")
        os.execve("/bin/sh", ["sh", "-c", "while sleep 1; do :; done", name], {})
    os._exit(0)
os.wait()
"""


@pytest.fixture
def system(request):
    base = Path(tempfile.mkdtemp())  # pytest's own folders are closed to other users
    system = System(base, request.param)
    yield system
    for process in daemons(system):
        process.kill()
    shutil.rmtree(base)


def daemons(system):
    return processes_with(str(system.home / "daemon"))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def prepare_training(system):
    system.write("ckpt/1", "one")
    system.write("ckpt/2", "two")
    system.write("results.csv", "old\n")


def assert_every_run_reaches_the_end(system, source, *options, **keywords):
    """Tune the program, and also assert that no file changes."""
    script = system.write("program.py", f"{textwrap.dedent(source)}\nprint('figure: 1')")
    knobs = system.write("knobs.py", KNOBS)
    before = system.files()
    result = system.doctor(
        "tune", "--probe", knobs, "--metric", r"figure: (1)", *options, script, **keywords
    )
    assert result.code == 0, result.report["skipped"]
    runs = result.runs
    assert len(runs) >= 2 and not any(run.get("failure") for run in runs), runs
    assert system.files() == before
    return result


@EVERYWHERE
def test_every_run_starts_from_the_users_files_and_changes_none(system):
    prepare_training(system)
    source = f"{TRAINING}assert os.getuid() == {system.uid}"
    result = assert_every_run_reaches_the_end(system, source, "--check", "grep new results.csv")
    (line,) = [line for line in result.err.splitlines() if "thrown away" in line]
    assert "the first too" in line and "databases and other hosts are not protected" in line


@EVERYWHERE
def test_the_first_run_of_verify_is_a_trial_too(system):
    prepare_training(system)
    system.write("program.py", TRAINING)
    before = system.files()
    result = system.doctor("run", "--verify", "program.py")
    assert (result.code, system.files()) == (0, before)


@WITH_VIEWS
def test_the_client_sees_its_own_trials_files(system):
    system.write("site/old", "")
    before = system.files()
    server = (
        "import socket, time; open('site/new', 'x'); "
        "s = socket.create_server(('127.0.0.1', 0)); time.sleep(60)"
    )
    client = "test -e site/new && rm site/old"
    result = system.doctor("run", "--verify", "--load", client, system.write("server.py", server))
    assert (result.code, result.report["findings"]) == (0, [])
    assert before.items() <= system.files().items() and not (system.project / "site/new").exists()


@WITH_VIEWS
def test_files_elsewhere_and_on_other_mounts_are_private_too(system):
    for name in ("../notes", "../disk/kept", "../single"):
        system.write(name, "old")
    for name in ("mounted/hidden", "file", "fixed/kept"):
        system.write(name, "")
    system.mounts += [
        "mount --bind ../disk mounted",
        "mount --bind ../single file",
        "mount --bind -o ro fixed fixed",
    ]
    shared_memory = Path("/dev/shm", system.base.name)
    source = f"""
        import errno, multiprocessing, os, tempfile
        for path in [os.path.expanduser("~/notes"), "mounted/kept", "file"]:
            with open(path, "r+") as file:
                assert file.read() == "old", path
                file.write("new")
        for path in ["beside", tempfile.gettempdir() + "/left", {str(shared_memory)!r}]:
            open(path, "x").close()
        os.replace(tempfile.mkstemp()[1], os.path.expanduser("~/moved"))
        assert not os.access("fixed/kept", os.W_OK)
        assert os.write(7, b"new") and open("../log").read() == "oldnew"
        multiprocessing.Lock(), os.openpty()
        open("/dev/null", "w"), open("/sys/devices/system/cpu/online")
    """
    system.write("../log", "old")
    assert_every_run_reaches_the_end(system, source, redirection="7>>../log")
    assert not shared_memory.exists()


@WITH_VIEWS
def test_no_mount_of_a_view_reaches_the_host(system):
    # As under systemd, but within the test's own namespace.
    system.mounts.append("mount --make-rshared /")
    source = """
        import os
        outside = open(f"/proc/{os.getppid()}/mountinfo").read()
        assert "shared:" in outside and "interference-doctor-" not in outside
    """
    assert system.doctor("run", "--verify", system.write("program.py", source)).code == 0


@WITH_VIEWS
def test_a_mount_that_takes_no_overlay_is_read_only_and_named(system):
    system.write("../deep/0/kept", "old")
    for level in (1, 2):  # the kernel stacks no third overlay
        lower, layer = system.home / f"deep/{level - 1}", system.home / f"deep/{level}"
        options = f"lowerdir={lower},upperdir={layer}/upper,workdir={layer}/work"
        system.mounts += [
            f"mkdir {layer}",
            f"mount -t tmpfs none {layer}",
            f"mkdir {layer}/upper {layer}/work",
        ]
        system.mounts.append(f"mount -t overlay -o {options} none {layer}")
    source = """
        import os
        assert open("../deep/2/kept").read() == "old" and not os.access("../deep/2/kept", os.W_OK)
        open("../deep/1/kept", "a").close()
    """
    result = system.doctor("run", "--verify", system.write("program.py", source))
    assert (result.code, f"it cannot write in {system.home}/deep/2." in result.err) == (0, True)


@pytest.mark.parametrize("system", ["user"], indirect=True)
def test_a_user_writes_where_a_group_may_and_nowhere_else(system):
    shared = system.base / "data" / "team" / "runs"
    shared.mkdir(parents=True)
    (shared / "log").write_text("old")
    for path, mode in [(shared, 0o2775), (shared / "log", 0o664)]:
        os.chown(path, 0, USER + 1)
        path.chmod(mode)
    source = """
        import os, sys
        os.chdir("../../data/team/runs")
        with open("log", "a") as log:
            log.write("new")
        assert open("log").read() == "oldnew"
        os.mkdir("next")
        assert not any(os.access(path, os.W_OK) for path in ["..", "/", "/etc", "/etc/passwd"])
    """
    assert_every_run_reaches_the_end(system, source)


@WITH_VIEWS
def test_sockets_and_fifos_still_lead_to_their_other_ends(system):
    os.mkfifo(system.home / "fifo")
    with (
        socket.socket(socket.AF_UNIX) as server,
        open(system.home / "fifo", "r+b", buffering=0) as fifo,
    ):
        server.bind(str(system.home / "socket"))
        server.listen(100)
        for name in ("fifo", "socket"):
            (system.home / name).chmod(0o666)
        source = """
            import os, socket
            socket.socket(socket.AF_UNIX).connect("../socket")
            os.write(os.open("../fifo", os.O_WRONLY | os.O_NONBLOCK), b"x")
        """
        assert_every_run_reaches_the_end(system, source)
        assert fifo.read(3) == b"xxx"


@pytest.mark.slow
@WITH_VIEWS
def test_a_hang_in_a_view_has_its_stack(system):
    script = system.write(
        "program.py", "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()"
    )
    result = system.doctor("run", "--verify", "--duration", "1", script)
    (stack,) = result.report["program"]["stacks"].values()
    assert stack[-1].endswith("program.py:4)")


@WITHOUT_VIEWS
def test_without_a_view_caches_and_temporary_files_do_not_stop_it(system):
    system.write("../data", "input")
    source = """
        import os, tempfile
        assert open("../data").read() == "input"
        os.makedirs(os.environ["XDG_CACHE_HOME"] + "/models", exist_ok=True)
        open(os.environ["XDG_CACHE_HOME"] + "/models/weights", "w").close()
        os.mkdir(tempfile.gettempdir() + "/work")
        open(tempfile.gettempdir() + "/work/part", "x").close()
        open(os.path.dirname(__file__) + "/beside", "x").close()
        os.makedirs(os.path.expanduser("~"), exist_ok=True)
    """
    assert_every_run_reaches_the_end(system, source)


@WITHOUT_VIEWS
@pytest.mark.parametrize("command", [["run", "--verify"], ["tune"]])
def test_without_a_view_a_write_elsewhere_is_held_back_and_stops_it(system, command):
    system.write("../results.csv", "old"), system.write("../checkpoint", "old")
    source = """
        import ctypes, os
        ctypes.CDLL(None).unlink(b"%s")
        os.system("echo new >> ../results.csv")
    """
    script = system.write("program.py", source % (system.home / "checkpoint"))
    before = system.files()
    result = system.doctor(*command, script)
    reasons = " ".join(gap["reason"] for gap in result.report["skipped"])
    assert (result.code, result.report["findings"], system.files()) == (3, [], before)
    for told in (result.err, reasons):
        assert all(word in told for word in ("/checkpoint", "/results.csv", "--in-place"))


@pytest.mark.parametrize("system", ["root", "refusing"], indirect=True)
def test_in_place_every_run_writes_to_the_real_files(system):
    script = system.write(
        "program.py", "print(file=open('../runs', 'a'), flush=True)\nprint('figure: 1')"
    )
    knobs = system.write("knobs.py", KNOBS)
    result = system.doctor(
        "tune", "--in-place", "--probe", knobs, "--metric", "figure: (1)", script
    )
    assert len((system.home / "runs").read_text()) == len(result.runs) >= 3
    assert "every run writes to the real files" in result.err


@pytest.fixture
def copies(tmp_path, monkeypatch):
    """Run a shell command as a trial in the working folder `project`, without a view."""
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "results").write_text("old")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    reaper = Reaper()

    def run(command):
        trials = folder_copies.FolderCopies(RunOptions(["sh"], verify=True), reaper, "refused")
        with trials.workspace() as workspace:
            child = workspace.start(command)
            child.ended.wait()
        return child.exit_code

    yield run
    reaper.close()


def test_a_folder_that_is_too_large_to_copy_may_only_be_read(copies, monkeypatch):
    monkeypatch.setattr(folder_copies, "LIMIT", Limit(megabytes=0, files=10))
    assert copies("cat results") == 0
    with pytest.raises(Unprotected, match="project/results.* over 0 MB or 10 files.*--in-place"):
        copies("echo new > results")
    assert Path("results").read_text() == "old"


def test_where_calls_cannot_be_held_the_first_runs_writes_are_searched_for(copies, monkeypatch):
    monkeypatch.setattr(current.system, "can_filter_writes", lambda: False)
    assert copies("echo new > results; mkdir ~/.cache; echo > ~/.cache/model") == 0
    assert Path("results").read_text() == "old"
    with pytest.raises(Unprotected, match="wrote .*/notes.*--in-place"):
        copies("echo new > ~/notes")


@WITHOUT_VIEWS
def test_the_imports_of_a_plain_run_are_tried_without_a_view_too(system):
    assert plain_run_of_a_failing_import(system) > 1


@WITH_VIEWS
def test_the_imports_of_a_plain_run_are_tried_in_a_view(system):
    assert plain_run_of_a_failing_import(system) == 1


def plain_run_of_a_failing_import(system):
    """Return how many imports of a library have written to the real files."""
    site = system.home / "site-packages"
    source = "print(file=open('imports', 'a'), flush=True)\nimport os\nos.abort()"
    system.write(site / "brittle" / "__init__.py", source)
    compile_library("stranger.c", site / "brittle" / "_native.so")
    system.mounts.append(f"export PYTHONPATH={shlex.quote(str(site))}")
    result = system.doctor("run", system.write("program.py", "import brittle"))
    assert any(trial["subject"] == "libraries" for trial in result.runs)
    return len((system.project / "imports").read_text())


@pytest.mark.parametrize(
    ("system", "options"),
    [("user", []), ("refusing", []), ("root", ["--in-place"])],
    indirect=["system"],
)
def test_no_daemon_outlives_its_trial(system, options):
    none_yet = """
import psutil, os
name = os.path.expanduser("~/daemon")
assert not [p for p in psutil.process_iter(["cmdline"]) if name in (p.info["cmdline"] or [])]
"""
    assert_every_run_reaches_the_end(system, none_yet + DAEMON, *options)
    assert daemons(system) == []


@pytest.mark.parametrize("system", ["user"], indirect=True)
@pytest.mark.parametrize(
    ("number", "options"),
    [(signal.SIGINT, []), (signal.SIGKILL, []), (signal.SIGKILL, ["--in-place"])],
)
def test_nothing_is_left_when_the_doctor_is_stopped(system, number, options):
    script = system.write("program.py", f"{DAEMON}time.sleep(600)")
    with system.start_doctor("tune", *options, script) as running:
        assert eventually(lambda: daemons(system))
        family = psutil.Process(running.pid).children(recursive=True)
        running.send_signal(number)
        running.communicate(timeout=60)
    assert eventually(lambda: not daemons(system) and not any(map(is_alive, family)))
    assert list(system.temporary.iterdir()) == []


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("system", ["root"], indirect=True)
def test_a_plain_run_keeps_its_files_and_its_daemon(system):
    result = system.doctor("run", system.write("program.py", f"{DAEMON}open('made', 'x')"))
    assert (system.project / "made").exists() and daemons(system)
    assert "thrown away" not in result.err


def test_the_reader_of_registers_gives_up_on_a_thread_that_never_runs(start):
    sleeper = start("sh", "-c", "echo; exec sleep 600")
    done = subprocess.run(
        [sys.executable, tracer.__file__, "circles", str(sleeper.pid)], timeout=60
    )
    assert done.returncode != 0
    assert "TracerPid:\t0" in Path(f"/proc/{sleeper.pid}/status").read_text()


def test_preparing_a_child_does_not_count_as_its_time():
    def prepare():
        while time.process_time() < 0.5:
            pass

    before = time.perf_counter()
    child = Child(["true"], Family(), prepare)
    child.ended.wait()
    assert child.began >= before + 0.5 and child.spent.cpu < 0.5
