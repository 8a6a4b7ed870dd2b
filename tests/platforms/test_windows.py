"""The faults of Windows, on real wheels under Wine."""

import shutil

import pytest
from fixtures.machines import emulated_python

pytestmark = pytest.mark.emulated

QT_FIRST = "from PyQt5 import QtCore\nimport onnxruntime\n"
TORCH_THEN_MKL = """
import ctypes, pathlib, sys
import torch

(path,) = pathlib.Path(sys.prefix, "Library", "bin").glob("mkl_rt*.dll")
mkl, size = ctypes.CDLL(str(path)), 500
left, result = torch.ones(size, size), torch.empty(size, size)
left @ left
given, out = ctypes.c_void_p(left.data_ptr()), ctypes.c_void_p(result.data_ptr())
one = ctypes.c_float(1)
mkl.cblas_sgemm(101, 111, 111, size, size, size, one, given, size, given, size, one, out, size)
"""


def told(finding):
    return " ".join([finding["title"], *finding["evidence"]])


def test_qts_old_runtime_is_named_and_shown_to_be_the_cause(windows):
    program = windows.write("app.py", QT_FIRST)
    result = windows.examine("run", "--verify", "--repro=../repro", program, python="windows-qt")
    finding = result.finding("shared-library:PyQt5")
    assert r"PyQt5\Qt5\bin\msvcp140.dll (file version 14.26" in told(finding)
    assert "This order works: onnxruntime, PyQt5" in finding["evidence"]
    cure = finding["fixes"][0]
    assert cure["status"] == "verified" and r"system32\msvcp140.dll" in cure["code"].lower()

    (script,) = (windows.folder / "../repro").glob("*.py")
    python = emulated_python("windows-qt")
    assert windows.python(script, python=python).code == 1
    assert windows.python(script, "--fix", python=python).code == 0


@pytest.fixture
def plugin(windows):
    """An extension module and one of the two DLLs that it needs, apart from their package."""
    qt = emulated_python("windows-qt").parent.parent / "Lib/site-packages/PyQt5"
    shutil.copy(qt / "QtXml.pyd", windows.folder)
    shutil.copy(qt / "Qt5/bin/Qt5Xml.dll", windows.folder)
    return windows.write("app.py", "import QtXml")


def test_a_missing_dll_is_named_with_a_copy_that_would_do(windows, plugin):
    result = windows.examine("run", plugin, python="windows-qt")
    finding = result.finding("shared-library:Qt5Core")
    assert "needs Qt5Core.dll, which the loader cannot find" in finding["title"]
    assert r"PyQt5\Qt5\bin\Qt5Core.dll" in finding["fixes"][0]["code"]


@pytest.mark.slow
def test_a_missing_entry_point_is_named_with_the_dll_that_won(windows, plugin):
    shutil.copy(windows.folder / "Qt5Xml.dll", windows.folder / "Qt5Core.dll")
    result = windows.examine("run", plugin, python="windows-qt")
    (id,) = result.errors
    assert "lacks the entry point ?" in result.finding(id)["title"]
    assert "The loader took Qt5Core.dll" in told(result.finding(id))


@pytest.mark.slow
def test_a_deadlock_in_a_library_is_a_hang_with_its_stack(windows):
    text = "from PyQt5.QtCore import QMutex\nlock = QMutex()\nlock.lock()\nlock.lock()\n"
    program = windows.write("app.py", text)
    result = windows.examine("run", "--hang-after=1", program, python="windows-qt")
    finding = result.finding("unexplained:program")
    assert "hangs inside PyQt5" in finding["title"] and finding["location"]["line"] == 4
    assert any("Qt5Core.dll" in frame for frame in finding["stack"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "wait",
    [
        "QtCore.QThread.sleep(7)",
        "QtCore.QTimer.singleShot(7000, app.quit); app.exec()",
        "import threading; threading.Event().wait(7)",
    ],
)
def test_an_idle_program_is_not_hung(windows, wait):
    text = f"from PyQt5 import QtCore\napp = QtCore.QCoreApplication([])\n{wait}\n"
    result = windows.examine(
        "run", "--hang-after=1", windows.write("app.py", text), python="windows-qt"
    )
    assert (result.code, result.report["watch"]["exit_code"]) == (0, 0)


@pytest.mark.slow
def test_two_copies_of_intels_openmp_are_named_with_their_owners(windows):
    result = windows.examine(
        "run", windows.write("app.py", TORCH_THEN_MKL), python="windows-openmp"
    )
    (id,) = result.errors
    assert id.startswith("duplicate-runtime") and "OMP: Error #15" in told(result.finding(id))
    copies = [one for one in result.report["environment"]["runtimes"] if one["kind"] == "kmp"]
    assert sorted(copy["package"] for copy in copies) == ["intel-openmp", "torch"]
