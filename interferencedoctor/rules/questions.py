"""The questions that need no finding. The strategies and the rules ask exactly the same."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from ..engine.question import Effort, Question
from ..engine.thresholds import NEGLIGIBLE, WORTH_A_SETTING
from ..interventions import Variant
from ..model.failure import Failure
from ..model.metrics import Objective, Resource
from ..model.record import Record
from ..model.scenario import Recipe, Scenario
from ..model.trial import PROGRAM, Mode
from ..model.watch import Watch
from .outcomes import failure_of, is_untraceable, runs_as_it_is

# The purposes of trials, besides the ids of findings.
BASELINE, FAILURE, SETTINGS, PACKAGES = "baseline", "failure", "settings", "packages"
# The subject of the processes that only load some libraries.
LIBRARIES = "libraries"
_MOST_TUNING_PAIRS = 24  # `tune` has minutes, and small gains count
# Runs of a setting whose gain is in doubt: against the default, and against another setting.
_MOST_SCREENS, _MOST_RUN_OFFS = 2, 4


def objective_of(record: Record) -> Objective:
    """Return the user's: the time, that of a long job's loop, or the figure of --metric."""
    return (record.program.objective if record.program else None) or Objective()


def minimised_by(record: Record) -> Resource:
    return record.program.minimises if record.program else "time"


def watched_mode(record: Record) -> Mode:
    is_traced = runs_as_it_is(record, "traced") and not is_untraceable(record)
    return "traced" if is_traced else "observed"


def program_question(record: Record, purpose: str, objective: Objective) -> Question:
    watch = record.watch or Watch()
    return Question(
        subject=PROGRAM,
        purpose=purpose,
        objective=objective,
        cpus=record.host.cpus,
        failure=failure_of(watch),
        ends_by_itself=not watch.was_cut_off,
    )


def baseline_question(record: Record, mode: Mode) -> Question:
    """For runs of the program as it is."""
    question = program_question(record, BASELINE, Objective("failure"))
    return dataclasses.replace(question, mode=mode)


def failure_question(record: Record, failure: Failure) -> Question:
    """Its screens are watched if the failure shows then, since those tell where it happens."""
    question = program_question(record, FAILURE, Objective("failure"))
    mode = watched_mode(record) if question.failure else "unobserved"
    return dataclasses.replace(question, mode=mode, failure=failure)


def settings_question(record: Record) -> Question:
    """Only `tune` chases gains that are near the noise."""
    is_tune = record.command == "tune"
    least_effect = WORTH_A_SETTING if is_tune else NEGLIGIBLE
    objective = replace(objective_of(record), least_effect=least_effect)
    if (resource := minimised_by(record)) != "time":
        objective = replace(objective, metric=resource)
    effort = Effort(most_rounds=_MOST_TUNING_PAIRS) if is_tune else Effort()
    question = program_question(record, SETTINGS, objective)
    return dataclasses.replace(question, effort=effort, is_best_of_many=True)


def screening_question(record: Record, rival: Variant = ()) -> Question:
    """Is a setting worth going on with?"""
    effort = Effort(most_rounds=_MOST_RUN_OFFS if rival else _MOST_SCREENS)
    return dataclasses.replace(settings_question(record), control=rival, effort=effort)


def load_question(recipe: Recipe, goal: str, libraries: Sequence[str] = ()) -> Question:
    """Does a worker get through this recipe, to the `use` of its libraries or to its `exit`?"""
    return Question(
        subject=LIBRARIES,
        purpose=goal,
        objective=Objective("failure"),
        mode="observed",
        scenario=Scenario(kind="failure", treatment=recipe),
        libraries=tuple(libraries),
    )
