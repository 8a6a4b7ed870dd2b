"""Times several workers at once, as processes and as threads.

The control is the same work within its thread budget.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from ..interventions.variants import setup_of
from ..model.coverage import Miss
from ..model.findings import Experiment
from ..model.record import Record
from ..model.scenario import MOST_CALLERS, Recipe, Scenario
from ..rules.experiments import is_worth_confirming
from ..rules.knobs import Knobs
from ..subjects.workers.sampler import Key, Sampler
from .surveys import Survey, Surveys
from .timer import CONFIRMING, Suspicion, Timer

_DEFAULT_WORKERS = 2


def working_threads(sampler: Sampler, survey: Survey, recipe: Recipe) -> int:
    assert survey.work
    has_pool = survey.helpers or survey.pool_owners
    return sampler.alone(recipe, survey.work, 0.02).conditions.working if has_pool else 1


def within_budget(
    sampler: Sampler, record: Record, survey: Survey, threads: int, usual: int
) -> Recipe | None:
    """Return the library's recipe with the first knob that is seen to shrink its thread pool."""
    for limit in Knobs(record, [survey.name]).thread_limits(threads):
        recipe = setup_of(limit).applied_to(survey.alone)
        if sampler.start([(recipe, 0)])[0] and working_threads(sampler, survey, recipe) < usual:
            return recipe
    return None


class Crowds:
    def __init__(self, surveys: Surveys, timer: Timer, record: Record) -> None:
        self._surveys, self._timer, self._record = surveys, timer, record
        self._workers = min(record.workers or _DEFAULT_WORKERS, MOST_CALLERS)
        self._threads = record.host.thread_budget(self._workers)
        self._not_guilty: dict[str, tuple[Scenario, Experiment]] = {}  # in several processes

    def libraries(self) -> Iterator[str]:
        if self._workers > 1:
            yield from self._surveys.accusable(self._timer.blamed, "workers")

    def not_guilty(self) -> Iterator[str]:
        for name in self._not_guilty:
            if not self._surveys.covered(name, self._timer.blamed("threads")):
                yield name

    def _likely_needed(self, survey: Survey, confirming: bool) -> list[Key]:
        """Return the workers for a screen, or for this confirmation and the alternating one."""
        replicas = (0, *CONFIRMING) if confirming else (0, 1)
        keys = [(survey.alone, replica) for replica in replicas]
        limits = list(Knobs(self._record, [survey.name]).thread_limits(self._threads))
        if limits:
            control = setup_of(limits[0]).applied_to(survey.alone)
            keys += [(control, replica) for replica in range(3 if confirming else 2)]
        return keys

    def _suspicion(self, survey: Survey, confirming: bool) -> Suspicion | None:
        """Set up the crowd. Return None if the library keeps within the budget anyway."""
        sampler = self._timer.sampler
        assert survey.work
        if survey.helpers:
            sampler.start(self._likely_needed(survey, confirming))
        usual = survey.working if survey.spins else working_threads(sampler, survey, survey.alone)
        if usual <= self._threads:
            return None
        budgeted = within_budget(sampler, self._record, survey, self._threads, usual)
        scenario = Scenario(
            kind="workers",
            treatment=survey.alone,
            control=budgeted or survey.alone,
            serial=not budgeted,
            work=(survey.name, survey.target.probe.crowd or survey.work[1]),
            callers=self._workers,
        )
        return Suspicion(scenario, survey.name, f"{self._workers} processes that call it at once")

    def screen_one_spinner(self) -> None:
        """Screen the likeliest spinner, and record the others as left in doubt.

        Every screen takes three more processes.
        """
        spinners = set(self._surveys.spinning(self.libraries))
        ranked = [name for name in self._surveys.victims_of() if name in spinners]
        for name in ranked[:1]:
            if suspicion := self._suspicion(self._surveys[name], confirming=False):
                self._timer.keep(self._timer.settle(suspicion))
                self._end_control(suspicion.scenario)
        self._record.coverage.missed += [Miss("in-workers", "shallow", name) for name in ranked[1:]]

    def time_processes(self, name: str) -> None:
        survey, timer = self._surveys[name], self._timer
        suspicion = self._suspicion(survey, confirming=survey.spins)
        if not suspicion:
            return
        # Pools that spin stall one another in spells, which a short screen can fall between.
        experiment = None if survey.spins else timer.screen(suspicion)
        if not experiment or is_worth_confirming(experiment):
            experiment = timer.confirm(suspicion)
        timer.keep(experiment)
        if experiment.proved:  # threads could add nothing to its budget
            self._end_control(suspicion.scenario)
        else:
            self._not_guilty[name] = suspicion.scenario, experiment

    def time_threads(self, name: str) -> None:
        """Time a library in several threads.

        After a confirmation in processes that left a doubt, only a plainly larger loss gets
        another.
        """
        scenario, in_processes = self._not_guilty[name]
        suspicion = Suspicion(
            replace(scenario, kind="threads"), name, f"{self._workers} threads that call it at once"
        )
        screen = self._timer.screen(suspicion)
        doubted = in_processes.stage == "confirm" and in_processes.verdict != "clear"
        larger = screen.slowdown and screen.slowdown.low > in_processes.ratio
        worth = is_worth_confirming(screen) and (larger or not doubted)
        self._timer.keep(self._timer.confirm(suspicion) if worth else screen)
        self._end_control(scenario)

    def _end_control(self, scenario: Scenario) -> None:
        if scenario.control and not scenario.serial:
            self._timer.sampler.end(scenario.control)
