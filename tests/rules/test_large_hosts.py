"""Rules, thread budgets and layouts on hosts of 8 to 128 CPUs.

Every record here is constructed, not measured.
"""

import io

import pytest
from fixtures.records import scan_record, timing
from hypothesis import given, settings
from hypothesis import strategies as some
from rich.console import Console

from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.model.host import Host
from interferencedoctor.model.observations import Change, Thread
from interferencedoctor.model.timing import Conditions
from interferencedoctor.report.render import render, terminal
from interferencedoctor.rules.diagnosis import Diagnosis
from interferencedoctor.rules.report import diagnose
from interferencedoctor.scanning.setup import workload_scale
from interferencedoctor.words import cpu_list, cpu_set

HOSTS = {
    "8 CPUs": (8, 8, "0-7"),
    "72 CPUs with SMT": (72, 36, "0-71"),
    "128 CPUs with SMT": (128, 64, "0-127"),
    "one socket of two, with its siblings": (128, 64, "0-31,64-95"),
    "every other CPU": (96, 48, cpu_list(range(1, 96, 2))),
}


@pytest.fixture(params=HOSTS)
def host(request):
    online, cores, mask = HOSTS[request.param]
    return Host(name="constructed", online_cpus=online, cores=cores, mask=mask)


def slowed(host, pattern, culprit, victim, verdict="slower", **after):
    usual = {
        "mask": host.mask,
        "reach": host.mask,
        "threads": host.cpus,
        "working": host.cpus,
        "demand": host.cpus,
    }
    ratios = [25 if verdict == "slower" else 1] * 6
    conditions = {"before": Conditions(**usual), "after": Conditions(**usual | after)}
    return timing(ratios, pattern=pattern, culprit=culprit, victim=victim, **conditions)


def ids(host, *timings):
    return [finding.id for finding in diagnose(scan_record(*timings, host=host)).findings]


def proposed(host, slow):
    diagnosis = Diagnosis(scan_record(slow, host=host))
    return [setup_of(candidate).env for candidate in diagnosis.candidates(diagnosis.findings[0])]


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_narrowed_mask_is_the_cause_and_the_smaller_pool_its_effect(host, share):
    kept = sorted(cpu_set(host.mask))[: max(1, int(host.cpus * share))]
    pinned = slowed(
        host, "lasting", "tvm", "cv2", mask=cpu_list(kept), reach=cpu_list(kept), threads=len(kept)
    )
    assert ids(host, pinned) == ["affinity:tvm"]


def test_a_sparse_mask_is_not_a_narrowed_one(host):
    assert ids(host, slowed(host, "lasting", "tvm", "cv2", verdict="clear")) == []
    assert ids(host, slowed(host, "lasting", "tvm", "cv2")) == ["unexplained:tvm"]


def test_a_host_full_of_spinning_threads(host):
    spinning = slowed(host, "alternating", "numpy", "cv2", burn_after_call=host.cpus - 1)
    assert ids(host, spinning) == ["spin:numpy"]


def test_a_smaller_pool_under_the_same_mask_is_a_thread_count(host):
    assert ids(host, slowed(host, "lasting", "torch", "cv2", threads=1, working=1)) == [
        "thread-count:torch"
    ]


@pytest.mark.parametrize("workers", [2, 5, 200])
def test_workers_share_the_allowed_cpus(host, workers):
    crowded = slowed(
        host, "workers", "numba", "numba", callers=workers, working=workers * host.cpus
    )
    assert {"NUMBA_NUM_THREADS": str(max(1, len(cpu_set(host.mask)) // workers))} in proposed(
        host, crowded
    )


@pytest.mark.parametrize(("quota", "threads"), [(0.5, "1"), (2.5, "2"), (6, "6")])
def test_a_quota_sets_the_budget_whatever_the_size_of_the_host(host, quota, threads):
    host.quota = quota
    throttled = slowed(host, "quota", "numba", "numba", throttled=1)
    assert ids(host, throttled) == ["quota:numba"]
    assert {"NUMBA_NUM_THREADS": threads} in proposed(host, throttled)


@settings(derandomize=True, deadline=None)
@given(
    some.sets(some.integers(0, 127), min_size=8),
    some.none() | some.floats(0.1, 256),
    some.integers(1, 256),
)
def test_a_budget_is_the_most_threads_that_fit(cpus, quota, workers):
    budget = Host(mask=cpu_list(cpus), quota=quota).thread_budget(workers)
    room = min(len(cpus), quota or len(cpus))
    assert cpu_set(cpu_list(cpus)) == cpus
    assert budget == 1 or budget * workers <= room
    assert (budget + 1) * workers > room


def test_each_cpu_of_a_large_host_gets_as_much_work_as_one_of_four(host):
    assert workload_scale(host.cpus) / host.cpus >= workload_scale(4) / 4


def test_a_report_stays_short_however_many_threads_there_are(host):
    cpus = sorted(cpu_set(host.mask))
    first = str(cpus[0])
    record = scan_record(
        slowed(host, "lasting", "tvm", "cv2", mask=first, reach=first),
        host=host,
        changes=[
            Change(
                kind="mask", before=host.mask, after=first, owner="tvm", step="a constructed step"
            )
        ],
        threads=[
            Thread(process="tvm", tid=100 + cpu, name="python", pool="tvm", mask=str(cpu))
            for cpu in cpus
        ],
    )
    report, screen = diagnose(record), io.StringIO()
    terminal.show(report, Console(file=screen, width=80), "error")
    lines = screen.getvalue().splitlines()
    assert len(lines) < 60
    assert all(len(line) <= 80 for line in lines if host.mask not in line)  # a mask is never broken
    assert all("affinity" in render(report, format) for format in ("markdown", "html", "junit"))
