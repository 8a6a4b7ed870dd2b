"""Programs that fail with real libraries, at the versions that tools/environments.py pins."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from fixtures import field
from fixtures.scans import gaps, only, scan, two_cpus, verified
from support import doctor, environment, missing


@pytest.fixture(scope="module")
def display():
    if not shutil.which("Xvfb"):
        missing("Xvfb")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def told(finding):
    return " ".join(finding["evidence"])


def accused(result):
    return [entry["id"] for entry in result.report["findings"] if entry["severity"] != "note"]


@pytest.mark.mechanism
def test_h5py_is_answered_by_the_hdf5_of_netcdf4(programs):
    result = programs.run("--verify", programs.write(field.SCALES), python="hdf5")
    finding = result.finding("import-order:h5py+netCDF4")
    assert (result.code, finding["culprit"], finding["victims"]) == (1, "netCDF4", ["h5py"])
    assert verified(finding)[0]["code"] == "import h5py"
    assert all(
        word in told(finding)
        for word in ("h5py 3.11.0 takes", "netcdf4 1.7.1.post1's libhdf5_hl", "H5DS")
    )


def test_without_verify_that_is_a_lead(programs):
    result = programs.run(programs.write(field.SCALES), python="hdf5")
    lead = result.finding("unexplained:program")
    assert (result.code, accused(result), lead["location"]["line"]) == (3, [], 4)
    assert "Lead: h5py 3.11.0 takes" in told(lead)
    assert "run --verify" in lead["advice"][0]


@pytest.mark.mechanism
def test_opencv_points_qt_at_its_own_plugins(programs, display):
    result = programs.run("--verify", programs.write(field.QT_WINDOW), python="qt", env=display)
    finding = result.finding("environment:cv2")
    assert (result.errors, finding["victims"], finding["location"]["line"]) == (
        ["environment:cv2"],
        ["PyQt5"],
        1,
    )
    code = verified(finding)[0]["code"]
    assert code.index("import cv2") < code.index("QT_QPA_PLATFORM_PLUGIN_PATH")
    assert "QT_QPA_FONTDIR" not in code


def test_qt_without_a_display_accuses_nobody(programs, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    result = programs.run("--verify", programs.write(field.QT_WINDOW), python="qt-headless")
    assert (result.code, accused(result)) == (3, [])
    assert "platform plugin" in told(result.finding("unexplained:program"))


@two_cpus
def test_numba_ends_a_forked_child(programs):
    script = programs.write(field.NUMBA_FORK)
    finding = programs.run("--verify", script, python="layers").finding("fork:numba")
    spawn, layer = verified(finding)
    assert ("spawn" in spawn["code"], layer["env"]) == (
        True,
        {"NUMBA_THREADING_LAYER": "workqueue"},
    )
    assert "SIGTERM" in told(finding)


@two_cpus
@pytest.mark.parametrize("command", ["run", "scan"])
def test_the_cure_for_a_float_mode_holds_in_numpys_threads(programs, command):
    source = field.SUBNORMALS
    if command == "run":
        result = programs.run("--verify", programs.write(source), python="subnormals")
    else:
        result = scan("ctranslate2", python=environment("subnormals"))
    fix = result.finding("float-mode:ctranslate2")["fixes"][0]
    if fix["status"] != "verified":
        # The right answer takes arithmetic on subnormal numbers, which on some CPUs is slow.
        assert command == "run" and result.report["host"]["subnormal_cost"] > 2
        assert fix["status"] == "harmful" and "as long" in fix["result"]
        shown = doctor("report", programs.write(result.out, "saved.json")).out
        assert "No harmless fix was found" in shown
    cure = fix["code"]
    python = environment("subnormals") / "bin" / "python"
    assert subprocess.check_output([python, "-c", f"{cure}\n{source}"], text=True) == "0\n"


def test_each_onnxruntime_wheel_is_offered_with_what_it_keeps(programs):
    script = programs.write(field.PROVIDERS)
    finding = programs.run(script, python="providers").finding("file-clash:onnxruntime")
    gpu, cpu = finding["fixes"]
    assert gpu["command"].endswith("install onnxruntime-gpu==1.23.2")
    assert "alone has libonnxruntime_providers_cuda" in gpu["note"]
    assert cpu["command"].endswith("install onnxruntime==1.23.2") and "gives up" in cpu["note"]
    proved = programs.run("--verify", script, python="providers").finding("file-clash:onnxruntime")
    assert [fix["command"] for fix in verified(proved)] == [gpu["command"]]


def test_imshow_spins_after_pyav(programs, display):
    result = programs.run(
        "--verify",
        "--hang-after",
        "2",
        programs.write(field.SHOW_IMAGE),
        python="window",
        env=display,
    )
    finding = result.finding("import-order:av+cv2")
    assert (finding["culprit"], finding["location"]["line"]) == ("av", 5)
    assert "libxcb" in finding["stack"][0] and "each bundle their own libxcb" in told(finding)
    assert "cv2.imshow" in verified(finding)[0]["code"]
    assert "MAIN_FREE" not in result.out, "NumPy puts these variables back before its import ends"


def test_that_spin_is_no_pass_when_stopped_or_attached_to(programs, display):
    script = programs.write(field.SHOW_IMAGE)
    stopped = programs.run("--duration", "6", script, python="window", env=display)
    command = [environment("window") / "bin" / "python", script]
    with subprocess.Popen(command, env=os.environ | display, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(2)
        attached = doctor("attach", "--format", "json", process.pid)
        process.kill()
    for result in (stopped, attached):
        finding = result.finding("unexplained:program")
        assert (result.code, finding["culprit"], finding["location"]["line"]) == (1, None, 5)


def test_pyproj_crashes_after_osmium_and_a_scan_says_that_it_only_imported_them(programs):
    script = programs.write(field.PROJECTION)
    assert verified(
        programs.run("--verify", script, python="projection").finding("import-order:osmium+pyproj")
    )
    scanned = scan("osmium", "pyproj", python=environment("projection"))
    assert (scanned.code, "only imported" in gaps(scanned)) == (3, True)


def test_a_scan_loads_the_submodule_that_clashes():
    finding = only(
        scan("scipy", "highspy", "--quick", python=environment("pybind")), "import-order"
    )
    assert all(word in told(finding) for word in ("already registered", "No order works"))
    assert not [fix for fix in finding["fixes"] if "import" in (fix["code"] or "")]


@two_cpus
def test_openblas_cannot_start_its_threads(programs):
    script = programs.write(field.THREAD_LIMIT)
    command = [
        *(field.NOT_ROOT if os.getuid() == 0 else []),
        environment("hdf5") / "bin" / "python",
        script,
    ]
    result = programs.run("--verify", *command, python="hdf5")
    finding = result.finding("oversubscription:numpy")
    assert verified(finding)[0]["env"] == {"OPENBLAS_NUM_THREADS": "1"}
    assert "pthread_create failed" in told(finding)
    assert result.report["steps"][0].get("wrapper", []) == command[:-2]


@two_cpus
def test_a_thread_count_that_numba_raises_fails_a_check(programs):
    script = programs.write(field.RESIZED)
    result = programs.run("--verify", script, python="ml", env={"OMP_NUM_THREADS": 1})
    finding = result.finding("thread-count:numba")
    assert (accused(result), finding["victims"]) == (["thread-count:numba"], ["torch"])
    assert "torch.set_num_threads(1)" in verified(finding)[0]["code"]


def test_a_thread_count_that_the_program_sets_accuses_no_library(programs):
    script = programs.write(
        """
        import torch, numba
        torch.set_num_threads(1 + numba.get_num_threads())
        assert torch.get_num_threads() == 1
        """
    )
    assert not accused(programs.run(script, python="ml", env={"OMP_NUM_THREADS": 1}))


def test_a_plain_run_says_that_opencv_was_built_for_numpy_1(programs):
    result = programs.run(programs.write("import numpy\nimport cv2"), python="abi")
    finding = result.finding("package-version:numpy")
    assert (result.code, finding["victims"]) == (1, ["cv2"])
    assert "opencv-python-headless 4.8.1.78 was built for NumPy 1" in finding["title"]
    assert finding["fixes"][0]["command"] == "pip install 'numpy<2'"


@two_cpus
def test_a_model_that_gunicorn_preloads_hangs_its_worker(programs):
    programs.write(field.PRELOADED, "model.py")
    client = f"{sys.executable} {programs.path('client.py')} socket 1 2"
    server = ["gunicorn", "--preload", "--bind=unix:socket", "model:application"]
    options = ["--verify", "--hang-after", "2", "--load", client]
    result = programs.run(*options, *server, python="preload")
    finding = result.finding("fork:xgboost")
    assert "Booting worker" not in told(finding)
    # This XGBoost imports pkg_resources, and does not declare it.
    assert any(pin.startswith("setuptools==") for pin in result.report["steps"][0]["pins"])
    dropped, limited = verified(finding)
    assert (dropped["dropped"], limited["env"]) == (["--preload"], {"OMP_NUM_THREADS": "1"})
    assert not [fix for fix in finding["fixes"] if "multiprocessing" in (fix["code"] or "")]


def test_a_wild_pointer_is_the_programs_own(programs):
    script = programs.write(field.WILD_POINTER)
    result = programs.run("--verify", script)
    lead = result.finding("unexplained:program")
    assert (result.code, accused(result), lead["culprit"], lead["location"]["line"]) == (
        3,
        [],
        None,
        3,
    )
    assert "without scipy" in told(lead) and "program's own" in lead["advice"][0]


@pytest.mark.parametrize("options", [[], ["--verify"]])
def test_nvrtc_leaves_the_calling_thread_a_locale_of_its_own(programs, options):
    result = programs.run(
        *options, programs.write(field.COMPILED_KERNEL), python="nvrtc", env={"LANG": "C.UTF-8"}
    )
    assert result.code != 0 and "own code" not in result.out and "program's own" not in result.out
    if options:
        finding = result.finding("environment:nvidia")
        assert (finding["location"]["line"], "uselocale" in verified(finding)[0]["code"]) == (
            5,
            True,
        )
    else:
        assert "nvidia had changed" in told(result.finding("unexplained:program"))


@pytest.mark.parametrize("options", [[], ["--verify"]])
@pytest.mark.mechanism
def test_a_crash_that_faulthandler_would_cure_is_still_seen(programs, options):
    result = programs.run(*options, programs.write(field.JAVA_APPLICATION), python="java")
    finding = result.finding("unexplained:program")
    assert result.code != 0 and "own code" not in result.out and "program's own" not in result.out
    assert not options or verified(finding)[0]["env"] == {"PYTHONFAULTHANDLER": "1"}
