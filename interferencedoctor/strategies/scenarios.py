"""A scan's subject: the finding's scenario, staged again with the remedies in place."""

from collections.abc import Callable

from msgspec.structs import replace

from ..engine import stats
from ..model.findings import NOTICEABLE_COST, Finding
from ..model.observations import Change
from ..model.record import Record, Round, Trial
from ..model.scenario import Recipe, Scenario
from ..model.timing import Block, Pair
from ..rules.failures import fate_of
from ..rules.thresholds import NEGLIGIBLE, PLAIN, WELL_WITHIN
from ..scan.attempts import attempt
from ..scan.forking import fork
from ..scan.idling import endless_burn
from ..scan.surveys import Surveys
from ..scan.timer import CONFIRMING, Timer
from ..subjects.workers.channel import WorkerFailed
from ..subjects.workers.pool import OutOfMemory, WorkerPool
from ..subjects.workers.sampler import Sample
from ..subjects.workers.worker import Worker

_FIRST = CONFIRMING[0]  # a confirmation has left this replica running, unfixed
_MOST_SHARING = 32  # processes; half of what the lab may hold
Look = Callable[[Scenario, Recipe, int], Round]


def look_in(lab: WorkerPool, surveys: Surveys, record: Record) -> Look:
    """For the scenarios that need no timing."""

    def look(scenario: Scenario, fixed: Recipe, replica: int) -> Round:
        if scenario.kind == "failure":
            return Round(fate=fate_of(attempt(lab, fixed, "exit", replica), record))
        (worker,) = lab.working([(fixed, _FIRST)])
        if scenario.work:
            return Round(fate=fork(lab, worker, surveys[scenario.work[0]]))
        if scenario.watch and scenario.watch[0] == "restless":
            burn = sum(endless_burn(worker).values())
            return Round(changes=[Change(kind="restless", after=f"{burn:.1f}")] if burn else [])
        changes = [
            change
            for _, change in worker.changes
            if (change.kind, change.subject) == scenario.watch
        ]
        undone = changes and changes[0].before == changes[-1].after
        return Round(changes=([] if undone else changes) + _heirs(scenario, worker))

    return look


def _heirs(scenario: Scenario, worker: Worker) -> list[Change]:
    """Threads of other libraries that keep the float mode, though the caller's is put back."""
    own = [name.partition(".")[0] for name in scenario.treatment.libraries]
    born = [
        change
        for _, change in worker.changes
        if change.kind == "inherited" and change.chain[-1] not in own
    ]
    return born if scenario.watch == ("float", "") else []


def _between(blocks: list[Block]) -> list[Block]:
    return [Block(block.between) for block in blocks]


def _is_decisive(sample: Sample) -> bool:
    """Whether the last arm is plainly as quick as the control, or plainly as slow as the unfixed arm."""
    harm = stats.estimate([sample.only(0, -1).pair])
    gain = stats.ratio(sample.only(-1, 1).pair)
    return harm.high <= WELL_WITHIN or (
        harm.ratio >= PLAIN and 1 / WELL_WITHIN < gain < WELL_WITHIN
    )


class Scenarios:
    def __init__(self, timer: Timer, look: Look) -> None:
        self._timer, self._sampler, self._look = timer, timer.sampler, look

    def can_try(self, finding: Finding) -> bool:
        return bool(finding.scenario)

    def release(self, finding: Finding, trial: Trial) -> None:
        assert finding.scenario
        self._sampler.end(finding.scenario.treatment.fixed(*trial.remedies))

    def add_round(self, finding: Finding, trials: list[Trial]) -> None:
        scenario, replica = finding.scenario, _FIRST + len(trials[0].rounds)
        assert scenario
        recipes = [scenario.treatment.fixed(*trial.remedies) for trial in trials]
        shared = self._shared_sample(scenario, recipes, replica)
        for index, (trial, fixed) in enumerate(zip(trials, recipes)):
            try:
                if not scenario.control:
                    trial.rounds.append(self._look(scenario, fixed, replica))
                elif fixed == scenario.control and scenario.kind != "lasting" and not trial.rounds:
                    trial.rounds += self._as_confirmed(scenario)
                elif trial.combined:
                    trial.rounds.append(self._combined_round(scenario, trial, replica))
                else:
                    trial.rounds.append(
                        self._round(
                            scenario, fixed, replica, shared and shared.only(0, 1, 2 + index)
                        )
                    )
            except WorkerFailed as failed:
                if failed.killed:
                    raise
                trial.rounds.append(Round(fate=failed.failure))

    def _shared_sample(
        self, scenario: Scenario, recipes: list[Recipe], replica: int
    ) -> Sample | None:
        """Several remedies take turns with one control and one unfixed arm, unless one of them fails."""
        if (
            len(recipes) < 2
            or not scenario.control
            or (2 + len(recipes)) * scenario.callers > _MOST_SHARING
        ):
            return None
        try:
            return self._timer.quiet_sample(scenario, replica, recipes)
        except (WorkerFailed, OutOfMemory):
            return None

    def _as_confirmed(self, scenario: Scenario) -> list[Round]:
        """For a crowd or a quota, the control was this very remedy, so the confirmation has timed it."""
        pairs = next(each.pairs for each in self._timer.kept if each.scenario == scenario)
        return [
            Round(
                control=pair.control,
                treatment=pair.treatment,
                fixed=pair.control,
                foreign=pair.foreign,
                demand=pair.demand,
            )
            for pair in pairs
        ]

    def _sample(
        self, scenario: Scenario, replica: int, further: list[Recipe], taken: Sample | None
    ) -> Sample:
        """More turns are cheaper than more processes."""
        sample = taken or self._timer.quiet_sample(scenario, replica, further)
        for length in (2, 4) if scenario.kind in ("lasting", "alternating") else (2,):
            if not _is_decisive(sample):
                sample = sample.joined(self._timer.quiet_sample(scenario, replica, further, length))
        return sample

    def _round(
        self, scenario: Scenario, fixed: Recipe, replica: int, taken: Sample | None
    ) -> Round:
        sample = self._sample(scenario, replica, [fixed], taken)
        control, treatment, cured = (arm.blocks for arm in sample.arms)
        culprit = None
        if scenario.kind == "alternating":
            culprit = Pair(_between(treatment), _between(cured))
        elif scenario.culprit_work and stats.ratio(Pair(cured, treatment)) >= NEGLIGIBLE:
            culprit = self._cost(scenario, fixed, replica)
        load = {"foreign": sample.foreign, "demand": sample.pair.demand}
        return replace(
            Round(control=control, treatment=treatment, fixed=cured, culprit=culprit), **load
        )

    def _cost(self, scenario: Scenario, fixed: Recipe, replica: int) -> Pair:
        """To the culprit's own work. It ranks the cures, so a slow spell must not pass for one."""
        own_work = replace(
            scenario, control=scenario.treatment, treatment=fixed, work=scenario.culprit_work
        )
        sample = self._sampler.sample(own_work, replica)
        if stats.ratio(sample.pair) >= NOTICEABLE_COST:
            sample = sample.joined(self._sampler.sample(own_work, replica, length=3))
        return sample.pair

    def _combined_round(self, scenario: Scenario, trial: Trial, replica: int) -> Round:
        assert scenario.control
        control = scenario.control
        if scenario.kind in ("lasting", "alternating"):
            control = control.fixed(*(remedy for remedy in trial.remedies if remedy.budget))
        combined = replace(
            scenario, control=control, treatment=scenario.treatment.fixed(*trial.remedies)
        )
        pair = self._sample(combined, replica, [], None).pair
        return Round(
            control=pair.control, fixed=pair.treatment, foreign=pair.foreign, demand=pair.demand
        )
