"""Real libraries in combinations that are known to do no harm."""

import pytest
from fixtures.scans import CPUS, scan, two_cpus
from support import environment

pytestmark = [pytest.mark.timed, two_cpus]


def test_with_binding_off_nothing_lasts():
    """Covers a TVM kernel, one NumPy matmul and one MKL call, each followed by OpenCV."""
    result = scan(
        "tvm", "cv2", "mkl", "numpy", python=environment("demo"), env={"TVM_BIND_THREADS": 0}
    )
    lasting = [entry for entry in result.report["experiments"] if entry["pattern"] == "lasting"]
    result.assert_passes()
    assert "cv2" in {entry["victim"] for entry in lasting}
    assert not [
        entry for entry in lasting if (entry["stage"], entry["verdict"]) == ("confirm", "slower")
    ]


def test_opencv_by_itself_is_not_slowed():
    result = scan("cv2", python=environment("old"))
    assert result.errors == []
    assert {entry["mechanism"] for entry in result.report["findings"]} <= {
        "environment",
        "oversubscription",
        "fork",
    }


@pytest.mark.skipif(len(CPUS) != 2, reason="with more CPUs, TVM's kernels use its pool")
def test_on_two_cpus_the_kernel_is_harmless_and_the_pool_query_is_the_trigger():
    result = scan("tvm", "--quick", python=environment("demo"))
    assert result.finding("affinity:tvm")["trigger"] == "tvm.runtime.num_threads()"
