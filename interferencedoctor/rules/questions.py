"""The questions about a whole program. The strategies and the rules ask exactly the same."""

import dataclasses

from msgspec.structs import replace

from ..engine.question import Effort, Question
from ..engine.thresholds import NEGLIGIBLE, WORTH_A_SETTING
from ..model.failure import Failure
from ..model.metrics import Objective
from ..model.record import Record
from ..model.trial import PROGRAM, Mode
from ..model.watch import Watch
from .outcomes import failure_of, is_untraceable, runs_as_it_is

# The purposes of trials, besides the ids of findings.
BASELINE, FAILURE, SETTINGS, PACKAGES = "baseline", "failure", "settings", "packages"
# The subject of the processes that only load some libraries.
LIBRARIES = "libraries"
_MOST_TUNING_PAIRS = 24  # `tune` has minutes, and small gains count


def objective_of(record: Record) -> Objective:
    """Return the user's: the time, or the figure of --metric."""
    return (record.program.objective if record.program else None) or Objective()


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
        ends_by_itself=watch.stopped != "duration",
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
    effort = Effort(most_rounds=_MOST_TUNING_PAIRS) if is_tune else Effort()
    question = program_question(record, SETTINGS, objective)
    return dataclasses.replace(question, effort=effort, is_best_of_many=True)
