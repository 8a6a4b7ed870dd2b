"""`attach` from the host, to a process in real PID, mount and cgroup namespaces."""

import os
import subprocess

import psutil
import pytest
from fixtures import cgroups
from fixtures.build import HERE
from fixtures.scans import quota
from support import doctor, environment, missing

from interferencedoctor.platforms.cgroup import find_quota
from interferencedoctor.platforms.linux.system_calls import wait_of

CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def contained(start, tmp_path):
    """Starts a program in a container whose environment is at a path where the host has nothing."""
    if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        missing("the right to make namespaces")

    def contained(*words):
        (tmp_path / "env").mkdir()
        script = 'mount --bind "$0" "$1" && inside=$1 && shift && exec "$inside/bin/python" "$@"'
        outer = start(*CONTAINER, "sh", "-c", script, environment("demo"), tmp_path / "env", *words)
        return psutil.Process(outer.pid).children()[0].pid

    return contained


def attach(pid, seconds):
    return doctor("attach", "--format", "json", "--duration", seconds, pid)


@pytest.mark.slow
def test_a_child_stuck_after_fork(programs, contained):
    pid = contained(programs.path("forked.py"))
    (child,) = psutil.Process(pid).children()
    while not (wait := wait_of(child.pid, child.pid)) or wait.has_timeout or child.cpu_percent(0.3):
        pass
    finding = attach(pid, 3).finding("fork:sklearn")
    assert finding["location"]["line"] == programs.line("forked.py", "stuck")


@pytest.mark.slow
@pytest.mark.timed
def test_a_pin_has_its_suspects_and_their_versions(programs, contained):
    result = attach(contained(programs.path("pinned.py"), "long"), 1.5)
    findings = result.report["findings"]
    (finding,) = [finding for finding in findings if finding["mechanism"] == "affinity"]
    libraries = result.report["environment"]["libraries"]
    versions = {library["name"]: library["version"] for library in libraries}
    assert (result.code, result.report["skipped"]) == (1, [])
    assert "tvm" in finding["suspects"] and versions["tvm"] and versions["cv2"]


def test_a_sidecar_does_not_take_its_own_quota_for_the_targets(start):
    if not cgroups.available() or os.geteuid():
        missing("the right to make cgroups")
    with quota(0.5) as for_target, quota(1.5) as for_sidecar:
        target = start(*for_target, "sh", "-c", "echo; exec sleep 60")
        folder = find_quota(target.pid).folder
        kind = "cgroup2" if (folder / "cpu.max").exists() else f"cgroup -o {folder.parent.name}"
        remount = f'umount -R /sys/fs/cgroup && mount -t {kind} none /sys/fs/cgroup && exec "$@"'
        sidecar = [*for_sidecar, "unshare", "--cgroup", "--mount", "sh", "-c", remount, "sh"]
        result = doctor("attach", "--format", "json", "--duration", 0.3, target.pid, prefix=sidecar)
        target.kill(), target.wait()
    assert result.report["host"]["quota"] == 0.5


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is for x86")
def test_the_wait_of_a_32_bit_process(start, tmp_path):
    flags = ["-m32", "-nostdlib", "-static", "-fno-pie", "-fno-stack-protector"]
    subprocess.run(
        ["cc", *flags, HERE / "native" / "wait32.c", "-o", tmp_path / "wait32"], check=True
    )
    try:
        process = psutil.Process(start(tmp_path / "wait32").pid)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    while process.status() == psutil.STATUS_RUNNING:
        pass
    wait = wait_of(process.pid, process.pid)
    assert wait.is_private and not wait.has_timeout
