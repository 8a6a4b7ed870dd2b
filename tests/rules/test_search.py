"""The search among settings, on simulated programs with seeded noise."""

import math
import random

from interferencedoctor.model.record import Record
from interferencedoctor.model.scenario import Remedy
from interferencedoctor.model.tuning import Reading, Run, Setting
from interferencedoctor.progress import Progress
from interferencedoctor.rules.tuning import confirmation
from interferencedoctor.strategies.search import Search

SETTINGS = [
    Setting(name, Remedy(env={name: "1"}), "threads" if name in "ABC" else "")
    for name in "ABCDEFGH"
]


def search(cost, seed, noise=0.03):
    """The verified settings, if any, and the number of runs. `cost` gives None for a run that fails."""
    chance, record = random.Random(seed), Record(command="tune", seed=seed)

    def stopwatch(remedies, cutoff):
        true = cost({name for remedy in remedies for name in remedy.env})
        seconds = (true or 0.1) * math.exp(chance.gauss(0, noise))
        reading = Reading(min(seconds, cutoff or seconds), seconds)
        return Run(
            reading=reading,
            cut_short=reading.seconds < seconds,
            failure="" if true else "it failed",
        )

    Search(record, SETTINGS, stopwatch, Progress()).run(300)
    verified = confirmation(record, record.tuning).status == "verified"
    return "".join("ABCDEFGH"[index] for index in record.tuning.best if verified), len(
        record.tuning.runs
    )


def test_luck_is_seldom_taken_for_a_gain():
    for noise in (0.02, 0.05, 0.15):
        assert sum(bool(search(lambda on: 1, seed, noise)[0]) for seed in range(400)) <= 8


def test_gains_are_combined_and_a_loser_is_left_out():
    def cost(on):
        return 2 * 0.5 ** ("A" in on) * 0.8 ** ("E" in on) * 1.6 ** ("B" in on)

    results = [search(cost, seed) for seed in range(200)]
    assert all({"A", "E"} <= set(best) and "B" not in best for best, _ in results)
    assert sum(best == "AE" for best, _ in results) >= 160
    assert max(runs for _, runs in results) < 2**8 / 4


def test_settings_that_help_only_together_are_found():
    results = [search(lambda on: 0.5 if {"A", "B"} <= on else 1, seed)[0] for seed in range(200)]
    assert all({"A", "B"} <= set(best) for best in results)
    assert results.count("AB") >= 150


def test_a_setting_that_fails_now_and_then_is_not_recommended_once_it_has():
    def flaky():
        runs = []

        def cost(on):
            runs.extend({"D"} & on)
            return None if "D" in on and len(runs) > 5 else 0.4 ** ("D" in on) * 0.7 ** ("F" in on)

        return cost

    assert not any("D" in search(flaky(), seed)[0] for seed in range(100))
