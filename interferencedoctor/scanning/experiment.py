"""Times a scenario: a screen on one pair of processes, or a confirmation on fresh pairs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from .. import stats
from ..model.base import Interval
from ..model.evidence import Block, Conditions, Experiment, Pair, Verdict
from ..model.scenario import Recipe, Scenario
from .channel import WorkerFailed
from .conditions import conditions, thread_rows, with_idle_evidence
from .context import Scan
from .duel import Arm
from .lab import Key

_PYTHON_PAUSE = 0.001
_QUIET_TRIES = 6
_WORTH_CONFIRMING = 1.28
_PLAINLY_SLOWER = 1.5
_ERROR_PATTERNS = ("lasting", "quota")


@dataclass(frozen=True)
class Bout:
    """One duel: the control, the treatment, and any fixed treatments, in that order."""

    arms: list[Arm]
    pairs: list[Pair]  # each further arm against the control

    def joined(self, later: Bout) -> Bout:
        both = zip(self.pairs, later.pairs)
        pairs = [Pair(a.control + b.control, a.treatment + b.treatment, min(a.foreign, b.foreign)) for a, b in both]
        return Bout(later.arms, pairs)


def _keys(scenario: Scenario, recipe: Recipe, replica: int, is_control: bool = False) -> list[Key]:
    """A crowd's replicas overlap: its luck lies in the scheduler, which starts afresh in every duel."""
    crowd = scenario.callers if scenario.kind == "workers" and not (is_control and scenario.serial) else 1
    return [(recipe, (replica + index) % (crowd + 1) if crowd > 1 else replica) for index in range(crowd)]


def _all_keys(scenario: Scenario, replica: int, fixed: Sequence[Recipe]) -> list[list[Key]]:
    assert scenario.control
    others = [_keys(scenario, recipe, replica) for recipe in (scenario.treatment, *fixed)]
    if scenario.control == scenario.treatment:  # the same steps, but never the same process
        return [_keys(scenario, scenario.control, replica + 100, is_control=True), *others]
    return [_keys(scenario, scenario.control, replica, is_control=True), *others]


def prepare(scan: Scan, scenario: Scenario, replicas: Sequence[int]) -> None:
    """Starts side by side what would otherwise be started pair by pair."""
    keys = [key for replica in replicas for arm in _all_keys(scenario, replica, ()) for key in arm]
    scan.lab.workers(keys, together=False)


def _arms(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe]) -> list[Arm]:
    assert scenario.work
    keys = _all_keys(scenario, replica, fixed)
    for worker in scan.lab.workers([key for arm in keys for key in arm]):
        if worker.failure:
            raise WorkerFailed(worker.failure.kind, f"{worker.failure.step}: {worker.failure.message}")
    pause = _PYTHON_PAUSE if scenario.kind == "quota" else 0
    arms = [Arm(scan.lab.workers(each), scenario.work, pause=pause) for each in keys]
    for arm in arms[1:] if scenario.kind == "alternating" else ():
        arm.between = scenario.culprit_work
    for arm in arms[scenario.serial :] if scenario.kind == "threads" else ():
        arm.callers = scenario.callers
    return arms


def _schedule(scan: Scan, scenario: Scenario) -> tuple[int, float]:
    """Rounds, and seconds a turn. A turn must span the stalls that the pattern is about."""
    if scenario.kind == "quota":
        return 1, 4 * scan.record.host.quota_period_ms / 1000
    return {"lasting": (6, 0.005), "alternating": (5, 0.008)}.get(scenario.kind, (2, 0.04))


def _blocks(scenario: Scenario, arm: Arm, is_control: bool) -> list[Block]:
    """Under a quota the whole loop is timed: a stall may fall in either part. A serial control works for all."""
    if scenario.kind == "quota":
        return [Block([round(a + b, 3) for a, b in zip(each.calls, each.between)]) for each in arm.blocks]
    if is_control and scenario.serial:
        return [Block([ms * scenario.callers for ms in each.calls], waiting=each.waiting) for each in arm.blocks]
    return arm.blocks


def bout(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe] = (), longer: int = 1) -> Bout:
    rounds, seconds = _schedule(scan, scenario)
    arms = _arms(scan, scenario, replica, fixed)
    # Where turns are few, every one counts, and it is their length that lets stalls show.
    foreign = scan.table.duel(arms, *((rounds, seconds * longer) if rounds < 3 else (rounds * longer, seconds)))
    control, *others = (_blocks(scenario, arm, arm is arms[0]) for arm in arms)
    return Bout(arms, [Pair(control, blocks, foreign) for blocks in others])


def quiet_bout(scan: Scan, scenario: Scenario, replica: int, fixed: Sequence[Recipe] = (), longer: int = 1) -> Bout:
    """Waits for a lull in foreign load, for a while. On a host that has had none, less long."""
    for attempt in range(_QUIET_TRIES if scan.lulls_missed < 4 else 2):
        taken = bout(scan, scenario, replica, fixed, longer + (attempt > 1))
        if not stats.blurred(taken.pairs[0]):
            scan.lulls_missed = 0
            return taken
    scan.lulls_missed += 1
    return taken


def looks(
    scan: Scan, scenario: Scenario, first: int, steady: float, taken: Sequence[Bout] = ()
) -> Iterator[list[Bout]]:
    """The bouts so far, at each number of pairs at which a verdict may be taken.

    Pairs that scatter more than `steady` are timed for longer first, whatever their mean says: that is cheaper than
    new processes.
    """
    bouts = list(taken)
    for look in stats.LOOKS:
        replicas = range(first + len(bouts), first + look)
        prepare(scan, scenario, replicas)
        longer = 2 if scenario.kind in ("workers", "threads") else 1  # a crowd's stalls come in spells
        bouts += [quiet_bout(scan, scenario, replica, longer=longer) for replica in replicas]
        if scenario.kind in ("lasting", "alternating") and stats.scatter([each.pairs[0] for each in bouts]) > steady:
            bouts = [each.joined(bout(scan, scenario, first + n)) for n, each in enumerate(bouts)]
        yield bouts


def worth_confirming(screen: Experiment) -> bool:
    """For a usage pattern. Just above the threshold it would take many pairs; the doubt is reported instead."""
    return screen.verdict != "clear" and bool(screen.slowdown and screen.slowdown.ratio >= _WORTH_CONFIRMING)


def _middle(values: list[float]) -> float:
    return float(f"{stats.percentile(values, 0.5):.4g}")


@dataclass(frozen=True)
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
        interval, (victim, workload) = stats.estimate(pairs), scenario.work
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
        return self._answer([bout(self.scan, self.scenario, 0)])

    def screen(self, replica: int = 0) -> Experiment:
        """One pair. It can clear a culprit, or send it on to `confirm`."""
        taken = (quiet_bout if self.suspect else bout)(self.scan, self.scenario, replica)
        for longer in (1, 2) if self.scenario.kind in _ERROR_PATTERNS else (1,):
            if self._unsettled(taken):
                taken = taken.joined(bout(self.scan, self.scenario, replica, longer=longer))
        return self._answer([taken])

    def confirm(self, first: int = 1) -> Experiment:
        """On processes that the screen did not use, whose luck had no part in raising the suspicion."""
        for bouts in looks(self.scan, self.scenario, first, steady=0.08):
            pairs = [each.pairs[0] for each in bouts]
            interval = stats.estimate(pairs)
            # Giving up leaves a doubt, never a verdict. A usage pattern with a small effect is not worth more pairs.
            worth = stats.THRESHOLD + 0.05 * len(pairs)
            futile = self.scenario.kind not in _ERROR_PATTERNS and interval.ratio < worth
            if stats.judge(interval) != "inconclusive" or futile or all(map(stats.blurred, pairs)):
                break
        return self._answer(bouts)
