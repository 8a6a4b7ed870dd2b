"""The healthy twins raise nothing, and what a scan of them costs."""

import statistics

import pytest
from fixtures.scans import ONE_CPU, examined, faults, only, quota, scan_fixtures, two_cpus

pytestmark = [pytest.mark.timed, two_cpus]


def test_a_healthy_pair_passes(healthy):
    result = scan_fixtures(healthy, "callpin victim")
    assert result.report["findings"] == []
    result.assert_passes()
    assert result.report["verdict"] == "clear"
    assert result.report["experiments"]
    assert result.report["ruled_out"]


@pytest.mark.parametrize(
    "names",
    [
        "loadpin wrapper callpin escaper spinner endless masker resizer dragger metronome victim",
        "early late third codec_old codec_new forker flusher rounder meddler twofold broken "
        "metronome",
    ],
)
def test_no_twin_raises_anything(healthy, names):
    result = scan_fixtures(healthy, names)
    assert examined(result) == set(names.split())
    assert (result.report["findings"], result.report["failures"]) == ([], [])


def test_two_runtimes_that_get_along_are_a_note(healthy):
    result = scan_fixtures(healthy, "team_left team_right")
    assert (only(result, "duplicate-runtime")["severity"], faults(result)) == ("note", [])


@pytest.mark.parametrize("name", ["crowder", "teamer"])
def test_a_pool_that_sleeps_suits_several_workers(healthy, name):
    assert not faults(scan_fixtures(healthy, f"{name} metronome", "--workers", "2"))


def test_a_pool_within_the_quota_raises_nothing(healthy):
    with quota(1) as prefix:
        assert not faults(scan_fixtures(healthy, "spender metronome", prefix=prefix))


def test_keeping_to_the_mask_from_taskset_raises_nothing(healthy):
    assert not scan_fixtures(healthy, "escaper victim", prefix=ONE_CPU).report["findings"]


@pytest.mark.slow
def test_processes_grow_linearly_with_healthy_libraries(healthy):
    few, many = (
        scan_fixtures(healthy, " ".join(healthy.copies("metronome", count))) for count in (5, 50)
    )
    assert (len(examined(many)), faults(many)) == (50, [])
    # Ten times the libraries: every pair would take over a hundred times the processes.
    assert many.report["processes_started"] <= 15 * few.report["processes_started"]


CHURNER = """
import resource

def work_churn(context):
    log = open({log!r}, "a", buffering=1)

    def call():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        buffers = [b"x" * 2**21 for _ in range(4)]
        del buffers
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before, file=log)

    return call
"""


def test_a_workload_that_allocates_keeps_its_memory_between_timed_calls(healthy, tmp_path):
    probe, log = tmp_path / "churner.py", tmp_path / "page-faults"
    probe.write_text(CHURNER.format(log=str(log)))
    assert not faults(scan_fixtures(healthy, "metronome", f"--probe={probe}"))
    assert statistics.median(map(int, log.read_text().split())) == 0
