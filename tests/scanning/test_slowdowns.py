"""Mechanisms that cost time, on libraries that no probe knows."""

import subprocess

import pytest
from fixtures.scans import CPUS, ONE_CPU, faults, quota, scan_fixtures, status, two_cpus, verified
from support import CouldNotTell

pytestmark = [pytest.mark.timed, two_cpus]
ONE_WORKER = (
    "--workers",
    "1",
)  # spares a stage that is slow for spinning pools, where it is beside the point


def test_a_pin_at_load_is_found_and_cured_by_restoring_the_mask(faulty):
    result = scan_fixtures(faulty, "loadpin victim")
    finding = result.finding("affinity:loadpin")
    assert (result.code, result.errors, finding["victims"]) == (1, ["affinity:loadpin"], ["victim"])
    assert (
        1
        < finding["slowdown"]["low"]
        <= finding["slowdown"]["ratio"]
        <= finding["slowdown"]["high"]
    )
    assert "import loadpin" in finding["trigger"]
    assert any("sched_setaffinity" in (fix["code"] or "") for fix in verified(finding))


def test_a_pin_at_the_first_call_shows_the_fix_that_works_and_the_one_that_does_not(faulty):
    finding = scan_fixtures(faulty, "callpin victim").finding("affinity:callpin")
    assert finding["severity"] == "error"
    assert "import" not in finding["trigger"]
    assert status(finding, CALLPIN_BIND="0") == finding["fixes"][0]["status"] == "verified"
    assert status(finding, CALLPIN_THREADS="1") == "ineffective"


def test_a_fix_that_crashes_is_harmful_and_spoils_no_other(faulty):
    finding = scan_fixtures(faulty, "callpin victim", env={"CALLPIN_FRAIL": 1}).finding(
        "affinity:callpin"
    )
    assert (status(finding, CALLPIN_BIND="0"), status(finding, CALLPIN_THREADS="1")) == (
        "verified",
        "harmful",
    )


def test_one_cause_is_one_finding_however_many_it_slows(faulty):
    victims = faulty.copies("victim", 2)
    result = scan_fixtures(faulty, " ".join(["loadpin", *victims]))
    named = sorted(result.finding("affinity:loadpin")["victims"])
    assert result.errors == ["affinity:loadpin"]
    others = [
        experiment
        for experiment in result.report["experiments"]
        if experiment["culprit"] == "loadpin" and experiment["victim"] not in named
    ]
    if others and all(
        experiment["slowdown"]["low"] < 1.2 <= experiment["slowdown"]["high"]
        for experiment in others
    ):
        raise CouldNotTell([experiment["slowdown"] for experiment in others])
    assert named == victims


def test_a_pin_through_an_import_chain_is_blamed_on_its_owner(faulty):
    result = scan_fixtures(faulty, "wrapper victim")
    finding = result.finding("affinity:loadpin")
    assert result.errors == ["affinity:loadpin"]
    assert "wrapper" in " ".join([finding["trigger"], *finding["evidence"]])


def test_escaping_the_mask_from_taskset_is_found(faulty):
    result = scan_fixtures(faulty, "escaper victim", prefix=ONE_CPU)
    assert faults(result) == ["affinity:escaper"]


@pytest.mark.slow
def test_spin_after_calls_is_a_warning_that_fails_only_a_stricter_gate(faulty):
    result = scan_fixtures(faulty, "spinner victim", *ONE_WORKER, "--fail-on", "warning")
    finding = result.finding("spin:spinner")
    assert (result.code, result.errors, finding["severity"], finding["victims"]) == (
        1,
        [],
        "warning",
        ["victim"],
    )
    assert status(finding, SPINNER_WAIT="sleep") == "verified"


@pytest.mark.parametrize(
    ("names", "id"),
    [("spinner victim", "spin:spinner"), ("crowder metronome", "oversubscription:crowder")],
)
def test_by_default_a_usage_pattern_gets_one_screen_and_no_trial(faulty, names, id):
    result = scan_fixtures(faulty, names)
    finding = result.finding(id)
    assert (result.errors, finding["severity"], finding["measurements"][0]["basis"]) == (
        [],
        "warning",
        "1 pair",
    )
    assert not result.report["thorough"]
    assert {fix["status"] for fix in finding["fixes"]} == {"untested"}


@pytest.mark.slow
def test_spin_that_never_stops_is_an_error(faulty):
    assert scan_fixtures(faulty, "endless victim", *ONE_WORKER).errors == ["spin:endless"]


def test_oversubscription_gets_a_verified_thread_budget(faulty):
    result = scan_fixtures(faulty, "crowder metronome", "--workers", "2")
    finding = result.finding("oversubscription:crowder")
    budget = max(1, len(CPUS) // 2)
    assert (result.code, finding["severity"]) == (1, "error")
    assert status(finding, OMP_NUM_THREADS=str(budget)) == "verified"
    fixed = {"OMP_NUM_THREADS": budget}
    scan_fixtures(faulty, "crowder metronome", "--workers", "2", env=fixed).assert_passes()


@pytest.mark.slow
def test_a_pool_that_suits_several_processes_is_still_tried_in_several_threads(faulty):
    result = scan_fixtures(faulty, "teamer metronome", "--thorough")
    guilty = {
        experiment["pattern"]
        for experiment in result.report["experiments"]
        if experiment["verdict"] == "slower"
    }
    assert verified(result.finding("oversubscription:teamer"))
    assert (faults(result), guilty) == (["oversubscription:teamer"], {"threads"})


@pytest.mark.slow
@pytest.mark.parametrize(("cpus", "nested"), [(1, False), (0.5, True)])
def test_a_pool_larger_than_the_quota_is_found(faulty, cpus, nested):
    with quota(cpus, nested) as prefix:
        result = scan_fixtures(faulty, "spender metronome", *ONE_WORKER, prefix=prefix)
    assert result.report["host"]["quota"] == cpus
    assert status(result.finding("quota:spender"), OMP_NUM_THREADS="1") == "verified"


def test_a_changed_thread_count_explains_the_slowdown(faulty):
    result = scan_fixtures(faulty, "resizer victim")
    assert result.finding("thread-count:resizer")["victims"] == ["victim"]
    assert faults(result) == ["thread-count:resizer"]


@pytest.mark.slow
@pytest.mark.parametrize("culprit", ["resizer", "callpin"])
def test_a_steady_neighbour_does_not_make_a_fault_pass(faulty, culprit):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            result = scan_fixtures(faulty, f"{culprit} victim", *ONE_WORKER)
        finally:
            neighbour.kill()
    assert result.code in (1, 3)
    assert any(
        experiment["culprit"] == culprit and experiment["verdict"] != "clear"
        for experiment in result.report["experiments"]
    )


def test_a_slowdown_without_evidence_is_called_unexplained(faulty):
    result = scan_fixtures(faulty, "dragger metronome", env={"DRAG_FACTOR": 4})
    finding = result.finding("unexplained:dragger")
    assert result.errors == ["unexplained:dragger"]
    assert 2 < finding["slowdown"]["ratio"] < 8
    assert not verified(finding)


@pytest.mark.slow
def test_a_second_pin_hidden_by_the_first_is_found_and_both_are_cured_together(faulty):
    result = scan_fixtures(faulty, "loadpin callpin victim")
    cure = result.report["cure"]
    assert sorted(result.errors) == ["affinity:callpin", "affinity:loadpin"]
    assert (cure["status"], sorted(cure["cures"])) == ("verified", sorted(result.errors))


@pytest.mark.slow
def test_spin_hidden_by_a_pin_is_found(faulty):
    assert {"affinity:masker", "spin:masker"} <= set(
        faults(scan_fixtures(faulty, "masker victim", *ONE_WORKER))
    )
