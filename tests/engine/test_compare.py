"""What the engine makes of a candidate, on a fake program whose truth is known."""

import dataclasses

import pytest
from fixtures.fake_subject import LINE, FakeProgram, Noise, Truth, error, on

from interferencedoctor.engine.question import Question
from interferencedoctor.errors import OutOfTime
from interferencedoctor.model.failure import Failure
from interferencedoctor.model.metrics import Objective, Work
from interferencedoctor.model.trial import PROGRAM
from interferencedoctor.progress import Progress

CURE = on("CURE")
SLOW_LINE = Question(
    subject=PROGRAM,
    purpose="a:b",
    objective=Objective("line", location=LINE),
    mode="observed",
    shows_fault=lambda trial: not trial.interventions,
)
SEEDS = range(30)


def tried(without, with_it, seed=0, noise=None, question=SLOW_LINE):
    """Return the comparison, and the record of its trials."""

    def behaviour(names, fake):
        truth = with_it if names else without
        return truth(fake) if callable(truth) else truth

    fake = FakeProgram(behaviour, seed, noise).observe()
    return fake.engine.confirm(question, [CURE])[0], fake.record


def statuses(*arguments, **keywords):
    return {tried(*arguments, seed=seed, **keywords)[0].status for seed in SEEDS}


def test_a_plain_cure_takes_three_watched_pairs_and_one_without_the_observer():
    for seed in SEEDS:
        comparison, record = tried(Truth(2, 1), Truth(1, 1), seed)
        assert (comparison.status, comparison.whole.pairs) == ("verified", 1)
        assert [trial.mode for trial in record.trials] == ["observed"] * 6 + ["unobserved"] * 2


def test_a_cure_of_the_line_that_slows_the_whole_is_harmful():
    assert statuses(Truth(0.6, 2.3), Truth(0.05, 3.5)) == {"harmful"}


def test_so_is_one_that_slows_it_only_without_the_observer():
    def with_it(fake):
        return Truth(1, 3 if fake.mode == "unobserved" else 1)

    assert "verified" not in statuses(Truth(2, 1), with_it)


def test_a_gain_that_shows_only_under_the_observer_is_no_cure():
    def without(fake):
        return Truth(1 if fake.mode == "unobserved" else 3)

    assert "verified" not in statuses(without, Truth(1))


def test_a_cause_that_remains_gets_one_run():
    question = dataclasses.replace(SLOW_LINE, shows_fault=lambda trial: True)
    comparison, record = tried(Truth(), Truth(), question=question)
    assert (comparison.status, len(record.trials)) == ("ineffective", 2)
    assert tried(Truth(2), Truth(1), question=question)[0].status == "partial"


USUAL = Work(tests_passed=5, tests_skipped=1, children_passed=2, files=["out/step20.pt"])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"tests_passed": 4, "tests_skipped": 2}, "it skips 1 test"),
        ({"tests_passed": 4}, "fewer tests pass"),
        ({"children_passed": 1, "children_failed": 1}, "a child process fails"),
        ({"children_passed": 0}, "no longer runs its child processes"),
        ({"files": []}, "no longer writes out/step20.pt"),
    ],
)
def test_a_cure_does_the_same_work(fields, reason):
    work = Work(**{name: getattr(USUAL, name) for name in Work.__struct_fields__} | fields)
    comparison, _ = tried(Truth(2, work=USUAL), Truth(1, work=work))
    assert comparison.status == "harmful" and reason in comparison.reason


def test_a_file_may_have_another_number_in_its_name():
    later = Truth(1, work=Work(files=["step40.pt"]))
    assert tried(Truth(2, work=Work(files=["step20.pt"])), later)[0].status == "verified"


def test_a_new_failure_in_any_thread_is_harm_but_an_old_one_is_not():
    lost = [error("KeyError: 'a'")]
    assert tried(Truth(2), Truth(1, side_failures=lost))[0].status == "harmful"
    both = Truth(2, side_failures=lost), Truth(1, side_failures=lost)
    assert tried(*both)[0].status == "verified"


def test_a_failure_that_the_observer_hides_is_harm():
    def with_it(fake):
        crash = error("died of SIGSEGV", kind="crash") if fake.mode == "unobserved" else None
        return Truth(1, failure=crash)

    assert tried(Truth(2), with_it)[0].status != "verified"


def test_a_fix_whose_code_raises_was_tried_and_tells_nothing():
    raised = Truth(failure=Failure(kind="error", phase="code", message="NameError: cure"))
    assert tried(Truth(2), raised)[0].status == "inconclusive"


def test_only_what_was_never_tried_is_untested():
    fake = FakeProgram(lambda names, fake: Truth()).observe()
    assert fake.engine.compare(SLOW_LINE, CURE).status == "untested"
    assert "untested" not in statuses(Truth(1.15), Truth(1), noise=Noise(spread=0.15))
    assert "inconclusive" in statuses(Truth(1.15), Truth(1), noise=Noise(spread=0.15))


def test_a_cause_is_withdrawn_only_by_quiet_runs():
    def withdrawals(noise):
        return sum(tried(Truth(), Truth(), seed, noise)[0].shows_no_harm for seed in SEEDS)

    assert withdrawals(Noise()) >= 28
    assert withdrawals(Noise(neighbour=1)) == 0


def test_a_gain_near_the_threshold_is_not_chased():
    noise = Noise(spread=0.1)
    runs = sorted(len(tried(Truth(1.1), Truth(1), seed, noise)[1].trials) for seed in SEEDS)
    assert runs[len(runs) // 2] <= 8


def test_the_budget_is_never_overrun_by_more_than_one_run():
    for budget in range(3, 30):
        fake = FakeProgram(lambda names, fake: Truth(3), budget=budget).observe()
        with pytest.raises(OutOfTime):
            for name in "ABCDEFGHIJ":
                fake.engine.confirm(SLOW_LINE, [on(name)])
        assert budget - 7 < fake.now < budget + 3


def test_it_says_how_many_runs_fit_and_what_it_is_trying():
    class Lines(Progress):
        said = []
        say = status = said.append

    fake = FakeProgram(lambda names, fake: Truth(2), 0, Noise(0), 22, Lines()).observe()
    fake.engine.announce_budget()
    fake.engine.confirm(SLOW_LINE, [CURE])
    assert Lines.said[1:3] == [
        "A run takes 2.0 s, so the 20 s left of --budget allow 10 more runs.",
        "Run 2: confirming CURE=1 (20 s left)",
    ]


def test_trials_are_reused_whoever_asks():
    fake = FakeProgram(lambda names, fake: Truth(1 if names else 2)).observe()
    fake.engine.confirm(SLOW_LINE, [CURE])
    made = len(fake.record.trials)
    other = dataclasses.replace(SLOW_LINE, purpose="c:d")
    assert fake.engine.confirm(other, [CURE])[0].is_cure and len(fake.record.trials) == made
