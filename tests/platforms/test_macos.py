"""What can be shown of macOS without one: its wheels, its messages, and its `System` on Linux."""

import ctypes
import subprocess
import sys

import psutil
import pytest
from support import ROOT, Result, doctor, environment

from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.inventory import load_errors
from interferencedoctor.inventory.binaries import is_platform_code
from interferencedoctor.inventory.packages import Packages
from interferencedoctor.inventory.refusals import refusal_in
from interferencedoctor.model.record import Record
from interferencedoctor.platforms.macos.samples import read_main_stack
from interferencedoctor.platforms.macos.system import MacOS
from interferencedoctor.rules import loader_cures
from probes import macos

# Made up, in the layout of /usr/bin/sample.
SAMPLE = """
Call graph:
    10 Thread_501   DispatchQueue_1: com.apple.main-thread  (serial)
    + 10 start  (in dyld) + 2236  [0x1]
    +   10 _PyEval_EvalFrameDefault  (in Python) + 8  [0x2]
    +     9 __kmp_join_barrier(int)  (in libomp.dylib) + 4  [0x3]
    +     ! 9 _pthread_cond_wait  (in libsystem_pthread.dylib) + 1228  [0x4]
    +     !   9 {call}  (in libsystem_kernel.dylib) + 8  [0x5]
    +     1 other  (in libother.dylib) + 4  [0x6]
    +       1 deeper  (in libother.dylib) + 4  [0x7]
    10 Thread_502
      10 thread_start  (in libsystem_pthread.dylib) + 8  [0x8]
"""


def run_as_macos(folder, text, *options):
    (folder / "app.py").write_text(text)
    command = [sys.executable, ROOT / "tests/fixtures/as_macos.py", "run", "--format=json"]
    command += ["--python", sys.executable, *options, "app.py"]
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True, timeout=60)
    return Result(done.returncode, done.stdout, done.stderr)


def test_the_watcher_survives_psutils_refusals_and_ends_the_program(tmp_path):
    result = run_as_macos(tmp_path, "import time\ntime.sleep(600)\n", "--duration=1")
    assert (result.code, result.report["watch"]["stopped"]) == (0, "duration")
    assert not psutil.pid_exists(result.report["program"]["pid"])


def test_a_crash_is_named_by_its_signal(tmp_path):
    result = run_as_macos(tmp_path, "import ctypes\nctypes.string_at(0)\n")
    (failure,) = result.report["watch"]["failures"]
    assert failure["kind"] == "crash" and "SIGSEGV" in failure["message"]


def test_a_child_that_ends_well_or_is_ended_by_the_program_is_no_failure(tmp_path):
    text = "import multiprocessing\nwith multiprocessing.Pool(2) as pool:\n    pool.map(abs, [1])\n"
    assert run_as_macos(tmp_path, text).code == 0


@pytest.mark.parametrize("call, waits", [("__psynch_cvwait", True), ("kevent", False)])
def test_a_sampled_stack_tells_a_wait_for_a_thread_from_one_for_input(call, waits):
    frames = read_main_stack(SAMPLE.format(call=call))
    assert [frame.name for frame in frames][::2] == [call, "__kmp_join_barrier(int)", "start"]
    assert [one.file for one in frames if not is_platform_code(one.file)] == ["libomp.dylib"]
    assert MacOS().is_wait_for_thread(frames[:2]) == waits


def test_dylds_images_are_listed_without_the_executable_and_the_systems(tmp_path):
    source = """
    static char *names[] = {"/python", "/usr/lib/libz.dylib", "/wheel/libomp.dylib", 0};
    unsigned _dyld_image_count(void) { return 4; }
    char *_dyld_get_image_name(unsigned index) { return names[index]; }
    """
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "dyld.so"]
    subprocess.run(command, input=source, text=True, check=True)
    assert macos.images(ctypes.PyDLL(str(tmp_path / "dyld.so"))) == ["/wheel/libomp.dylib"]


@pytest.mark.parametrize(
    "reason, is_missing",
    [
        ("image not found", True),
        ("tried: '/a/libomp.dylib' (no such file), '/b' (no such file, not in dyld cache)", True),
        ("tried: '/a/libomp.dylib' (no such file), '/b' (mach-o file, but is an incompat", False),
    ],
)
def test_a_missing_library_gets_the_folder_of_a_copy(tmp_path, reason, is_missing):
    needer, copy = tmp_path / "my trees.dylib", tmp_path / "lib/libomp.dylib"
    copy.parent.mkdir()
    needer.touch()
    copy.touch()
    message = (
        f"dlopen({needer}, 0x0006): Library not loaded: @rpath/libomp.dylib\n"
        f"  Referenced from: <0A-1B> {needer}\n  Reason: {reason}"
    )
    refusal = refusal_in([("OSError", message, "")])
    assert bool(refusal) == is_missing
    if refusal:
        process = load_errors.Process(str(needer), {}, {}, (str(tmp_path),), Packages([], ""))
        error = load_errors.explain(refusal, process)
        assert (error.name, error.needer.path) == ("libomp.dylib", str(needer))
        (cure,) = loader_cures.for_error(Record(), error)
        assert setup_of(cure).env == {"DYLD_FALLBACK_LIBRARY_PATH": str(copy.parent)}


@pytest.mark.slow
def test_scan_says_which_wheel_brings_which_openmp():
    result = doctor("scan", "--quick", "--format=json", "--python", environment("macos-wheels"))
    finding = result.finding("duplicate-runtime:openmp")
    assert finding["severity"] == "warning" and "4 different copies" in finding["title"]
    said = {line.split()[0]: line for line in finding["evidence"]}
    assert said["torch"].endswith("torch/lib/libomp.dylib")
    assert said["scikit-learn"].endswith("sklearn/.dylibs/libomp.dylib")
    assert said["faiss-cpu"].endswith("faiss/.dylibs/libomp.dylib")
    for name in ("lightgbm", "xgboost"):
        assert "/opt/homebrew/opt/libomp/lib/libomp.dylib, which is not installed" in said[name]
