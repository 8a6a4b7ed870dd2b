"""A library changed variables, signal handlers or dlopen flags."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.observations import Change
from ...words import listed
from .. import wording
from ..mechanism import Evidence, Mechanism

NAME = "environment"
_SUBJECTS = {"signal": "the {} handler", "dlopen": "the dlopen flags", "variable": "{}"}
_SIGNAL_ACTIONS = {"ignored": "Ignores", "default": "Resets the handler of"}


def _described(change: Change) -> str:
    """The values of variables stay in the record's changes, where redaction can tell which may be shown."""
    if change.kind == "signal":
        return f"{_SIGNAL_ACTIONS.get(change.after or '', 'Installs a handler for')} {change.subject}"
    if change.kind == "dlopen":
        return f"dlopen flags {change.before} -> {change.after}"
    if change.after is None:
        return f"Unsets {change.subject}"
    if change.subject == "KMP_DUPLICATE_LIB_OK":
        return "Sets KMP_DUPLICATE_LIB_OK, which silences the check for a second OpenMP runtime"
    return f"{'Sets' if change.before is None else 'Changes'} {change.subject}"


def findings(evidence: Evidence) -> Iterator[Finding]:
    for owner, changes in wording.changes_by_owner(evidence.record, *_SUBJECTS).items():
        subjects = list(dict.fromkeys(_SUBJECTS[each.kind].format(each.subject) for each in changes))
        title = f"{wording.culprit_title(evidence.record, owner)} changes {listed(subjects, 3)} for the whole process"
        yield wording.from_change(NAME, "note", changes[0], title, list(map(_described, changes)))


MECHANISM = Mechanism(name=NAME, findings=findings)
