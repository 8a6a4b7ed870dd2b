"""Records `scan --quick`, `run` and `attach` in each setup.

It runs in the guest, as `inside.py FIXTURES [SETUP ...]`.
"""

import gzip
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

_RECORDS, _GROUPS = Path("/mnt"), Path("/sys/fs/cgroup")
_DOCTOR = [sys.executable, "-m", "interferencedoctor"]
_PROGRAM = """\
import ctypes, sys, time
import kit
kit.Pool("early").run(1000)  # these threads keep the first mask
{culprit}
import victim
print(flush=True)
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    victim.pool.native.run(ctypes.c_long(40_000_000))
"""


@dataclass(frozen=True)
class Setup:
    culprit: str = "pass"  # a line of the program
    scanned: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    limits: dict[str, str] = field(default_factory=dict)  # of its cgroup
    inner: str = ""  # a group without limits inside that one


SETUPS = {
    "half": Setup("import halfpin", ("halfpin",)),
    "cores": Setup(
        'ctypes.CDLL("libgomp.so.1")',
        ("libgomp",),
        {"OMP_PROC_BIND": "true", "OMP_PLACES": "cores"},
    ),
    "cpuset": Setup(limits={"cpuset.cpus": "4-7"}),
    "nested": Setup(limits={"cpu.max": "100000 100000"}, inner="inner"),
    "fraction": Setup(limits={"cpu.max": "25000 50000"}),
}


def _confined(name: str, setup: Setup) -> list[str]:
    """Make the setup's cgroup. Return a prefix that runs a command in it."""
    group = _GROUPS / name
    (group / setup.inner).mkdir(parents=True)
    for limit, value in setup.limits.items():
        (group / limit).write_text(value)
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / setup.inner / "cgroup.procs")]


def _record(name: str, setup: Setup, fixtures: str) -> None:
    prefix = _confined(name, setup)
    env = os.environ | setup.variables | {"PYTHONPATH": fixtures}
    program = Path("/run/program.py")
    program.write_text(_PROGRAM.format(culprit=setup.culprit))

    def keep(prefix: list[str], command: str, *arguments: str) -> None:
        words = [*prefix, *_DOCTOR, command, "--format=json", *arguments]
        done = subprocess.run(words, env=env, cwd="/run", stdout=subprocess.PIPE)
        (_RECORDS / f"{name}-{command}.json.gz").write_bytes(gzip.compress(done.stdout, mtime=0))
        print(f"{name}, {command}: exit {done.returncode}", flush=True)

    python = f"--python={sys.executable}"
    libraries = [f"--probe={fixtures}/victim.py", *(setup.scanned or ["zlib"])]
    keep(prefix, "scan", "--quick", "--timeout=600", python, *libraries)
    keep(prefix, "run", python, "--hang-after=120", str(program), "8")
    with subprocess.Popen(
        [*prefix, sys.executable, program, "600"], env=env, stdout=subprocess.PIPE
    ) as target:
        assert target.stdout and target.stdout.readline()
        keep([], "attach", "--duration=5", str(target.pid))
        target.kill()


def main() -> None:
    fixtures, *names = sys.argv[1:]
    (_GROUPS / "cgroup.subtree_control").write_text("+cpu +cpuset")
    for name in names or SETUPS:
        _record(name, SETUPS[name], fixtures)
    print("All recorded")


if __name__ == "__main__":
    main()
