"""Known faults of real libraries, at the versions that tools/environments.py pins."""

import pytest
from fixtures.scans import CPUS, faults, only, quota, scan, status, two_cpus, verified
from support import environment

pytestmark = two_cpus


def scan_in(name, *arguments, **options):
    return scan(*arguments, python=environment(name), **options)


def cures(finding, text):
    return any(text in f"{fix['env']} {fix['code']}" for fix in verified(finding))


@pytest.mark.timed
@pytest.mark.mechanism
def test_a_bare_scan_ranks_the_tvm_pin_first():
    result = scan_in("demo")
    finding = result.report["findings"][0]
    assert (result.code, finding["id"], finding["severity"]) == (1, "affinity:tvm", "error")
    assert "cv2" in finding["victims"]
    assert (finding["fixes"][0]["env"], finding["fixes"][0]["status"]) == (
        {"TVM_BIND_THREADS": "0"},
        "verified",
    )
    assert "verified" not in (
        status(finding, TVM_NUM_THREADS="1"),
        status(finding, OMP_NUM_THREADS="1"),
    )
    assert not cures(finding, "threadpool_limits")


@pytest.mark.timed
def test_mkl_pins_the_caller_under_kmp_affinity():
    finding = scan_in("demo", "mkl", "cv2", env={"KMP_AFFINITY": "compact"}).finding("affinity:mkl")
    assert (finding["severity"], finding["victims"]) == ("error", ["cv2"])
    assert cures(finding, "KMP_AFFINITY")


@pytest.mark.timed
@pytest.mark.parametrize(
    ("name", "library", "cure"),
    [
        ("demo", "numpy", "OPENBLAS_THREAD_TIMEOUT"),
        ("ml", "onnxruntime", "allow_spinning"),
    ],
)
@pytest.mark.mechanism
def test_an_idle_pool_spins_into_opencv(name, library, cure):
    finding = scan_in(name, library, "cv2", "--thorough").finding(f"spin:{library}")
    assert (finding["severity"], finding["victims"]) == ("warning", ["cv2"])
    assert cures(finding, cure)


@pytest.mark.timed
def test_pytorchs_spin_is_cured_or_where_it_is_slight_left_in_doubt():
    """It costs OpenCV 1.6x on some hosts and 1.2x on others, which is too little to confirm."""
    result = scan_in("ml", "torch", "cv2", "--thorough")
    timings = result.report["experiments"]
    (timing,) = (
        entry
        for entry in timings
        if (entry["pattern"], entry["culprit"]) == ("alternating", "torch")
    )
    if "spin:torch" in faults(result) or timing["slowdown"]["ratio"] >= 1.4:
        finding = result.finding("spin:torch")
        assert (finding["severity"], finding["victims"]) == ("warning", ["cv2"])
        assert cures(finding, "OMP_WAIT_POLICY")
    else:
        assert f"{timing['workload']} with PyTorch" in [
            gap["check"] for gap in result.report["skipped"]
        ]


@pytest.mark.mechanism
def test_intel_and_llvm_openmp_abort_together():
    finding = only(scan_in("demo", "libiomp", "libomp", "--quick"), "duplicate-runtime")
    assert finding["severity"] == "error"
    assert all(word in " ".join(finding["evidence"]) for word in ("Error #15", "intel-openmp"))
    assert "KMP_DUPLICATE_LIB_OK is no cure" in " ".join(finding["advice"])


def test_a_library_between_them_that_silences_the_abort_does_not_hide_it():
    assert scan_in("demo", "libiomp", "sklearn", "libomp", "--quick").errors == [
        "duplicate-runtime:libiomp+libomp"
    ]


@pytest.mark.mechanism
def test_a_child_hangs_after_kmeans():
    assert verified(scan_in("demo", "sklearn", "--thorough").finding("fork:sklearn"))


@pytest.mark.mechanism
def test_gevent_flushes_subnormals_to_zero():
    assert "float-mode:gevent" in scan_in("gevent", "gevent", "--quick").errors


@pytest.mark.mechanism
def test_highspy_and_ortools_import_in_no_order():
    finding = only(
        scan_in("highs", "highspy", "ortools.linear_solver.pywraplp", "--quick"), "import-order"
    )
    assert finding["severity"] == "error"
    assert all(
        word in " ".join(finding["evidence"])
        for word in ("undefined symbol", "libhighs", "No order works")
    )
    assert not [fix for fix in finding["fixes"] if "import highspy" in (fix["code"] or "")]
    assert "separate processes" in finding["advice"][0]


@pytest.mark.mechanism
def test_numba_raises_the_thread_count_of_torch():
    result = scan_in("ml", "torch", "numba", "--quick", env={"OMP_NUM_THREADS": 1})
    assert "torch" in result.finding("thread-count:numba")["victims"]


@pytest.mark.mechanism
def test_two_opencv_wheels_own_the_same_files():
    evidence = " ".join(scan_in("clash", "cv2", "--quick").finding("file-clash:cv2")["evidence"])
    assert all(
        pin in evidence for pin in ("opencv-python==4.10.0.84", "opencv-python-headless==4.13.0.92")
    )


@pytest.mark.timed
@pytest.mark.mechanism
def test_openblas_is_throttled_under_a_quota_of_one_cpu():
    with quota(1) as prefix:
        finding = scan_in("demo", "numpy", prefix=prefix).finding("quota:numpy")
    assert status(finding, OPENBLAS_NUM_THREADS="1") == "verified"


@pytest.mark.timed
@pytest.mark.mechanism
def test_two_workers_oversubscribe_openblas():
    finding = scan_in("demo", "numpy", "--workers", "2").finding("oversubscription:numpy")
    assert status(finding, OPENBLAS_NUM_THREADS=str(len(CPUS) // 2)) == "verified"


def test_variables_set_at_import_are_notes():
    result = scan_in("demo", "sklearn", "cv2", "--quick")
    for library, variable in [("sklearn", "KMP_INIT_AT_FORK"), ("cv2", "LD_LIBRARY_PATH")]:
        finding = result.finding(f"environment:{library}")
        assert finding["severity"] == "note"
        assert variable in " ".join(finding["evidence"])
