"""Decides how long to time a scenario: a screen on one pair of processes, or a confirmation on fresh pairs."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..engine import stats
from ..model.findings import Experiment
from ..model.probe import Probe
from ..model.record import Record
from ..model.scenario import USAGE_PATTERNS, Recipe, Scenario, Workload
from ..model.timing import Conditions, Timing
from ..rules.experiments import hides_a_loss, judged
from ..rules.ratios import is_blurred, verdict_of
from ..rules.thresholds import BURNING, PLAIN, SLOWER, STEADY, WELL_WITHIN, WORTH_CONFIRMING
from ..subjects.workers.sampler import Arm, Key, Sample, Sampler, arm_keys
from ..words import count
from .surveys import SLOW_START

_log = logging.getLogger(__name__)
CONFIRMING = (1, 2, 3)  # the replicas of a confirmation's first look; a screen uses replica 0
_QUIET_TRIES = 6
_CONFIRMING_LENGTH = {"workers": 2, "threads": 2, "quota": 1}  # a crowd's stalls come in spells
_SETTINGS = {
    "quota": " and 1 ms of Python",
    "workers": " in {} processes",
    "threads": " in {} threads",
}


@dataclasses.dataclass(frozen=True)
class Question:
    """Does `culprit` slow the scenario's workload?"""

    scenario: Scenario
    culprit: str | None
    trigger: str = ""
    suspect: bool = False  # its state says that it may, in a way that noise hides
    burn_after_call: float = 0  # the culprit's, as it was surveyed


def worth_confirming(screen: Experiment) -> bool:
    return screen.verdict != "clear" and screen.ratio >= WORTH_CONFIRMING


def _lagging(samples: list[Sample]) -> list[int]:
    """The pairs in which either arm is slower than that arm at its best, as it is in a slow spell of the host."""
    lagging = set()
    for side in (0, 1):
        latencies = [stats.latency(sample.arms[side].blocks) for sample in samples]
        lagging |= {
            index for index, ms in enumerate(latencies) if ms > min(latencies) * (1 + STEADY / 2)
        }
    return sorted(lagging)


class Timer:
    def __init__(self, sampler: Sampler, record: Record, probes: Mapping[str, Probe]) -> None:
        self.sampler = sampler
        self.kept: list[Experiment] = []
        self._record, self._probes = record, probes
        self._lulls_missed = 0  # samples in a row that found no quiet moment

    def keep(self, experiment: Experiment) -> None:
        self.kept.append(experiment)
        self._record.timings.append(experiment.timing)

    def blamed(self, pattern: str) -> list[str]:
        return [
            each.culprit
            for each in self.kept
            if each.accuses and each.pattern == pattern and each.culprit
        ]

    def is_blurred(self, sample: Sample) -> bool:
        return is_blurred(sample.pair, self._record.host.cpus)

    def hides_a_loss(self, experiment: Experiment) -> bool:
        return experiment.verdict != "slower" and hides_a_loss(experiment, self._record)

    def quiet_sample(
        self,
        scenario: Scenario,
        replica: int,
        further: Sequence[Recipe] = (),
        length: int = 1,
        brief: bool = False,
    ) -> Sample:
        """Waits for a lull in foreign load, for a while. On a host that has had none, less long."""
        for attempt in range(_QUIET_TRIES if self._lulls_missed < 4 else 2):
            sample = self.sampler.sample(scenario, replica, further, length + (attempt > 1), brief)
            if not self.is_blurred(sample):
                self._lulls_missed = 0
                return sample
        self._lulls_missed += 1
        return sample

    def glance(self, question: Question) -> Experiment:
        """One short pair, for one more victim of a known culprit."""
        sample = self.sampler.sample(question.scenario, 0, length=0.4)
        interval = stats.estimate([sample.pair])
        if question.suspect and interval.low < PLAIN:  # so short a look can miss a loss of CPUs
            return self.screen(question, length=2)
        if interval.low < PLAIN and verdict_of(interval) != "clear":
            sample = sample.joined(self.sampler.sample(question.scenario, 0, length=0.8))
        return self._answer(question, [sample], 0)

    def screen(
        self, question: Question, replica: int = 0, length: int = 1, taken: Sample | None = None
    ) -> Experiment:
        """One pair, which may have been `taken` already. It can clear a culprit, or send it on to `confirm`."""
        scenario = question.scenario
        take = self.quiet_sample if question.suspect else self.sampler.sample
        sample = taken or take(scenario, replica, length=length)
        for more in (1,) if scenario.kind in USAGE_PATTERNS else (1, 2):
            interval = stats.estimate([sample.pair])
            plain = (
                interval.ratio >= PLAIN and interval.low > SLOWER and not self.is_blurred(sample)
            )
            if verdict_of(interval) != "clear" and not plain:
                sample = sample.joined(self.sampler.sample(scenario, replica, length=more))
        screen = self._answer(question, [sample], replica)
        # Other load hides a loss of threads or CPUs, so where the evidence shows one, the screen needs a lull.
        hidden = (
            screen.blurred and screen.pattern == "lasting" and hides_a_loss(screen, self._record)
        )
        if hidden and not question.suspect:
            return self.screen(dataclasses.replace(question, suspect=True), replica, length)
        return screen

    def settle(self, question: Question) -> Experiment:
        """A usage pattern that the state gives away. On a quiet host one screen that bears it out is enough to warn."""
        screen = self.screen(
            dataclasses.replace(question, suspect=True),
            length=_CONFIRMING_LENGTH.get(question.scenario.kind, 1),
        )
        is_borne_out = (
            screen.verdict == "slower" and screen.ratio >= WORTH_CONFIRMING and not screen.blurred
        )
        return replace(screen, scenario=question.scenario) if is_borne_out else screen

    def confirm(self, question: Question, first: int = 1, briefly: bool = False) -> Experiment:
        """On processes that the screen did not use, whose luck had no part in raising the suspicion."""
        scenario, crowd = question.scenario, question.scenario.is_crowd
        patient = self.sampler.start_seconds(scenario.treatment) > SLOW_START and not briefly
        length = _CONFIRMING_LENGTH.get(scenario.kind, 1 + patient)
        samples: list[Sample] = []
        for look in stats.looks(crowd):
            replicas = range(first + len(samples), first + look)
            self.sampler.start(
                [key for each in replicas for arm in arm_keys(scenario, each) for key in arm]
            )
            samples += [
                self.quiet_sample(scenario, replica, length=length, brief=True)
                for replica in replicas
            ]
            if scenario.kind in ("lasting", "alternating"):
                self._retime(scenario, first, samples, length)
            interval = stats.estimate([sample.pair for sample in samples], crowd)
            # Giving up leaves a doubt, never a verdict. A usage pattern with a small effect is not worth more pairs.
            futile = scenario.kind in USAGE_PATTERNS and interval.ratio < (
                WORTH_CONFIRMING if crowd else PLAIN
            )
            if (
                verdict_of(interval) != "inconclusive"
                or briefly
                or futile
                or all(map(self.is_blurred, samples))
            ):
                break
        return self._answer(question, samples, replicas[-1])

    def _retime(self, scenario: Scenario, first: int, samples: list[Sample], length: int) -> None:
        """Pairs that scatter near the threshold are timed further, which is cheaper than new processes."""
        pairs = [sample.pair for sample in samples]
        interval = stats.estimate(pairs)
        if (
            interval.low > WORTH_CONFIRMING
            or interval.high < WELL_WITHIN
            or stats.scatter(pairs) <= STEADY
        ):
            return
        for index in _lagging(samples):
            longer = samples[index].joined(
                self.sampler.sample(scenario, first + index, length=length)
            )
            samples[index] = dataclasses.replace(longer, retimed=True)

    def _answer(self, question: Question, samples: list[Sample], replica: int) -> Experiment:
        scenario, confirmed = question.scenario, len(samples) > 1
        assert scenario.work and scenario.kind not in ("state", "failure", "fork")
        victim, workload = scenario.work
        control, treatment = samples[-1].arms[:2]
        timing = Timing(
            pattern=scenario.kind,
            stage="confirm" if confirmed else "screen",
            culprit=question.culprit,
            victim=victim,
            workload=self._probes[victim].workloads[workload]
            + _SETTINGS.get(scenario.kind, "").format(scenario.callers),
            trigger=question.trigger,
            before=control.conditions,
            after=replace(treatment.conditions, burn_after_call=question.burn_after_call),
            pairs=[sample.pair for sample in samples],
            scenario=scenario if confirmed else None,
        )
        experiment = judged(timing, self._record)
        doubted = question.culprit and (experiment.verdict != "clear" or experiment.blurred)
        if doubted and (
            scenario.kind == "lasting" or (scenario.kind == "alternating" and confirmed)
        ):
            (calm,), (stirred,) = arm_keys(scenario, replica)
            between = scenario.culprit_work if scenario.kind == "alternating" else None
            names = (
                (f"{victim} alone", f"{victim} with {question.culprit}") if confirmed else ("", "")
            )
            before = self._when_idle(control, calm, None, names[0])
            after = self._when_idle(treatment, stirred, between, names[1])
            experiment = judged(replace(timing, before=before, after=after), self._record)
        _log.info(
            "%s with %s: %s, %s",
            timing.workload,
            timing.culprit or "the others",
            experiment.slowdown,
            experiment.verdict,
        )
        return experiment

    def _when_idle(self, arm: Arm, key: Key, after: Workload | None, process: str) -> Conditions:
        """Its conditions, with what its threads do when they have no work."""
        at_rest = self.sampler.idle_burn(*key, None)
        after_call = self.sampler.idle_burn(*key, after) if after else {}
        burning = after_call or at_rest
        pools = Counter(
            thread.pool for thread in arm.threads if burning.get(thread.tid, 0) >= BURNING
        )
        if process:
            self.keep_threads(arm, process, burning)
        return replace(
            arm.conditions,
            burn_at_rest=round(sum(at_rest.values()), 2),
            burn_after_call=round(sum(after_call.values()), 2),
            burners=[f"{pool} ({count(threads, 'thread')})" for pool, threads in pools.items()],
        )

    def keep_threads(self, arm: Arm, process: str, burning: dict[int, float]) -> None:
        if not any(thread.process == process for thread in self._record.threads):
            burns = {tid: round(share, 2) for tid, share in burning.items()}
            self._record.threads += [
                replace(each, process=process, idle_burn=burns.get(each.tid))
                for each in arm.threads
            ]
