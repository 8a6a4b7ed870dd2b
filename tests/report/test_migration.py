"""The old shapes that the real files lack, and old files that are malformed."""

import copy
import random

import pytest
from fixtures.saved_reports import old_report, written

from interferencedoctor import UsageError, load_report
from interferencedoctor.interventions.variants import describe, setup_of
from interferencedoctor.model.metrics import Objective
from interferencedoctor.report import redaction, storage

BLOCKED = "import sys\nsys.modules['a'] = None"
SIGNAL = {"kind": "signal", "subject": "SIGINT", "step": "import a", "imported": "a", "owner": "a"}


@pytest.mark.parametrize(
    ("kind", "remedy", "cause", "words"),
    [
        ("start", {"first": "...", "label": "spawn every child"}, "start", "spawn every child"),
        ("start", {"dropped": ["--preload"]}, "start", "without --preload"),
        ("state", {"first": "..."}, "state", "restore the SIGINT handler after import a"),
        ("order", {"first": "import a"}, "order", "load a first"),
        ("absence", {"postponed": ["a"]}, "absence", "without a, until first used"),
        ("absence", {"first": BLOCKED}, "absence", "without a"),
        ("rehearsal", {"first": "b.f()"}, "first-call", "make that call before a is imported"),
        ("setting", {"env": {"A": None}}, "setting", "unset A"),
        ("setting", {"then": "a.limit(1)", "after_step": "import a"}, "setting", "a.limit(1)"),
    ],
)
def test_an_idea_becomes_the_intervention_of_its_kind(saved, kind, remedy, cause, words):
    idea = {"kind": kind, "libraries": ["a"], "remedy": remedy}
    idea["undone"] = [SIGNAL] if kind == "state" else []
    (trial,) = storage.load(saved(retries=[{"idea": idea}])).trials
    assert (trial.interventions[0].cause, describe(trial.interventions)) == (cause, words)


def test_an_attempt_keeps_its_variable(saved):
    attempt = {"goal": "use", "libraries": ["a"], "variant": "LAYER=a=b"}
    (trial,) = storage.load(saved(attempts=[attempt])).trials
    assert setup_of(trial.interventions).env == {"LAYER": "a=b"}


def test_a_yardstick_becomes_the_objective(saved):
    yardstick = {"metric": r"(\d+) fps", "higher_is_better": True}
    report = storage.load(saved(program={"command": ["a.py"], "yardstick": yardstick}))
    assert report.program.objective == Objective("figure", True, pattern=r"(\d+) fps")


@pytest.mark.parametrize(
    "fields",
    [
        {"attempts": [{}]},
        {"attempts": 7},
        {"retries": ["text"]},
        {"fix_trials": [{"finding": "a", "remedies": [{"env": []}]}]},
        {"tuning": {"settings": [], "best": [-1]}},
        {"bisection": {"mixes": [{"moved": [], "pairs": [[{}]]}]}},
        {"watch": {"endings": [{"pid": 1, "fate": {"kind": "odd", "message": ""}}]}},
        {"coverage": {"counts": {"attempts": "many"}}},
    ],
)
def test_a_malformed_old_file_is_refused_in_one_line(saved, fields):
    with pytest.raises(UsageError, match=r"is not a valid report: [^\n]+$"):
        load_report(saved(**fields))


def places(value):
    """Yield each container with each of its keys, and only the first entries of a list."""
    keys = list(value) if isinstance(value, dict) else range(min(2, len(value)))
    for key in keys:
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["scan-clash", "run-verify-failure", "tune", "bisect-slowdown"])
def test_no_damage_to_an_old_file_gives_a_traceback(name):
    original, chance = old_report(f"9c8ebe0/{name}"), random.Random(0)
    refusals = 0
    for _ in range(60):
        fields = copy.deepcopy(original)
        container, key = chance.choice(list(places(fields)))
        container[key] = chance.choice([None, 7, -1, "x", [], [7], {}, {"a": 1}])
        try:
            load_report(written(fields))
        except UsageError:
            refusals += 1
    assert refusals


def test_the_trials_of_a_report_are_redacted(saved):
    message = "cannot open /home/maria/payroll/march.csv"
    failure = {"kind": "error", "message": message, "stack": ["f (/home/maria/payroll/a.py:1)"]}
    line = {"file": "/home/maria/payroll/a.py", "line": 1}
    trial = {
        "subject": "program",
        "failure": failure,
        "side_failures": [failure],
        "work": {"files": ["/home/maria/payroll/out.csv"]},
        "interventions": [
            {"kind": "variable", "variable": "LD_PRELOAD", "value": "/home/maria/payroll/a.so"},
            {"kind": "run-after", "code": "f()", "step": "g()", "line": line},
            {"kind": "run-first", "code": "open('/home/maria/payroll/march.csv')"},
        ],
    }
    report = storage.load(saved(schema_version=2, trials=[trial]))
    assert "maria" in storage.dumps(report)
    assert "maria" not in storage.dumps(redaction.redact(report))
