"""Converts a report of format version 1 into today's. No other code knows the old shape.

It works on plain JSON values. What the model can check is left for the model to check.
"""

from . import attempts, bisection, counts, fix_trials, retries, timings, tuning, watches
from .known_fields import has_only_known_fields
from .remedies import variant_of
from .trial_list import Json, TrialList

__all__ = ["CHANGED_FIELDS", "MalformedReport", "converted", "has_only_known_fields"]

# A reader that wants none of these fields may read an old report as it is.
CHANGED_FIELDS = frozenset(
    {"schema_version", "converted", "trials", "experiments", "combination", "tuning", "bisection"}
    | {"watch", "program", "coverage"}
)
_REPLACED_BY_TRIALS = ("attempts", "retries", "fix_trials")


class MalformedReport(ValueError):
    """The JSON claims to be of version 1, and has another shape."""


def _program(old: Json) -> Json:
    """`load` says by itself whether the time is that of a client."""
    program = {**old}
    yardstick = program.pop("yardstick", None)
    if yardstick is not None:
        program["objective"] = {
            "metric": "figure" if yardstick.get("metric") else "seconds",
            "pattern": yardstick.get("metric") or "",
            "higher_is_better": yardstick.get("higher_is_better", False),
        }
    return program


def _converted(old: Json) -> Json:
    report = {name: value for name, value in old.items() if name not in _REPLACED_BY_TRIALS}
    trials = TrialList()
    attempts.add(trials, old.get("attempts", []))
    report["experiments"] = timings.add(trials, old.get("experiments", []))
    if old.get("bisection") is not None:
        report["bisection"] = bisection.add(trials, old["bisection"])
    retries.add(trials, old.get("retries", []))
    fix_trials.add(trials, old)
    if old.get("tuning") is not None:
        report["tuning"] = tuning.add(trials, old["tuning"])
    report["trials"] = trials.trials
    report["combination"] = [variant_of(remedy) for remedy in old.get("combination", [])]
    if old.get("watch") is not None:
        report["watch"] = watches.converted(old["watch"])
    if old.get("program") is not None:
        report["program"] = _program(old["program"])
    if "coverage" in old:
        report["coverage"] = {**old["coverage"], "counts": counts.converted(old, trials.trials)}
    return report | {"schema_version": 2, "converted": True}


def converted(old: Json) -> Json:
    """Return the fields of a version 1 report as those of version 2. `old` is left as it is."""
    try:
        return _converted(old)
    except KeyError as error:
        raise MalformedReport(f"one of its observations lacks the field {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise MalformedReport(f"one of its observations has the wrong shape: {error}") from None
