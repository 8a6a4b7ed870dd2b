"""What a scan decides to measure, and when it stops, on simulated hosts whose truth is known."""

from pathlib import Path

import pytest
from fixtures.records import scan_record
from fixtures.simulation import engine_on, simulated_scan

from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.inventory.catalog import built_in
from interferencedoctor.model.scenario import Recipe, Scenario, Step
from interferencedoctor.model.timing import Block
from interferencedoctor.report import storage
from interferencedoctor.rules.report import diagnose
from interferencedoctor.scanning.timer import Suspicion, Timer
from interferencedoctor.subjects.workers.simulated import (
    Behaviour,
    Noise,
    ReplayedSampler,
    SimulatedSampler,
)

SIZES = [2, 8, 32, 128]
QUIET, BURSTY, CROWDED = Noise(), Noise(bursts=0.25), Noise(neighbour=0.5)
HEALTHY = dict.fromkeys(["first", "second", "third"], Behaviour())
FAULTS = {
    "affinity": Behaviour(pins=0.5, cured_by="CURE"),
    "spin": Behaviour(spin=2, cured_by="CURE"),
    "unexplained": Behaviour(drag=2),
}


def reports(cpus, libraries, noise, seeds=4):
    return [diagnose(simulated_scan(cpus, libraries, noise, seed)[0]) for seed in range(seeds)]


@pytest.mark.parametrize("cpus", SIZES)
@pytest.mark.parametrize("noise", [QUIET, BURSTY, CROWDED], ids=["quiet", "bursty", "crowded"])
def test_healthy_libraries_are_never_accused(cpus, noise):
    for report in reports(cpus, HEALTHY, noise):
        assert report.findings == []
        assert noise != QUIET or report.verdict == "clear"


def test_one_slow_worker_does_not_condemn_a_fix_that_lifts_the_pin():
    record = simulated_scan(2, HEALTHY | {"bully": FAULTS["affinity"]}, QUIET, 0)[0]
    for trial in record.trials:
        if "CURE" in setup_of(trial.interventions).env:
            trial.blocks = [Block([2 * ms for ms in block.calls]) for block in trial.blocks]
    (finding,) = diagnose(record).findings
    assert [fix.status for fix in finding.fixes if "CURE" in fix.env] == ["inconclusive"]


@pytest.mark.parametrize("cpus", SIZES)
@pytest.mark.parametrize("mechanism", ["affinity", "spin"])
def test_on_a_quiet_host_a_fault_is_found_and_only_its_cure_is_verified(cpus, mechanism):
    for report in reports(cpus, HEALTHY | {"bully": FAULTS[mechanism]}, QUIET):
        (finding,) = report.findings
        statuses = {name: fix.status for fix in finding.fixes for name in fix.env}
        assert finding.id == f"{mechanism}:bully"
        assert (statuses["CURE"], statuses["USELESS"], report.cure.status) == (
            "verified",
            "ineffective",
            "verified",
        )


@pytest.mark.parametrize("cpus", SIZES)
@pytest.mark.parametrize("noise", [QUIET, BURSTY, CROWDED], ids=["quiet", "bursty", "crowded"])
@pytest.mark.parametrize("mechanism", FAULTS)
def test_no_noise_makes_a_fault_pass_or_moves_the_blame(cpus, noise, mechanism):
    for report in reports(cpus, HEALTHY | {"bully": FAULTS[mechanism]}, noise):
        assert report.exit_code("warning") != 0
        assert {finding.culprit for finding in report.findings} <= {"bully"}


@pytest.mark.parametrize("cpus", SIZES)
def test_a_pin_whose_harm_a_neighbour_hides_has_only_untested_fixes(cpus):
    for report in reports(cpus, HEALTHY | {"bully": FAULTS["affinity"]}, CROWDED):
        (finding,) = report.findings
        assert (finding.severity, report.exit_code()) == ("warning", 3)
        assert {fix.status for fix in finding.fixes} == {"untested"}


@pytest.mark.parametrize("workers", [1, 2, 200])
@pytest.mark.parametrize("mechanism", FAULTS)
def test_128_cpus_cost_no_more_trials_or_processes_than_8(mechanism, workers):
    libraries = HEALTHY | {"bully": FAULTS[mechanism]}
    small, large = (simulated_scan(cpus, libraries, QUIET, 0, workers)[1] for cpus in (8, 128))
    assert large.samples_taken <= small.samples_taken
    assert len(large.started) <= len(small.started)


def test_a_crowd_is_of_eight_however_many_workers_there_are():
    record, _ = simulated_scan(128, HEALTHY, QUIET, 0, workers=200)
    crowds = [timing for timing in record.timings if timing.pattern in ("workers", "threads")]
    assert {timing.trigger.split()[0] for timing in crowds} == {"8"}


def tvm_slows_cv2():
    alone = Recipe((Step("import", "cv2"),))
    treatment = Recipe((Step("import", "tvm"), *alone.steps))
    work = built_in()["cv2"].first_work
    return Suspicion(Scenario(kind="lasting", control=alone, treatment=treatment, work=work), "tvm")


def timer_on(sampler, host=None):
    return Timer(engine_on(sampler, scan_record(host=host)), sampler, built_in())


class Stalling(SimulatedSampler):
    """With the culprit, 4 of 10 turns are ten times slower: a mean of 4.6x."""

    def sample(self, scenario, replica, further=(), length=1, brief=False):
        sample = super().sample(scenario, replica, further, length=10 / 6)
        turns = sample.arms[1].blocks
        turns[:4] = [Block([10 * ms for ms in turn.calls]) for turn in turns[:4]]
        return sample


@pytest.mark.parametrize("noise", [QUIET, BURSTY], ids=["quiet", "bursty"])
@pytest.mark.parametrize("measure", [Timer.glance, Timer.screen, Timer.confirm])
def test_stalls_in_fewer_than_half_of_the_turns_are_never_clear(measure, noise):
    for seed in range(10):
        experiment = measure(timer_on(Stalling(2, {}, noise, seed)), tvm_slows_cv2())
        assert experiment.verdict in ("slower", "inconclusive")


class SlowToStart(SimulatedSampler):
    """Such processes get longer turns, since new ones are dear."""

    def start_seconds(self, recipe):
        return 10


@pytest.mark.slow
@pytest.mark.parametrize("sampler_type", [SimulatedSampler, SlowToStart])
@pytest.mark.parametrize(
    "noise", [QUIET, BURSTY, Noise(luck=0.06, bursts=0.5)], ids=["quiet", "bursty", "wild"]
)
@pytest.mark.parametrize("truth", [1, 1.15, 1.3, 2])
def test_intervals_cover_the_truth_with_retiming_and_early_stops(sampler_type, noise, truth):
    covered = 0
    for seed in range(200):
        sampler = sampler_type(2, {"tvm": Behaviour(drag=truth)}, noise, seed)
        interval = timer_on(sampler).confirm(tvm_slows_cv2()).slowdown
        covered += interval.low <= truth <= interval.high
    assert covered >= 184  # a true coverage of 95% gives less than this 2% of the time


def test_replaying_a_real_confirmation_gives_its_interval_again():
    saved = storage.load(Path(__file__).parent.parent / "report/version-1/1495b26/scan.json")
    real = next(timed for timed in saved.experiments if timed.proved and timed.pattern == "lasting")
    timer = timer_on(ReplayedSampler(real), saved.host)
    replayed = timer.confirm(Suspicion(real.scenario, real.culprit))
    assert (replayed.verdict, replayed.slowdown) == ("slower", real.slowdown)


@pytest.mark.parametrize("cpus", SIZES)
@pytest.mark.parametrize("noise", [QUIET, BURSTY, CROWDED], ids=["quiet", "bursty", "crowded"])
@pytest.mark.parametrize("mechanism", [None, *FAULTS])
def test_the_default_depth_passes_no_fault_and_moves_no_blame(cpus, noise, mechanism):
    libraries = HEALTHY | ({"bully": FAULTS[mechanism]} if mechanism else {})
    for seed in range(4):
        report = diagnose(
            simulated_scan(cpus, libraries, noise, seed, workers=None, thorough=False)[0]
        )
        assert {finding.culprit for finding in report.findings} <= {"bully"}
        assert not mechanism or report.exit_code("warning") != 0


def test_by_default_an_error_is_cured_and_a_warning_takes_one_screen():
    libraries = HEALTHY | {"pinner": FAULTS["affinity"], "spinner": FAULTS["spin"]}
    (record, sampler), (_, thorough) = (
        simulated_scan(8, libraries, QUIET, 0, None, depth) for depth in (False, True)
    )
    pin, spin = diagnose(record).findings
    assert (pin.id, pin.measurements[0].basis, pin.fixes[0].status) == (
        "affinity:pinner",
        "3 pairs",
        "verified",
    )
    assert (spin.id, spin.measurements[0].basis, spin.fixes[0].status) == (
        "spin:spinner",
        "1 pair",
        "untested",
    )
    assert 2 * len(sampler.started) < len(thorough.started)
