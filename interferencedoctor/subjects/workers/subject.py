"""A scan's workers as the subject of trials. The question's scenario says what they do."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from ...engine.question import Question, Round
from ...errors import OutOfMemory, WorkerFailed
from ...interventions import LoadOrder, Variant, WithoutCulprit
from ...interventions.variants import setup_of, variables
from ...inventory.packages import Packages
from ...model.failure import Failure
from ...model.metrics import Metrics, Work
from ...model.observations import Change
from ...model.record import Record
from ...model.scenario import Recipe, Scenario
from ...model.trial import Trial
from ..environments.layers import Layers
from ..environments.uv import Refused
from . import forks, loading
from .idling import endless_burn
from .pool import WorkerPool
from .sampler import Sampler, arm_keys
from .worker import Worker

_MOST_SHARING = 32  # processes in one round; half of what the pool may hold


def _is_healthy(variant: Variant) -> bool:
    return any(isinstance(intervention, WithoutCulprit) for intervention in variant)


def _is_a_fix(variant: Variant) -> bool:
    return bool(variant) and not isinstance(variant[0], (WithoutCulprit, LoadOrder))


def _recipe(scenario: Scenario, variant: Variant) -> Recipe:
    recipe = scenario.treatment
    if scenario.control and _is_healthy(variant):
        recipe = scenario.control
    for intervention in variant:
        if isinstance(intervention, LoadOrder):
            recipe = intervention.recipe
    return setup_of(variant).applied_to(recipe)


def _scenario(question: Question) -> Scenario:
    assert question.scenario
    return question.scenario


class TurnsSubject:
    """Times workers in turns."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def prepare(self, question: Question, round: Round) -> None:
        if len(round.replicas) > 1:
            arms = [arm_keys(_scenario(question), replica) for replica in round.replicas]
            self._sampler.start([key for replica in arms for arm in replica for key in arm])

    def release(self, question: Question, variants: Sequence[Variant]) -> None:
        for variant in filter(_is_a_fix, variants):
            self._sampler.end(_recipe(_scenario(question), variant))

    def run(self, question: Question, round: Round) -> list[Trial]:
        """A failure is put down to a fix only if the round has no other."""
        fixes = list(filter(_is_a_fix, round.variants))
        if len(fixes) > 1 and len(round.variants) * _scenario(question).callers > _MOST_SHARING:
            return []
        try:
            return self._trials(question, round)
        except (WorkerFailed, OutOfMemory) as trouble:
            if len(fixes) > 1:
                return []
            if not fixes or not isinstance(trouble, WorkerFailed) or trouble.killed:
                raise
            trial = Trial(subject=question.subject, interventions=fixes[0], mode=round.mode)
            return [replace(trial, failure=trouble.failure)]

    def _trials(self, question: Question, round: Round) -> list[Trial]:
        """The sampler shuffles every turn, so the arms go in its own order: the control first."""
        scenario = _scenario(question)
        variants = sorted(round.variants, key=lambda one: (not _is_healthy(one), _is_a_fix(one)))
        recipes = [_recipe(scenario, variant) for variant in variants]
        # The control of a crowd or a quota is a fix itself, and need not be timed twice.
        is_fixed_control = scenario.kind not in ("lasting", "alternating") and not scenario.serial
        timed = [0]
        for index, recipe in enumerate(recipes[1:], 1):
            if not (is_fixed_control and recipe == recipes[0] and len(recipes) > 2):
                timed.append(index)
        control, treatment, *further = [recipes[index] for index in timed]
        work = scenario.culprit_work if round.mode == "culprit" else scenario.work
        scenario = replace(scenario, control=control, treatment=treatment, work=work)
        replica, is_brief = round.replicas[0], question.effort.is_brief
        sample = self._sampler.sample(scenario, replica, further, round.length, is_brief)
        arms = dict(zip(timed, sample.arms))
        trials = []
        for index, variant in enumerate(variants):
            arm = arms.get(index, arms[0])
            trial = Trial(subject=question.subject, interventions=variant, mode=round.mode)
            trial.blocks, trial.conditions = arm.blocks, arm.conditions
            trial.metrics = Metrics(foreign=sample.foreign)
            trials.append(trial)
        return trials


def _lasting_changes(scenario: Scenario, worker: Worker) -> list[Change]:
    """Return what is left of the change that the scenario watches."""
    if scenario.watch and scenario.watch[0] == "restless":
        burn = sum(endless_burn(worker).values())
        return [Change(kind="restless", after=f"{burn:.1f}")] if burn else []
    changes = [change for _, change in worker.changes]
    watched = [change for change in changes if (change.kind, change.subject) == scenario.watch]
    if watched and watched[0].before == watched[-1].after:
        watched = []
    if scenario.watch == (
        "float",
        "",
    ):  # other libraries' threads keep it, whatever the caller does
        own = [name.partition(".")[0] for name in scenario.treatment.libraries]
        heirs = [change for change in changes if change.kind == "inherited"]
        watched += [change for change in heirs if change.chain[-1] not in own]
    return watched


class WorkersSubject(TurnsSubject):
    """Also has workers load libraries, exit and fork."""

    def __init__(
        self, sampler: Sampler, pool: WorkerPool, record: Record, packages: Packages, layers: Layers
    ) -> None:
        super().__init__(sampler)
        self._pool, self._record, self._packages = pool, record, packages
        self._layers = layers

    def run(self, question: Question, round: Round) -> list[Trial]:
        if _scenario(question).control:
            return super().run(question, round)
        return [self._untimed(question, round, variant) for variant in round.variants]

    def _on_layer(self, variant: Variant) -> Variant:
        """Return what tells probes/start.py of the layer that has the variant's packages."""
        setup = setup_of(variant)
        if not setup.packages:
            return ()
        return variables({"INTERFERENCE_DOCTOR_LAYERS": json.dumps(self._layers.build(setup))})

    def _untimed(self, question: Question, round: Round, variant: Variant) -> Trial:
        scenario = _scenario(question)
        trial = Trial(subject=question.subject, interventions=variant, mode=round.mode)
        trial.libraries = list(question.libraries or scenario.treatment.libraries)
        try:
            recipe = _recipe(scenario, variant + self._on_layer(variant))
            self._observe(trial, question, recipe, round.replicas[0])
        except Refused as refusal:
            trial.failure = Failure(kind="error", phase="code", message=str(refusal))
        except WorkerFailed as failed:
            if failed.killed or not variant:
                raise
            trial.failure = failed.failure
        if trial.failure and not variant:
            trial.scenario = scenario
        return trial

    def _observe(self, trial: Trial, question: Question, recipe: Recipe, replica: int) -> None:
        scenario, pool = _scenario(question), self._pool
        if scenario.kind == "failure":
            worker = loading.load(pool, recipe, replica, to_its_exit=question.purpose != "use")
            trial.failure = loading.failure_of(worker, self._record.environment, self._packages)
            trial.work = Work(answers=loading.answers_of(worker))
            return
        # One parent can be forked again and again, which saves its start.
        (worker,) = pool.working([(recipe, question.effort.first_replica)])
        if scenario.work:
            call_ms = self._record.environment.library(scenario.work[0]).call_ms or 0
            with_stack = question.mode == "traced"
            trial.failure = forks.fork(pool.setup, worker, scenario.work, call_ms, with_stack)
        else:
            trial.changes = _lasting_changes(scenario, worker)
