"""The search among settings, on a fake program with seeded noise."""

import pytest
from fixtures.fake_subject import FakeProgram, Truth, error, on

from interferencedoctor.interventions import SetArgument
from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.model.costs import Program
from interferencedoctor.model.failure import Failure
from interferencedoctor.model.metrics import Objective
from interferencedoctor.rules import tuning
from interferencedoctor.rules.settings import Setting
from interferencedoctor.strategies.tune import Tune

SETTINGS = [Setting(on(name), "threads" if name in "ABC" else "") for name in "ABCDEFGH"]


def search(behaviour, seed, command="tune", **options):
    """Return the names of the verified settings, and the number of runs."""
    fake = FakeProgram(behaviour, seed, command=command, **options).observe()
    Tune(fake.engine, SETTINGS).run()
    best, comparison = tuning.winner(fake.record) or ((), None)
    names = sorted(setup_of(best).env) if comparison and comparison.is_cure else []
    return "".join(names), len(fake.record.trials)


def test_gains_are_combined_and_a_loser_is_left_out():
    def behaviour(names, fake):
        return Truth(2 * 0.5 ** ("A" in names) * 0.8 ** ("E" in names) * 1.6 ** ("B" in names))

    results = [search(behaviour, seed) for seed in range(100)]
    assert all({"A", "E"} <= set(best) and "B" not in best for best, _ in results)
    assert sum(best == "AE" for best, _ in results) >= 80
    assert max(runs for _, runs in results) < 2**8 / 4


def test_settings_that_help_only_together_are_found():
    def behaviour(names, fake):
        return Truth(0.5 if {"A", "B"} <= names else 1)

    results = [search(behaviour, seed)[0] for seed in range(100)]
    assert all({"A", "B"} <= set(best) for best in results)
    assert results.count("AB") >= 75


def test_a_setting_that_fails_now_and_then_gives_way_to_the_next():
    def behaviour(names, fake):
        with_it = [
            trial for trial in fake.record.trials if "D" in setup_of(trial.interventions).env
        ]
        failure = error("OSError") if "D" in names and len(with_it) >= 4 else None
        return Truth(0.4 ** ("D" in names) * 0.7 ** ("F" in names), failure=failure)

    results = [search(behaviour, seed)[0] for seed in range(50)]
    assert not any("D" in best for best in results)
    assert sum("F" in best for best in results) >= 45


def test_a_lead_is_no_finding_if_a_crash_ends_the_search_of_run_verify():
    def behaviour(names, fake):
        crash = Failure(kind="crash", message="SIGABRT") if len(fake.record.trials) == 4 else None
        return Truth(0.5 if names else 1, failure=crash)

    fake = FakeProgram(behaviour, 0, command="run").observe()
    Tune(fake.engine, SETTINGS).run()
    assert fake.record.tuning.best and not tuning.winner(fake.record)
    assert not list(tuning.gaps(fake.record))


def test_a_short_budget_is_spent_on_confirming_the_lead():
    def behaviour(names, fake):
        return Truth(0.5 if "A" in names else 1)

    assert all("A" in search(behaviour, seed, budget=12)[0] for seed in range(20))


def test_run_verify_spends_fewer_runs_than_tune_on_a_healthy_program():
    def runs(command):
        return sum(search(lambda names, fake: Truth(), seed, command)[1] for seed in range(30))

    assert runs("run") < 0.7 * runs("tune")


def deploy(minimises, seed):
    """One worker is as quick as two with a thread each, in half the memory. Four save CPU time."""

    def behaviour(names, fake):
        if "WORKERS=1" in names:
            return Truth(1.6 if "A" in names else 1, memory_mb=400, cpus=2)
        if "WORKERS=4" in names:
            return Truth(0.7 if "A" in names else 9, memory_mb=1600, cpus=2)
        return Truth(1 if "A" in names else 3, memory_mb=800, cpus=1 if "D" in names else 2)

    program = Program(command=["serve"], objective=Objective(), minimises=minimises)
    fake = FakeProgram(behaviour, seed, command="tune", program=program).observe()
    varied = [(SetArgument(argument="WORKERS", value=value),) for value in "14"]
    Tune(fake.engine, [*(Setting(one, is_varied=True) for one in varied), *SETTINGS]).run()
    best, comparison = tuning.winner(fake.record)
    assert comparison.is_cure
    return {one.describe() for one in best}


@pytest.mark.parametrize(
    "minimises, wanted", [("time", {"WORKERS=4", "A=1"}), ("memory", {"WORKERS=1"})]
)
def test_varied_values_are_searched_together_with_the_knobs(minimises, wanted):
    assert all(wanted <= deploy(minimises, seed) for seed in range(30))


def test_the_least_memory_is_not_bought_with_speed():
    def behaviour(names, fake):
        memory_mb = 100 if "D" in names else 300 if "E" in names else 600
        return Truth(1.15 if "D" in names else 1, memory_mb=memory_mb)

    program = Program(command=["serve"], objective=Objective(), minimises="memory")
    results = [search(behaviour, seed, program=program)[0] for seed in range(50)]
    assert results.count("E") >= 35 and not any("D" in best for best in results)
