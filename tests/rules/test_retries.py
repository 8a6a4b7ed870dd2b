"""The triage on simulated programs: how often luck passes for a cure, and how often a cure is found."""

import random

import pytest

from interferencedoctor.model.host import Environment, Library
from interferencedoctor.model.record import Record
from interferencedoctor.model.tuning import Reading
from interferencedoctor.model.watch import Watch
from interferencedoctor.progress import Progress
from interferencedoctor.rules import retries
from interferencedoctor.strategies.triage import Triage
from interferencedoctor.subjects.program.program import Rerun

NAMES = [f"library{number}" for number in range(6)]


def cures(seed, chance_of_failure):
    libraries = [Library(name=name, title=name, module=name) for name in NAMES]
    record = Record(
        command="run",
        environment=Environment(libraries=libraries),
        watch=Watch(exit_code=1, used=NAMES),
    )
    luck = random.Random(seed)

    def run_again(remedies):
        fails = luck.random() < chance_of_failure(remedies)
        return Rerun(None, [], Watch(exit_code=int(fails), used=NAMES), Reading(1, 1))

    Triage(record, run_again, Progress()).run(seconds=600)
    return retries.cures(record)


@pytest.mark.parametrize("chance", [0.3, 0.5, 0.7, 0.9])
def test_luck_seldom_passes_for_a_cure(chance):
    assert sum(bool(cures(seed, lambda remedies: chance)) for seed in range(200)) <= 3


@pytest.mark.parametrize(("chance", "least"), [(1, 50), (0.8, 45)])
def test_a_true_cure_is_found_even_if_the_failure_is_not_certain(chance, least):
    def chance_of_failure(remedies):
        return 0 if any("library3" in remedy.postponed for remedy in remedies) else chance

    found = [cures(seed, chance_of_failure) for seed in range(50)]
    assert sum([idea.libraries for idea in ideas] == [["library3"]] for ideas in found) >= least
