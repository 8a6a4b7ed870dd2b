"""Packages as conda and Debian install them, on constructed trees."""

import hashlib
import json

import pytest
from fixtures.build import record_package
from fixtures.records import scan_record

from interferencedoctor.inventory.packages import Packages
from interferencedoctor.model.failure import Failure
from interferencedoctor.model.trial import Trial
from interferencedoctor.rules.questions import LIBRARIES
from interferencedoctor.rules.report import diagnose

SITE = "lib/python3.12/site-packages"
FILES = [f"cv2/{name}.py" for name in ("__init__", "a", "b", "c", "typing")]


@pytest.fixture
def site(tmp_path):
    (tmp_path / SITE / "cv2").mkdir(parents=True)
    return tmp_path / SITE


def pip_over_conda(prefix, site, *more):
    paths = [
        {"_path": f"{SITE}/{file}", "sha256": hashlib.sha256(b"conda").hexdigest()}
        for file in [*FILES, *more]
    ]
    record = {"name": "libopencv", "version": "4.9", "files": [entry["_path"] for entry in paths]}
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta" / "libopencv.json").write_text(
        json.dumps(record | {"paths_data": {"paths": paths}})
    )
    for file in FILES:
        (site / file).write_text("pip")
    record_package(site, "opencv_python", dict.fromkeys(FILES, b"pip"))
    return list(Packages([str(site)], str(prefix)).clashes("cv2"))


def test_pips_opencv_over_condas(tmp_path, site):
    (finding,) = diagnose(scan_record(clashes=pip_over_conda(tmp_path, site))).findings
    assert (
        finding.id == "file-clash:cv2"
        and "The copy on disk is that of opencv-python" in finding.evidence
    )
    assert "pip uninstall -y opencv-python && conda install" in finding.fixes[1].command


def test_a_conda_package_that_pip_removed_first_is_no_clash(tmp_path, site):
    assert pip_over_conda(tmp_path, site, "opencv_python-4.9.dist-info/RECORD") == []


def test_the_file_that_an_error_names_comes_first(tmp_path, site):
    failure = Failure(
        kind="error",
        message="no DictValue",
        phase="import",
        library="cv2",
        stack=["f (x/cv2/typing.py:9)"],
    )
    trials = [Trial(subject=LIBRARIES, purpose="use", libraries=["cv2"], failure=failure)]
    report = diagnose(scan_record(clashes=pip_over_conda(tmp_path, site), trials=trials))
    assert "such as cv2/typing.py" in report.findings[0].evidence[0]


@pytest.mark.parametrize(
    "info", ["opencv-4.6.0.egg-info", "opencv-4.6.0-py3.11.egg-info", "opencv-4.6.0.dist-info"]
)
def test_debian_lists_no_files(tmp_path, site, info):
    (site / info).mkdir()
    (site / info / "top_level.txt").write_text("cv2\n")
    (site / "cv2" / "core.so").touch()
    package = Packages([str(site)], str(tmp_path)).owning(str(site / "cv2" / "core.so"))
    assert (package.name, package.version, package.modules) == ("opencv", "4.6.0", {"cv2"})
