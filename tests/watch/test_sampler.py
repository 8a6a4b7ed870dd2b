"""The sampler of native code, on real threads in a small C library."""

import errno
import platform
import subprocess
import sys
import time

import pytest
from fixtures.build import compile_library
from support import missing

from interferencedoctor.inventory.packages import Packages
from interferencedoctor.model.code import time_in
from interferencedoctor.platforms import os_errors
from interferencedoctor.platforms.linux import perf_events, registers
from interferencedoctor.watch.code import code_of
from interferencedoctor.watch.libraries import Libraries
from interferencedoctor.watch.sampler import Sampler
from interferencedoctor.watch.watcher import Watcher


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    path = tmp_path_factory.mktemp("busy") / "libbusy.so"
    compile_library("busy.c", path, "-s")
    return path


@pytest.fixture
def no_profiler(monkeypatch):
    def refuse(tid):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(perf_events, "_open", refuse)


def sampled(library, statement, may_stop=True, reads_subnormals=False):
    """Return the code that a process was found in, the misses, and the watcher."""
    source = f"import ctypes, time; native = ctypes.CDLL({str(library)!r}); {statement}"
    missed = []
    with (
        subprocess.Popen([sys.executable, "-Sc", source]) as process,
        os_errors.recorded_in(missed),
    ):
        watcher = Watcher(process.pid, Sampler(may_stop, reads_subnormals))
        while process.poll() is None:
            watcher.look()
            watcher.pause(time.sleep, time.perf_counter() + 0.05)
        watcher.stop_sampling()
    samples = [sample for look in watcher.looks for sample in look.samples]
    return code_of(samples, {}, Libraries(Packages([], ""))), missed, watcher


def assert_mostly(code, activity, symbol):
    assert (code[0].activity, code[0].symbol) == (activity, symbol)
    assert code[0].object.endswith("libbusy.so") and code[0].seconds > 0.7 * time_in(code)


def test_the_function_is_named(busy):
    code, missed, _ = sampled(busy, "native.crunch(900)")
    assert_mostly(code, "work", "crunch")
    assert missed == []


def test_a_stripped_function_does_not_get_its_neighbours_name(busy):
    assert_mostly(sampled(busy, "native.crunch_in_hiding(900)")[0], "work", "")


def test_polling_is_told_from_work_by_its_instructions(busy):
    assert_mostly(sampled(busy, "native.start_polling(); time.sleep(0.9)")[0], "spin", "")


def test_a_trial_stops_threads_where_the_profiler_is_refused(busy, no_profiler):
    code, missed, watcher = sampled(busy, "native.crunch(900)")
    assert_mostly(code, "work", "crunch")
    sleeps = [thread.voluntary for look in watcher.looks[3:-2] for thread in look.threads.values()]
    assert missed == [] and sum(sleeps) < code[0].samples / 4


def test_the_users_own_run_is_never_stopped(busy, no_profiler, monkeypatch):
    monkeypatch.delattr(registers.Tracer, "read")
    code, missed, _ = sampled(busy, "native.crunch(500)", may_stop=False, reads_subnormals=True)
    assert not any(one.object for one in code)
    assert [(miss.check, miss.detail) for miss in missed] == [
        ("samples", "Permission denied (perf_event_open)")
    ]


@pytest.mark.parametrize("function, share", [("crunch_subnormals", 1), ("crunch", 0)])
def test_the_flag_for_subnormal_numbers_is_read(busy, function, share):
    if platform.machine() != "x86_64":
        missing("an x86-64 CPU")
    code, _, _ = sampled(
        busy, f"5e-324 * time.time(); native.{function}(1500)", reads_subnormals=True
    )
    assert code[0].symbol == function and abs(code[0].subnormal - share) < 0.2
