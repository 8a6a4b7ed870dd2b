"""Each status of a fix has one meaning, whatever the fault."""

import pytest
from fixtures.records import blocks, scan_record, timing

from interferencedoctor.model.failure import Failure
from interferencedoctor.model.findings import Finding
from interferencedoctor.model.record import Round, Trial
from interferencedoctor.model.scenario import Recipe, Remedy, Scenario
from interferencedoctor.model.timing import Pair
from interferencedoctor.rules.diagnosis import Diagnosis
from interferencedoctor.rules.grading import grade
from interferencedoctor.rules.report import diagnose

RECORD = scan_record(timing([2, 2, 2]))
SLOWDOWN = Diagnosis(RECORD).findings[0]


def fault(mechanism, kind):
    scenario = Scenario(kind=kind, treatment=Recipe(()))
    return Finding(id="a:b", mechanism=mechanism, severity="error", culprit="b", scenario=scenario)


FAULTS = [
    SLOWDOWN,
    fault("fork", "fork"),
    fault("import-order", "failure"),
    fault("float-mode", "state"),
]


def status(finding, rounds):
    return grade(
        RECORD, finding, Trial(finding=finding.id, remedies=[Remedy(first="cure()")], rounds=rounds)
    ).status


def timed(*ratios, **fields):
    """The victim takes 1 ms alone and 2 ms with the culprit."""
    return [
        Round(control=blocks(1), treatment=blocks(2), fixed=blocks(ratio), **fields)
        for ratio in ratios
    ]


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ([1, 1.01, 0.99], "verified"),
        ([1.4, 1.41, 1.39], "partial"),
        ([2, 2.02, 1.98], "ineffective"),
        ([4, 4.1, 3.9], "harmful"),
    ],
)
def test_a_plain_timing(ratios, expected):
    assert status(SLOWDOWN, timed(*ratios)) == expected


@pytest.mark.parametrize("ratios", [[0.65, 0.8, 0.99], [0.5, 1.0, 1.9]])
def test_a_timing_whose_interval_reaches_past_the_threshold_verifies_nothing(ratios):
    assert status(SLOWDOWN, timed(*ratios)) in ("partial", "untested")


def test_a_cure_that_costs_the_culprit_more_than_it_gains_is_harmful():
    assert status(SLOWDOWN, timed(1, 1, 1, culprit=Pair(blocks(5), blocks(10)))) == "harmful"


@pytest.mark.parametrize("finding", FAULTS, ids=lambda finding: finding.mechanism)
def test_a_fix_whose_code_raises_is_untested_at_every_stage(finding):
    assert (
        status(
            finding, [Round(fate=Failure(kind="error", phase="code", message="NameError: cure"))]
        )
        == "untested"
    )


def test_a_failure_is_cured_only_if_it_stays_away_twice():
    forks = FAULTS[1]
    again = Round(fate=Failure(kind="hang", phase="fork", message="asleep"))
    assert [status(forks, rounds) for rounds in ([Round()], [Round()] * 2, [Round(), again])] == [
        "untested",
        "verified",
        "ineffective",
    ]


@pytest.mark.parametrize(("costs", "first"), [((1.2, 1.0), 1), ((1.3, 1.15), 1), ((1.05, 0.98), 0)])
def test_the_cure_that_costs_the_culprit_least_comes_first_unless_that_is_noise(costs, first):
    record = scan_record(timing([2, 2, 2]))
    for number, cost in enumerate(costs):
        rounds = timed(1, 1.01, 0.99, culprit=Pair(blocks(1), blocks(cost)))
        record.fix_trials.append(
            Trial(finding=SLOWDOWN.id, remedies=[Remedy(env={f"C{number}": "0"})], rounds=rounds)
        )
    best, other = diagnose(record).findings[0].fixes
    assert (best.env, best.status, other.status) == ({f"C{first}": "0"}, "verified", "verified")
