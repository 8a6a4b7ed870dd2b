"""The question that a finding's fixes are tried by, in a scan and in a program."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from ..engine.question import Effort, Question
from ..engine.stats import MOST_PAIRS
from ..interventions import Variant
from ..model.findings import Finding
from ..model.metrics import Objective
from ..model.record import Record
from ..model.trial import Trial
from ..model.watch import Watch
from . import load, suspicions
from .diagnosis import Diagnosis
from .experiments import HEALTHY
from .failures import failure_in
from .mechanisms import MECHANISMS
from .questions import objective_of, program_question, watched_mode

_FIRST_REPLICA = 1  # a confirmation has left this one running, unfixed


def _rule_applied_again(record: Record, finding: Finding) -> Callable[[Trial], bool]:
    """Return the test of whether a run of the program still has the finding's fault."""
    answers: dict[int, bool] = {}

    def is_alike(other: Finding) -> bool:
        if other.mechanism != finding.mechanism or other.wastes:
            return False
        return other.id == finding.id or MECHANISMS[other.mechanism].budget

    def shows_fault(trial: Trial) -> bool:
        if id(trial) not in answers:
            seen = replace(record, changes=trial.changes, watch=trial.watch, trials=[], lines=[])
            answers[id(trial)] = any(map(is_alike, Diagnosis(seen).faults))
        return answers[id(trial)]

    return shows_fault


def _has_no_victim(finding: Finding) -> bool:
    """Workers that queue under a pin may run plain Python, which tracing slows many times over."""
    return finding.mechanism == "affinity" and bool(finding.measurements) and not finding.victims


def is_timed_as_a_whole(record: Record, finding: Finding) -> bool:
    """Tell whether a cure is judged by the user's objective, since no line's time would do."""
    program = record.program
    if not program or not program.objective:
        return False
    is_chosen = program.objective.metric != "seconds" or program.load
    return (
        bool(is_chosen)
        or _has_no_victim(finding)
        or load.is_outside_python(record.watch or Watch())
    )


def _program_objective(record: Record, finding: Finding) -> Objective:
    users = objective_of(record)
    if not finding.measurements:
        return Objective("state")
    if is_timed_as_a_whole(record, finding):
        return users
    if MECHANISMS[finding.mechanism].budget:  # throttling or crowding stalls whichever line runs
        return Objective("line")
    return Objective("line", location=finding.measurements[0].location)


def _of_program(record: Record, finding: Finding) -> Question:
    question = program_question(record, finding.id, _program_objective(record, finding))
    return dataclasses.replace(
        question,
        mode="observed" if _has_no_victim(finding) else watched_mode(record),
        shows_fault=_rule_applied_again(record, finding),
        culprit=None if MECHANISMS[finding.mechanism].budget else finding.culprit,
    )


def _of_scan(record: Record, finding: Finding) -> Question:
    scenario = finding.scenario
    question = Question(
        subject=finding.id,
        purpose=finding.id,
        objective=Objective("state"),
        mode="observed",
        effort=Effort(first_replica=_FIRST_REPLICA),
        cpus=record.host.cpus,
        shows_fault=lambda trial: bool(trial.changes or failure_in(trial, record)),
        scenario=scenario,
    )
    if not scenario or scenario.kind == "state":
        return question
    if scenario.kind == "failure" or scenario.kind == "fork":
        return dataclasses.replace(question, objective=Objective("failure"))
    effort = Effort(
        lengths=(1, 2, 4) if scenario.kind in ("lasting", "alternating") else (1, 2),
        most_rounds=MOST_PAIRS,
        first_replica=_FIRST_REPLICA,
        waits_for_quiet=True,
    )
    return dataclasses.replace(
        question,
        objective=Objective("calls"),
        mode="victim",
        effort=effort,
        pattern=scenario.kind,
        healthy=HEALTHY,
    )


def fix_question(record: Record, finding: Finding) -> Question:
    if finding.wastes:
        return suspicions.question_of(record, finding)
    return _of_program(record, finding) if record.watch else _of_scan(record, finding)


def combination_question(record: Record, finding: Finding, budgets: Variant) -> Question:
    """A thread budget slows a lone worker by design, so its healthy twin gets the budget too."""
    question = dataclasses.replace(fix_question(record, finding), purpose="combination")
    if question.healthy is None:
        return question
    healthy = HEALTHY + budgets if question.pattern in ("lasting", "alternating") else HEALTHY
    return dataclasses.replace(question, control=healthy, healthy=healthy)
