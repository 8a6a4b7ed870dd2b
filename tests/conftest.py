import contextlib
import os
import signal
import subprocess

import pytest
from fixtures.build import build, compile_library
from fixtures.machines import machine, windows, wine  # noqa: F401
from fixtures.programs import Programs
from support import missing


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests' reports out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def faulty(tmp_path_factory):
    return build(tmp_path_factory.mktemp("faulty"))


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("healthy"), faulty=False)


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
    """Starts a program and waits for its first line. It and its children end with the test."""
    started = []

    def start(*command, env=None, **options):
        variables = os.environ | (env or {})
        process = subprocess.Popen(
            [*map(str, command)],
            env=variables,
            stdout=subprocess.PIPE,
            start_new_session=True,
            **options,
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
def library(programs, monkeypatch):
    """Installs a module with its own copy of the shared object, whose import makes these calls."""
    monkeypatch.setenv("PYTHONPATH", str(programs.folder / "site-packages"))

    def build(name, *calls):
        path = programs.folder / f"lib{name}.so"
        compile_library("stranger.c", path)
        lines = [
            "import ctypes",
            f"native = ctypes.CDLL({str(path)!r})",
            *(f"native.{call}()" for call in calls),
        ]
        programs.write("\n".join(lines), f"site-packages/{name}.py")
        return path

    return build


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "cases":
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("timed"):
            item.add_marker(pytest.mark.flaky(reruns=3, reruns_delay=5, only_rerun="CouldNotTell"))
