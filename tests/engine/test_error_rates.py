"""How often luck passes for a cure: at most once in 1,000 examinations, whatever the noise.

`make test` takes the first seeds of each row, and `make cases` ten times as many.
"""

import pytest
from fixtures.fake_subject import LINE, FakeProgram, Noise, Truth, error, on

from interferencedoctor.engine.question import Question
from interferencedoctor.model.host import Environment, Library
from interferencedoctor.model.metrics import Objective
from interferencedoctor.model.trial import PROGRAM
from interferencedoctor.rules import failure_cures, tuning
from interferencedoctor.rules.settings import Setting
from interferencedoctor.strategies.cure_failure import cure_failure
from interferencedoctor.strategies.tune import Tune

NOISES = {
    "quiet": Noise(0.02),
    "noisy": Noise(0.15),
    "faster and faster": Noise(0.02, drift=-0.05),
    "wandering": Noise(0.02, wander=0.1),
    "the second run gains": Noise(0.02, second_place=-0.3),
    "bursts": Noise(0.02, bursts=0.3),
}
SIZES = [1000, pytest.param(10_000, marks=pytest.mark.slow)]
SLOW_LINE = Question(
    subject=PROGRAM,
    purpose="a:b",
    objective=Objective("line", location=LINE),
    mode="observed",
    shows_fault=lambda trial: not trial.interventions,
)


def no_effect(names, fake):
    return Truth()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("noise", NOISES)
def test_a_rules_candidate_that_gains_nothing(noise, size, record_property):
    verified = 0
    for seed in range(size):
        fake = FakeProgram(no_effect, seed, NOISES[noise]).observe()
        verified += fake.engine.confirm(SLOW_LINE, [on("A")])[0].is_cure
    record_property("false_verified", verified)
    assert verified <= size / 1000


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("noise", NOISES)
def test_the_best_of_some_settings_that_gain_nothing(noise, size, record_property):
    verified = 0
    for seed in range(size):
        fake = FakeProgram(no_effect, seed, NOISES[noise], command="tune").observe()
        Tune(fake.engine, [Setting(on(name)) for name in "ABC"]).run()
        winner = tuning.winner(fake.record)
        verified += bool(winner and winner[1].is_cure)
    record_property("false_verified", verified)
    assert verified <= size / 1000


def by_chance(chance):
    return lambda fake: fake.chance.random() < chance


FAILING = {
    "a third of the runs": by_chance(0.3),
    "half": by_chance(0.5),
    "most": by_chance(0.7),
    "every other run": lambda fake: len(fake.record.trials) % 2 == 0,
    "only the early runs": lambda fake: fake.chance.random() > len(fake.record.trials) / 8,
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pattern", FAILING)
def test_a_failure_that_nothing_cures(pattern, size, record_property):
    def behaviour(names, fake):
        return Truth(failure=error("KeyError") if FAILING[pattern](fake) else None)

    verified = 0
    for seed in range(size):
        libraries = [Library(name=name, title=name, module=name) for name in ("left", "right")]
        fake = FakeProgram(behaviour, seed, environment=Environment(libraries=libraries))
        cure_failure(fake.observe().engine)
        verified += bool(failure_cures.cures(fake.record))
    record_property("false_verified", verified)
    assert verified <= size / 1000
