"""Times a scenario: a screen on one pair of processes, or a confirmation on fresh pairs."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from ..measure import stats
from ..mechanisms import explaining, unexplained
from ..model.base import Interval
from ..model.evidence import Conditions, Experiment, Pair, Verdict
from ..model.scenario import Scenario
from .bouts import Bout, bout, looks, quiet_bout
from .conditions import conditions, thread_rows, with_idle_evidence
from .context import SLOW_START, Scan
from .duel import Arm

_WORTH_CONFIRMING = 1.28
# The ratio that it takes to go on after so many pairs; 6 and 10 are a crowd's looks.
_WORTH_MORE_PAIRS = {3: 1.4, 5: 1.7, 6: _WORTH_CONFIRMING, 10: _WORTH_CONFIRMING}
_PLAINLY_SLOWER = 1.5
_ERROR_PATTERNS = ("lasting", "quota")


def worth_confirming(screen: Experiment) -> bool:
    """For a usage pattern. Just above the threshold it would take many pairs; the doubt is reported instead."""
    return screen.verdict != "clear" and bool(screen.slowdown and screen.slowdown.ratio >= _WORTH_CONFIRMING)


def _middle(values: list[float]) -> float:
    return float(f"{stats.percentile(values, 0.5):.4g}")


@dataclasses.dataclass(frozen=True)
class Question:
    """Does `culprit` slow the scenario's workload? `suspect`: its state says that it may, in a way that noise hides."""

    scan: Scan
    scenario: Scenario
    culprit: str | None
    trigger: str = ""
    suspect: bool = False

    def _verdict(self, interval: Interval, pairs: list[Pair]) -> Verdict:
        verdict = stats.judge(interval)
        return "inconclusive" if verdict == "clear" and self.suspect and any(map(stats.blurred, pairs)) else verdict

    def _answer(self, bouts: list[Bout]) -> Experiment:
        scenario, pairs = self.scenario, [each.pairs[0] for each in bouts]
        assert scenario.work and scenario.kind not in ("state", "failure", "fork")
        interval, (victim, workload) = stats.estimate(pairs, scenario.is_crowd), scenario.work
        verdict, (control, treatment) = self._verdict(interval, pairs), bouts[-1].arms
        before, after = conditions(control), conditions(treatment)
        if scenario.kind == "alternating" and len(pairs) == 1 and scenario.culprit_work:
            after = replace(after, burn_after_call=self.scan.surveys[scenario.culprit_work[0]].burn_after_call)
        elif verdict != "clear" and scenario.kind in ("lasting", "alternating") and self.culprit:
            before, after = self._with_idle_evidence(control, treatment, confirmed=len(pairs) > 1)
        label = self.scan.probes[victim].workloads[workload]
        suffix = {"quota": " and 1 ms of Python", "workers": " in {} processes", "threads": " in {} threads"}
        tails = [[stats.percentile(stats.samples(arm), 0.99) for arm in (p.control, p.treatment)] for p in pairs]
        return Experiment(
            pattern=scenario.kind,
            stage="confirm" if len(pairs) > 1 else "screen",
            verdict=verdict,
            culprit=self.culprit,
            victim=victim,
            workload=label + suffix.get(scenario.kind, "").format(scenario.callers),
            trigger=self.trigger,
            slowdown=interval,
            before_ms=_middle([stats.latency(pair.control) for pair in pairs]),
            after_ms=_middle([stats.latency(pair.treatment) for pair in pairs]),
            tail_ms=(_middle([each[0] for each in tails]), _middle([each[1] for each in tails])),
            blurred=any(map(stats.blurred, pairs)),
            before=before,
            after=after,
            pairs=pairs,
            scenario=scenario if len(pairs) > 1 else None,
        )

    def _with_idle_evidence(self, control: Arm, treatment: Arm, confirmed: bool) -> tuple[Conditions, Conditions]:
        (before, calm), (after, burning) = with_idle_evidence(control), with_idle_evidence(treatment)
        victim, threads = control.work[0], self.scan.record.threads
        for arm, process, burn in (
            (control, f"{victim} alone", calm),
            (treatment, f"{victim} with {self.culprit}", burning),
        ):
            if confirmed and not any(each.process == process for each in threads):
                threads += thread_rows(arm, process, burn)
        return before, after

    def _unsettled(self, taken: Bout) -> bool:
        """Whether a longer screen could spare a confirmation. A usage pattern gets one only from the threshold up."""
        interval = stats.estimate(taken.pairs)
        small = self.scenario.kind not in _ERROR_PATTERNS and interval.ratio < stats.THRESHOLD
        plain = interval.ratio >= _PLAINLY_SLOWER and not stats.blurred(taken.pairs[0])
        return stats.judge(interval) != "clear" and not small and not plain

    def glance(self) -> Experiment:
        """One short pair, for one more victim of a known culprit."""
        taken = bout(self.scan, self.scenario, 0, longer=0.4)
        interval = stats.estimate(taken.pairs)
        if interval.low < _PLAINLY_SLOWER and stats.judge(interval) != "clear":
            taken = taken.joined(bout(self.scan, self.scenario, 0, longer=0.8))
        return self._answer([taken])

    def screen(self, replica: int = 0, longer: int = 1, taken: Bout | None = None) -> Experiment:
        """One pair, which may have been `taken` already. It can clear a culprit, or send it on to `confirm`."""
        taken = taken or (quiet_bout if self.suspect else bout)(self.scan, self.scenario, replica, longer=longer)
        for more in (1, 2) if self.scenario.kind in _ERROR_PATTERNS else (1,):
            if self._unsettled(taken):
                taken = taken.joined(bout(self.scan, self.scenario, replica, longer=more))
        screen = self._answer([taken])
        # Other load hides a loss of threads or CPUs, so where the evidence shows one, the screen needs a lull.
        hidden = screen.blurred and screen.pattern == "lasting" and explaining(screen) != unexplained.NAME
        if hidden and not self.suspect:
            return dataclasses.replace(self, suspect=True).screen(replica, longer)
        return screen

    def confirm(self, first: int = 1, briefly: bool = False) -> Experiment:
        """On processes that the screen did not use, whose luck had no part in raising the suspicion."""
        slow_to_start = self.scan.lab.setup.seconds(self.scenario.treatment) > SLOW_START
        longer = 2 if slow_to_start and not briefly else 1
        for bouts in looks(self.scan, self.scenario, first, steady=0.08, longer=longer):
            pairs = [each.pairs[0] for each in bouts]
            interval = stats.estimate(pairs, self.scenario.is_crowd)
            # Giving up leaves a doubt, never a verdict. A usage pattern with a small effect is not worth more pairs.
            worth = _WORTH_MORE_PAIRS.get(len(pairs), 0)
            futile = briefly or (self.scenario.kind not in _ERROR_PATTERNS and interval.ratio < worth)
            if stats.judge(interval) != "inconclusive" or futile or all(map(stats.blurred, pairs)):
                break
        return self._answer(bouts)
