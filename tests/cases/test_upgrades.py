"""`bisect` on real upgrades, from the package index."""

import pytest
from support import doctor, environment


def bisect(programs, good, bad, source, *options):
    words = [
        "--good",
        programs.write(good, "good.txt"),
        "--bad",
        bad,
        "--python",
        environment("python3.11"),
        *options,
    ]
    result = doctor(
        "bisect", "--format", "json", *words, programs.write(source), cwd=programs.folder
    )
    (finding,) = result.report["findings"]
    assert (result.code, finding["id"], finding["fixes"][0]["status"]) == (
        1,
        "package-version:numpy",
        "verified",
    )
    return finding


@pytest.mark.mechanism
def test_numpy_2_breaks_an_opencv_that_was_built_for_numpy_1(programs):
    good = "numpy==1.26.4\nopencv-python-headless==4.8.0.76\nsetuptools==69.5.1"
    finding = bisect(programs, good, environment("abi"), "import numpy\nimport cv2", "--releases")
    assert finding["fixes"][0]["pins"] == ["numpy==1.26.4"]
    assert "The first bad release is 2.0.0;" in " ".join(finding["evidence"])
    assert "compiled using NumPy 1.x" in " ".join(finding["evidence"])


@pytest.mark.timed
def test_a_newer_numpy_is_slower_at_finding_distinct_integers(programs):
    source = """
        import numpy, packaging, six, tqdm
        for _ in range(2):
            numpy.unique(numpy.arange(1_000_000))
    """
    bad = programs.write("numpy==2.4.6\npackaging==24.2\nsix==1.17.0\ntqdm==4.67.1", "bad.txt")
    finding = bisect(
        programs,
        "numpy==2.2.6\npackaging==23.2\nsix==1.16.0\ntqdm==4.66.1",
        bad,
        source,
    )
    assert (finding["fixes"][0]["pins"], finding["location"]["line"]) == (["numpy==2.2.6"], 3)
    assert finding["slowdown"]["low"] > 1.2
