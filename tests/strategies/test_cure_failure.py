"""The search for what cures a failure, on a fake program."""

import pytest
from fixtures.fake_subject import FakeProgram, Truth, error

from interferencedoctor.model.host import Environment, Library
from interferencedoctor.model.metrics import Work
from interferencedoctor.model.observations import Change
from interferencedoctor.rules.questions import baseline_question
from interferencedoctor.rules.report import diagnose
from interferencedoctor.strategies.cure_failure import cure_failure

NAMES = [f"library{number}" for number in range(4)]
CRASH = error("Process 7 died of SIGABRT", kind="crash")


def examined(behaviour, seed=0):
    libraries = [Library(name=name, title=name, module=name) for name in NAMES]
    fake = FakeProgram(behaviour, seed, environment=Environment(libraries=libraries)).observe()
    fake.engine.fails_again(baseline_question(fake.record, "unobserved"))
    cure_failure(fake.engine)
    fake.record.coverage.planned = fake.record.coverage.done = ["triage"]
    return diagnose(fake.record)


def sets(owner, variable):
    step = f"import {owner}"
    return Change(kind="variable", subject=variable, owner=owner, step=step, imported=owner)


def said(report):
    return " ".join(f"{one.title} {one.evidence} {one.advice}" for one in report.findings)


@pytest.mark.parametrize(("chance", "least"), [(1, 30), (0.8, 20)])
def test_a_true_cure_is_found_even_if_the_failure_is_not_certain(chance, least):
    def behaviour(names, fake):
        fails = "library3" not in names and fake.chance.random() < chance
        return Truth(failure=error("KeyError") if fails or not fake.record.trials else None)

    cures = [examined(behaviour, seed).cure for seed in range(30)]
    found = [cure.fixes[0].postponed for cure in cures if cure]
    assert found.count(["library3"]) == len(found) >= least


@pytest.mark.parametrize("second", [error("OSError: B", 9), error("OSError: A", 5)])
def test_two_faults_get_two_cures(second):
    def behaviour(names, fake):
        changes = [sets("library0", "A"), sets("library1", "HARMLESS")]
        if "A" in names or second.message.endswith("A"):  # else it fails before this import
            changes.append(sets("library2", "B"))
        failure = error("OSError: A", 5) if "A" not in names else second
        return Truth(failure=None if {"A", "B"} <= names else failure, changes=changes)

    report = examined(behaviour)
    assert report.cure.cures == ["environment:library0", "environment:library2"]
    first, other = (fix.code for fix in report.cure.fixes)
    assert "'A'" in first and "'B'" in other and "HARMLESS" not in first + other
    assert all(finding.fixes[0].status == "verified" for finding in report.failing())


def test_a_change_that_only_gets_further_is_partial():
    def behaviour(names, fake):
        failure = error("KeyError", 9) if "A" in names else error("OSError", 5)
        return Truth(failure=failure, changes=[sets("library0", "A")])

    report = examined(behaviour)
    assert (report.cure, report.findings[0].fixes[0].status) == (None, "partial")


def test_a_change_that_skips_the_failing_test_accuses_nobody():
    def behaviour(names, fake):
        if "library1" in names:
            return Truth(work=Work(tests_skipped=1))
        return Truth(failure=error("the program exited with code 1"), work=Work(tests_failed=1))

    report = examined(behaviour)
    assert (report.cure, report.failing(), report.exit_code()) == (None, [], 3)
    assert "No cure, since it skips 1 test: without library1" in said(report)


def test_a_failure_that_the_observer_hides_is_cured():
    def behaviour(names, fake):
        return Truth(failure=CRASH if fake.mode == "unobserved" and not names else None)

    report = examined(behaviour)
    assert report.cure.status == "verified" and report.exit_code() == 1


def test_a_failure_that_the_observer_causes_is_not_pursued():
    report = examined(lambda names, fake: Truth(failure=CRASH if fake.mode == "observed" else None))
    assert (report.failing(), len(report.trials), report.exit_code()) == ([], 4, 3)
    assert "while the doctor watches it, and not by itself" in said(report)


def test_a_crash_in_one_trial_is_reported():
    report = examined(
        lambda names, fake: Truth(failure=CRASH if len(fake.record.trials) == 1 else None)
    )
    assert report.exit_code() == 3 and "crashes in 1 of" in report.findings[0].title


@pytest.mark.parametrize(
    ("failure", "changes", "is_its_own"),
    [
        (error("KeyError: 'size'", 3), [], True),
        (error("KeyError: 'size'", 3), [sets("library0", "A")], False),
        (error("ImportError: no such name", 3), [], False),
        (error("OSError: libx.so: undefined symbol: y", 3), [], False),
        (error("CalledProcessError: Command returned non-zero exit status 1", 3), [], False),
        (error("Process 7 died of SIGSEGV", 3, "crash"), [], False),
    ],
)
def test_when_a_failure_is_called_the_programs_own(failure, changes, is_its_own):
    text = said(examined(lambda names, fake: Truth(failure=failure, changes=changes)))
    assert ("own" in text.split()) == is_its_own
    assert "It still fails with each of these" in text
