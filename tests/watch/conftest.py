import contextlib
import os
import signal
import subprocess
import textwrap

import pytest
from fixtures.build import compile_library
from support import ROOT, doctor, environment, missing


class Programs:
    """The programs in tests/programs, and others written on the spot."""

    def __init__(self, folder):
        self.folder = folder

    def path(self, name):
        return ROOT / "tests" / "programs" / name

    def line(self, name, mark):
        """The number of the line that ends in that comment."""
        lines = self.path(name).read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))

    def write(self, source, name="program.py"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    def run(self, *arguments, python="demo", **options):
        python = environment(python)
        return doctor("run", "--python", python, "--format", "json", *arguments, cwd=self.folder, **options)


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path)


@pytest.fixture
def two_cpus():
    """A prefix that confines a command to two CPUs, so that a test means the same on any host."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        missing("a second CPU")
    return ["taskset", "-c", ",".join(map(str, cpus))]


@pytest.fixture
def start():
    """Starts a program and waits for its first line of output. It ends with the test, and so do its children."""
    started = []

    def start(*command, env=None, **options):
        variables = os.environ | (env or {})
        process = subprocess.Popen(
            [*map(str, command)], env=variables, stdout=subprocess.PIPE, start_new_session=True, **options
        )
        started.append(process)
        assert process.stdout.readline()
        return process

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def library(programs):
    """Makes a module that wraps its own copy of the shared object, and makes these calls as it is imported."""

    def build(name, *calls):
        path = programs.folder / f"lib{name}.so"
        compile_library("stranger.c", path)
        lines = ["import ctypes", f"native = ctypes.CDLL({str(path)!r})", *(f"native.{call}()" for call in calls)]
        programs.write("\n".join(lines), f"{name}.py")
        return path

    return build
