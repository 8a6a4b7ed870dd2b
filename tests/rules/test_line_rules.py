"""The rules for a program's lines, on made-up timings: each look-alike, and its near misses."""

import pytest

from interferencedoctor.inventory.catalog import built_in
from interferencedoctor.model.base import Location
from interferencedoctor.model.costs import Line, ShapeCost
from interferencedoctor.model.host import Environment
from interferencedoctor.model.record import Record
from interferencedoctor.rules.diagnosis import Diagnosis
from interferencedoctor.subjects.targets import Target


def line(number, ms, hits=10, first=None, **fields):
    first, steady = first or ms, ms if hits > 1 else None
    times = {
        "total_ms": first + ms * (hits - 1),
        "first_ms": first,
        "median_ms": ms,
        "steady_ms": steady,
    }
    defaults = {
        "source": "y = f(x)",
        "call": "f",
        "library": "lib",
        "native": True,
        "slow_steady_ms": steady,
    }
    return Line(location=Location("app.py", number), hits=hits, **times, **defaults | fields)


def waiting(**fields):
    return line(
        2,
        100,
        **{"caller_busy": 0.02, "helpers": {"lib": 1.9}, "queued_by": Location("app.py", 1)}
        | fields,
    )


def found(*lines):
    return Diagnosis(Record(command="run", lines=list(lines))).findings


CASES = {
    "a wait": ("deferred-work", [line(1, 0.3), waiting()]),
    "a parallel call": ("hot-spot", [line(1, 0.3), waiting(caller_busy=1)]),
    "a sleep": ("hot-spot", [line(1, 0.3), waiting(helpers={})]),
    "a wait after a call that did its own work": (
        "hot-spot",
        [line(1, 90, helpers={"lib": 1.9}), waiting()],
    ),
    "a wait after a compilation": ("deferred-work", [line(1, 90), waiting()]),
    "a slow first call": ("warm-up", [line(1, 2, first=70)]),
    "a first call timed apart": (
        "warm-up",
        [line(1, 70, hits=1, source="first = f(x)"), line(3, 2)],
    ),
    "another call of the same function": (
        None,
        [line(1, 70, hits=1, source="y = f(z)"), line(3, 2)],
    ),
    "an uneven line": (None, [line(1, 2, first=70, slow_steady_ms=60)]),
    "a large first input": (
        None,
        [line(1, 2, first=70, shapes=[ShapeCost("900", 70, None), ShapeCost("9", 2, 2)])],
    ),
    "an import": (None, [line(1, 1, first=900, is_import=True)]),
    "tiny calls": ("small-calls", [line(1, 0.02, hits=9000, operations=3)]),
    "a loop of plain Python": ("hot-spot", [line(1, 0.02, hits=9000, native=False)]),
    "many sizeable calls": ("hot-spot", [line(1, 0.5, hits=9000)]),
    "tiny calls that hold little time": ("hot-spot", [line(1, 0.005, hits=9000), line(2, 300)]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict(case):
    mechanism, lines = CASES[case]
    assert [finding.mechanism for finding in found(*lines)] == ([mechanism] if mechanism else [])


def test_the_cost_of_a_wait_moves_to_the_line_that_queued_it():
    assert (
        found(line(1, 2), waiting())[0]
        .evidence[-1]
        .endswith("app.py:1 costs 100 ms and app.py:2 costs 2.00 ms")
    )


def test_a_warm_up_gives_both_figures():
    assert (
        found(line(1, 2, first=70))[0].title
        == "The first call of f takes 70.0 ms, later ones 2.00 ms"
    )


@pytest.mark.parametrize("gpus_busy", [None, 0.5])
def test_advice_on_a_gpu_is_only_for_a_line_that_uses_one(gpus_busy):
    environment = Environment(libraries=[Target(built_in()["torch"]).describe()])
    cold = line(1, 5, first=400, library="torch", gpus_busy=gpus_busy)
    findings = Diagnosis(Record(command="run", lines=[cold], environment=environment)).findings
    assert ("cudnn" in " ".join(findings[0].advice)) == bool(gpus_busy)


def test_a_first_call_of_19_ms_is_not_worth_a_note():
    assert Diagnosis(Record(command="run", lines=[line(1, 0.1, first=19)])).findings == []
