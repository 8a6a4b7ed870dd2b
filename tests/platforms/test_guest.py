"""Judges again the records of `make guest`: a real kernel, 16 emulated CPUs, SMT and cgroup v2."""

import gzip
import tempfile
from pathlib import Path

import pytest

from interferencedoctor.report import storage
from interferencedoctor.rules.report import diagnose

pytestmark = pytest.mark.parametrize("command", ["scan", "run", "attach"])


def judged(setup, command):
    packed = Path(__file__).with_name("guest") / f"{setup}-{command}.json.gz"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        report = diagnose(storage.load(path).record)
    assert (report.host.online_cpus, report.host.cores) == (16, 8)
    return report


def faults(report):
    return [finding for finding in report.findings if finding.severity != "note"]


@pytest.mark.parametrize(
    ("setup", "culprit", "mask"), [("half", "halfpin", "0-7"), ("cores", "libgomp", "0-1")]
)
def test_a_pin_to_half_the_cpus_or_to_the_two_of_one_core(command, setup, culprit, mask):
    (finding,) = faults(judged(setup, command))
    assert finding.id == f"affinity:{'unknown' if command == 'attach' else culprit}"
    assert f"CPUs allowed 0-15 -> {mask}" in finding.evidence


def test_a_cpuset_is_no_pin(command):
    report = judged("cpuset", command)
    assert (report.host.mask, report.host.cpuset, report.host.quota, faults(report)) == (
        "4-7",
        "4-7",
        None,
        [],
    )
    assert command != "attach" or "its cgroup allows no others" in report.ruled_out[0]


@pytest.mark.parametrize(
    ("setup", "cpus", "period_ms"), [("nested", 1, 100), ("fraction", 0.5, 50)]
)
def test_a_quota_of_an_ancestor_or_of_a_fraction(command, setup, cpus, period_ms):
    report = judged(setup, command)
    assert (report.host.quota, report.host.quota_period_ms, report.host.thread_budget()) == (
        cpus,
        period_ms,
        1,
    )
    assert [finding.mechanism for finding in faults(report)] == ["quota"]
