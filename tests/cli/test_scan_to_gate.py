import subprocess
import sys
from pathlib import Path

import pytest
from fixtures.build import build
from fixtures.scans import status
from support import doctor

import interferencedoctor


@pytest.mark.timed
def test_scan_then_saved_report_then_fixes_then_a_passing_gate(tmp_path, monkeypatch):
    fixtures = build(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(fixtures.folder))
    scan = [
        "scan",
        *fixtures.arguments("callpin", "victim"),
        "--python",
        sys.executable,
        "--format=json",
        "--workers=1",
    ]
    assert status(doctor(*scan).finding("affinity:callpin"), CALLPIN_BIND="0") == "verified"
    assert doctor("report", "--fixes", "fixes.sh", "-o", "before.json").code == 1
    assert "export CALLPIN_BIND=0" in Path("fixes.sh").read_text()
    cured = doctor(
        *scan, "-o", "after.json", prefix=["sh", "-c", '. ./fixes.sh && exec "$@"', "sh"]
    )
    cured.assert_passes()
    differences = doctor("compare", "before.json", "after.json", "--format", "json").report[
        "differences"
    ]
    assert "affinity:callpin" in [difference["name"] for difference in differences]


def test_the_api_returns_a_report_and_leaves_its_caller_alone(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PYTHONPATH", str(build(tmp_path).folder))
    report = interferencedoctor.scan(
        "flusher", python=sys.executable, quick=True, ignore=["float-mode:flusher"]
    )
    assert isinstance(report, interferencedoctor.Report) and report.redacted
    assert [(finding.id, finding.accepted) for finding in report.findings] == [
        ("float-mode:flusher", "ignored")
    ]
    assert "flusher" not in sys.modules and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "keywords", [{"libraries": ["no_such_thing"]}, {"workers": 0}, {"baseline": "gone.json"}]
)
def test_the_api_raises_on_bad_input(keywords):
    with pytest.raises(interferencedoctor.UsageError):
        interferencedoctor.scan(python=sys.executable, **keywords)


def test_the_api_does_not_import_threadpoolctl():
    code = "import sys; from interferencedoctor import *; sys.exit('threadpoolctl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
