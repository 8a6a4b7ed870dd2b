"""What `scan` examines, and how far it goes."""

import os
import shutil
import subprocess
import sys

import pytest
from fixtures.build import record_package
from fixtures.scans import (
    ONE_CPU,
    assert_refused,
    examined,
    faults,
    gaps,
    scan,
    scan_fixtures,
    two_cpus,
)
from support import doctor, environment


@two_cpus
def test_quick_sees_a_pin_and_times_nothing(faulty):
    result = scan_fixtures(faulty, "loadpin victim", "--quick")
    assert result.finding("affinity:loadpin")["slowdown"] is None
    assert result.report["experiments"] == []
    assert result.code != 0


def test_quick_never_says_clear(healthy):
    result = scan_fixtures(healthy, "loadpin victim", "--quick")
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")


def test_with_one_cpu_it_says_what_cannot_be_measured(faulty):
    result = scan_fixtures(faulty, "loadpin victim", prefix=ONE_CPU)
    assert (result.code, faults(result)) == (3, [])
    assert "CPU" in gaps(result)


def test_a_spent_budget_lists_what_was_not_reached(healthy):
    result = scan_fixtures(healthy, " ".join(healthy.copies("victim", 30)), "--budget", "1")
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")
    assert "budget" in gaps(result) or "time" in gaps(result)


def test_an_empty_environment_is_no_pass():
    result = scan(python=environment("python3.11"))
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")


def test_list_imports_nothing(tmp_path):
    (tmp_path / "telltale.py").write_text("open(__file__ + '.imported', 'w').close()")
    result = doctor(
        "scan", "--list", "--python", sys.executable, "telltale", env={"PYTHONPATH": tmp_path}
    )
    assert result.code == 0
    assert "telltale" in result.out
    assert not (tmp_path / "telltale.py.imported").exists()


def test_package_names_work_in_any_case():
    result = doctor(
        "scan", "--list", "--python", environment("demo"), "OpenCV-Python", "Scikit_Learn"
    )
    assert result.code == 0
    assert ("cv2" in result.out, "sklearn" in result.out, "tvm" in result.out) == (
        True,
        True,
        False,
    )


def test_all_finds_the_packages_with_native_code(faulty):
    result = scan("--all", "--quick", python=environment("python3.11"), env=faulty.env)
    assert {"codec_old", "codec_new", "team_left", "team_right"} <= examined(result)
    assert "twofold" not in examined(result)
    assert "import-order" in {finding["mechanism"] for finding in result.report["findings"]}


def test_the_finance_package_is_not_taken_for_tvm(tmp_path):
    (tmp_path / "tvm").mkdir()
    (tmp_path / "tvm" / "__init__.py").touch()
    record_package(tmp_path, "tvm", {"tvm/__init__.py": b""})
    assert_refused(scan("tvm", env={"PYTHONPATH": tmp_path}), "finance", "apache-tvm")
    unnamed = scan("--quick", env={"PYTHONPATH": tmp_path})
    assert "tvm" not in examined(unnamed)
    assert "finance" in gaps(unnamed)


@pytest.mark.slow
@two_cpus
def test_a_runtime_only_tvm_is_started_through_its_library():
    result = scan("tvm", "--quick", python=environment("demo"), env={"TVM_USE_RUNTIME_LIB": 1})
    assert result.report["failures"] == []
    assert result.finding("affinity:tvm")["evidence"]


def test_the_users_own_media_are_decoded(tmp_path):
    python = environment("demo") / "bin" / "python"
    make = (
        "import cv2, numpy; frame = numpy.zeros((64, 64, 3), 'uint8');"
        "cv2.imwrite('still.png', frame);"
        "video = cv2.VideoWriter('clip.avi', cv2.VideoWriter_fourcc(*'MJPG'), 25, (64, 64));"
        "[video.write(frame) for _ in range(6)]; video.release()"
    )
    subprocess.run([python, "-c", make], cwd=tmp_path, check=True)
    result = scan(
        "cv2", "--quick", "--video", "clip.avi", "--image", "still.png", python=python, cwd=tmp_path
    )
    assert (examined(result), result.report["failures"]) == ({"cv2"}, [])


@pytest.mark.parametrize("option", ["--video", "--image"])
def test_media_that_cannot_be_decoded_are_refused(tmp_path, option):
    (tmp_path / "garbage.bin").write_bytes(bytes(range(256)) * 8)
    result = scan("cv2", option, "garbage.bin", python=environment("demo"), cwd=tmp_path)
    assert (result.code, result.out) == (2, "")
    assert "garbage.bin" in result.err.strip().splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sklaern"], ["sklaern", "sklearn"]),
        (["torch"], ["not installed"]),
        (["json", "--video", "absent.mp4"], ["absent.mp4"]),
        (["json", "--image", "."], ["."]),
        (["json", "--output", "absent/r.json"], ["absent"]),
        (["json", "--output", "r.docx"], [".json"]),
        (["--probe", "absent.py"], ["absent.py"]),
        (["--probe", "unparsable.py"], ["unparsable.py"]),
        (["--probe", "empty.py"], ["work_"]),
        (["json", "--workers", "0"], ["--workers"]),
        (["json", "--budget", "-1"], ["--budget"]),
    ],
)
def test_bad_input_is_refused(tmp_path, arguments, words):
    (tmp_path / "unparsable.py").write_text("def work_(")
    (tmp_path / "empty.py").touch()
    assert_refused(scan(*arguments, cwd=tmp_path), *words)


@pytest.mark.parametrize(
    "python", ["absent/python", os.path.dirname(__file__), __file__, shutil.which("true")]
)
def test_a_bad_interpreter_is_refused(python):
    assert_refused(scan(python=python), python)
