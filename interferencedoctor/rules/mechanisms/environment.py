"""A library changed variables, signal handlers, dlopen flags or the locale.

That is a note, until a call fails because of it. A variable that the program inherits may be the
cause of a failure too.
"""

from collections.abc import Iterator

from ...model.findings import ExplainedFailure, Finding
from ...model.observations import Change
from ...model.record import Record
from ...words import listed
from .. import set_variables, undoing, wording
from ..mechanism import Evidence, Mechanism

NAME = "environment"
_OTHER_MECHANISMS = {"float": "float-mode", "mask": "affinity", "count": "thread-count"}
_SIGNAL_ACTIONS = {"ignored": "Ignores", "default": "Resets the handler of"}


def _described(change: Change) -> str:
    """Describe a change, without a variable's value.

    Values stay in the record's changes, where redaction can tell which may be shown.
    """
    if change.kind == "signal":
        return (
            f"{_SIGNAL_ACTIONS.get(change.after or '', 'Installs a handler for')} {change.subject}"
        )
    if change.kind != "variable":
        return f"Changes {undoing.subject_of(change)}: {change.before} -> {change.after}"
    if change.after is None:
        return f"Unsets {change.subject}"
    if change.subject == "KMP_DUPLICATE_LIB_OK":
        return "Sets KMP_DUPLICATE_LIB_OK, which silences the check for a second OpenMP runtime"
    return f"{'Sets' if change.before is None else 'Changes'} {change.subject}"


def _harmful(record: Record, failure: ExplainedFailure) -> Finding:
    """Follows a change to the call that fails by it."""
    change, victims = failure.undone[0], list(filter(None, [failure.library]))
    subjects = listed(list(map(undoing.subject_of, failure.undone)), 3)
    victim = record.environment.title(failure.library) if failure.library else "the program"
    if failure.message.startswith("CalledProcessError") and change.kind == "variable":
        victim = "a child process that inherits it"
    culprit = wording.culprit_title(record, change.owner)
    title = f"{culprit} changes {subjects}, and then {victim} {failure.summary}"
    harmed = f"{failure.location}, {failure.step}: " if failure.location else ""
    evidence = [*map(_described, failure.undone), harmed + failure.message]
    evidence += wording.facts_of(failure)
    finding = wording.from_change(
        _OTHER_MECHANISMS.get(change.kind, NAME), "error", change, title, evidence
    )
    finding.victims, finding.stack, finding.fails = victims, failure.stack, True
    return finding


def _inherited(record: Record, failure: ExplainedFailure) -> Finding:
    names, victim = failure.variables, wording.victim_title(record, failure)
    title = f"{victim} {failure.summary} because of {listed(names)}, which the program inherits"
    finding = wording.of_one_failure(NAME, record, failure, None, title)
    finding.id = wording.finding_id(NAME, "+".join(sorted(names)))
    finding.advice = ["Change it where it is set: in a shell's profile, an image or a job script."]
    return finding


def findings(evidence: Evidence) -> Iterator[Finding]:
    for failure in evidence.failures:
        if failure.cause == "state":
            yield _harmful(evidence.record, failure)
        elif failure.cause == "variable":
            yield _inherited(evidence.record, failure)
    for owner, changes in wording.changes_by_owner(evidence.record, *undoing.SHARED).items():
        subjects = list(dict.fromkeys(map(undoing.subject_of, changes)))
        title = f"{wording.culprit_title(evidence.record, owner)} changes {listed(subjects, 3)}"
        if all((change.kind, change.subject) != ("locale", "thread") for change in changes):
            title += " for the whole process"
        yield wording.from_change(NAME, "note", changes[0], title, list(map(_described, changes)))


MECHANISM = Mechanism(
    name=NAME,
    order=110,  # a rule that sees the effect of a variable has more to say
    findings=findings,
    suspicions=lambda evidence: set_variables.suspicions(evidence.record),
)
