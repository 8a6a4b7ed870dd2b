"""Has a scenario timed, and describes the result as a timing with its conditions."""

import dataclasses
import itertools
import logging
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from ..engine.arms import trials_with
from ..engine.engine import Engine
from ..engine.question import Question
from ..engine.thresholds import PLAIN
from ..interventions import LoadOrder, Variant
from ..model.findings import Experiment
from ..model.observations import Thread
from ..model.probe import Probe
from ..model.record import Timing
from ..model.scenario import Scenario, Workload
from ..model.timing import Conditions
from ..rules.experiments import (
    HEALTHY,
    harm_question,
    hides_a_loss,
    is_plainly_above,
    is_worth_confirming,
    judged,
)
from ..rules.thresholds import BURNING
from ..strategies import confirm
from ..subjects.workers.sampler import Key, Sampler, arm_keys
from ..words import count
from .surveys import SLOW_START

_log = logging.getLogger(__name__)
CONFIRMING = (1, 2, 3)  # the replicas of a confirmation's first look; a screen uses replica 0
_SETTINGS = {
    "quota": " and 1 ms of Python",
    "workers": " in {} processes",
    "threads": " in {} threads",
}


@dataclasses.dataclass(frozen=True)
class Suspicion:
    """That `culprit` slows the scenario's workload."""

    scenario: Scenario
    culprit: str | None
    trigger: str = ""
    suspect: bool = False  # its state says that it may, in a way that noise hides
    burn_after_call: float = 0  # the culprit's, as it was surveyed


class Timer:
    def __init__(self, engine: Engine, sampler: Sampler, probes: Mapping[str, Probe]) -> None:
        self.sampler = sampler
        self.kept: list[Experiment] = []
        self._engine, self._record, self._probes = engine, engine.record, probes
        self._numbers = itertools.count(1)

    def keep(self, experiment: Experiment) -> None:
        self.kept.append(experiment)
        self._record.timings.append(experiment.timing)

    def blamed(self, pattern: str) -> list[str]:
        accusing = [kept for kept in self.kept if kept.accuses and kept.pattern == pattern]
        return [experiment.culprit for experiment in accusing if experiment.culprit]

    def hides_a_loss(self, experiment: Experiment) -> bool:
        return experiment.verdict != "slower" and hides_a_loss(experiment, self._record)

    def _question(self, scenario: Scenario) -> Question:
        assert scenario.kind not in ("state", "failure", "fork")
        question = harm_question(self._record, f"timing {next(self._numbers)}", scenario.kind, ())
        return dataclasses.replace(question, scenario=scenario)

    def begin_together(self, scenarios: list[Scenario]) -> list[Question]:
        """Give some scenarios their first turns beside one control, for `screen` to go on from."""
        first = self._question(scenarios[0])
        questions = [first]
        for scenario in scenarios[1:]:
            order: Variant = (LoadOrder(recipe=scenario.treatment),)
            questions.append(dataclasses.replace(first, scenario=scenario, control=order))
        self._engine.run_once(first, [HEALTHY, *(question.control for question in questions)])
        return questions

    def glance(self, suspicion: Suspicion) -> Experiment:
        question = self._question(suspicion.scenario)
        confirm.glance(self._engine, question)
        glance = self._experiment(suspicion, question)
        if suspicion.suspect and not is_plainly_above(glance, PLAIN):  # it may miss a loss of CPUs
            return self.screen(suspicion, length=2)
        return glance

    def screen(
        self, suspicion: Suspicion, replica: int = 0, length: int = 1, begun: Question | None = None
    ) -> Experiment:
        question = begun or self._question(suspicion.scenario)
        confirm.screen(self._engine, question, replica, length, quiet=suspicion.suspect)
        screen = self._experiment(suspicion, question)
        # Other load hides a loss of CPUs, so where the state shows one, it needs a quiet period.
        is_noisy = screen.blurred and screen.pattern == "lasting"
        if is_noisy and hides_a_loss(screen, self._record) and not suspicion.suspect:
            return self.screen(dataclasses.replace(suspicion, suspect=True), replica, length)
        return screen

    def settle(self, suspicion: Suspicion) -> Experiment:
        """For a usage pattern that the state gives away, one quiet screen is enough to warn."""
        length = confirm.PATTERN_LENGTHS.get(suspicion.scenario.kind, 1)
        screen = self.screen(dataclasses.replace(suspicion, suspect=True), length=length)
        if screen.verdict == "slower" and is_worth_confirming(screen) and not screen.blurred:
            return replace(screen, scenario=suspicion.scenario)
        return screen

    def confirm(self, suspicion: Suspicion, first: int = 1, briefly: bool = False) -> Experiment:
        """Processes that are slow to start get longer turns, since new ones are dear."""
        question = self._question(suspicion.scenario)
        is_dear = self.sampler.start_seconds(suspicion.scenario.treatment) > SLOW_START
        confirm.confirm(self._engine, question, first, 2 if is_dear and not briefly else 1, briefly)
        return self._experiment(suspicion, question)

    def _experiment(self, suspicion: Suspicion, question: Question) -> Experiment:
        scenario = suspicion.scenario
        assert scenario.work
        victim, workload = scenario.work
        healthy = trials_with(self._record.trials, question.subject, HEALTHY)[-1]
        harmed = trials_with(self._record.trials, question.subject, question.control)[-1]
        is_confirmed = harmed.phase == "confirm"
        setting = _SETTINGS.get(scenario.kind, "").format(scenario.callers)
        conditions = harmed.conditions or Conditions()
        timing = Timing(
            pattern=question.pattern,
            stage="confirm" if is_confirmed else "screen",
            culprit=suspicion.culprit,
            victim=victim,
            workload=self._probes[victim].workloads[workload] + setting,
            decodes=workload in self._probes[victim].media.values(),
            trigger=suspicion.trigger,
            before=healthy.conditions,
            after=replace(conditions, burn_after_call=suspicion.burn_after_call),
            subject=question.subject,
            treatment=question.control,
            scenario=scenario if is_confirmed else None,
        )
        experiment = judged(timing, self._record)
        is_doubted = suspicion.culprit and (experiment.verdict != "clear" or experiment.blurred)
        patterns = ("lasting", "alternating") if is_confirmed else ("lasting",)
        if is_doubted and scenario.kind in patterns:
            timing = self._with_idle_threads(timing, scenario, harmed.replica)
            experiment = judged(timing, self._record)
        culprit = timing.culprit or "the others"
        outcome = f"{experiment.slowdown}, {experiment.verdict}"
        _log.info("%s with %s: %s", timing.workload, culprit, outcome)
        return experiment

    def _with_idle_threads(self, timing: Timing, scenario: Scenario, replica: int) -> Timing:
        (calm,), (stirred,) = arm_keys(scenario, replica)
        between = scenario.culprit_work if scenario.kind == "alternating" else None
        names = "", ""
        if timing.stage == "confirm":
            names = f"{timing.victim} alone", f"{timing.victim} with {timing.culprit}"
        before = self._when_idle(timing.before or Conditions(), calm, None, names[0])
        after = self._when_idle(timing.after, stirred, between, names[1])
        return replace(timing, before=before, after=after)

    def _when_idle(
        self, conditions: Conditions, key: Key, after: Workload | None, process: str
    ) -> Conditions:
        """Add what a worker's threads do when they have no work."""
        threads = self.sampler.latest_threads(key)
        at_rest = self.sampler.idle_burn(*key, None)
        after_call = self.sampler.idle_burn(*key, after) if after else {}
        burning = after_call or at_rest
        pools = Counter(thread.pool for thread in threads if burning.get(thread.tid, 0) >= BURNING)
        if process:
            self.keep_threads(threads, process, burning)
        return replace(
            conditions,
            burn_at_rest=round(sum(at_rest.values()), 2),
            burn_after_call=round(sum(after_call.values()), 2),
            burners=[f"{pool} ({count(size, 'thread')})" for pool, size in pools.items()],
        )

    def keep_threads(self, threads: list[Thread], process: str, burning: dict[int, float]) -> None:
        if any(thread.process == process for thread in self._record.threads):
            return
        burns = {tid: round(share, 2) for tid, share in burning.items()}
        for thread in threads:
            kept = replace(thread, process=process, idle_burn=burns.get(thread.tid))
            self._record.threads.append(kept)
