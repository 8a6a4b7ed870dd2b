"""A library changed variables, signal handlers or dlopen flags."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.evidence import Change, Experiment
from ..model.report import Finding, Record
from ..model.scenario import Fix
from ..words import listed
from . import _findings as shared
from ._knobs import Knobs, around

NAME = "environment"


def _described(change: Change) -> str:
    if change.kind == "signal":
        actions = {"ignored": "Ignores", "default": "Resets the handler of"}
        return f"{actions.get(change.after or '', 'Installs a handler for')} {change.subject}"
    if change.kind == "dlopen":
        return f"dlopen flags {change.before} -> {change.after}"
    if change.subject == "KMP_DUPLICATE_LIB_OK" and change.after:
        return "Sets KMP_DUPLICATE_LIB_OK, which silences the check for a second OpenMP runtime"
    # Values stay in the record's changes, where redaction can tell which may be shown.
    return f"{'Unsets' if change.after is None else 'Sets' if change.before is None else 'Changes'} {change.subject}"


def diagnose(record: Record, slowed: list[Experiment]) -> Iterator[Finding]:
    for owner, changes in shared.changes_by_owner(record, "variable", "signal", "dlopen").items():
        names = {"signal": "the {} handler", "dlopen": "the dlopen flags", "variable": "{}"}
        subjects = list(dict.fromkeys(names[each.kind].format(each.subject) for each in changes))
        title = f"{record.environment.title(owner)} changes {listed(subjects, 3)} for the whole process"
        yield shared.from_change(NAME, "note", changes[0], title, [_described(each) for each in changes])


def restored_variables(finding: Finding, knobs: Knobs) -> Iterator[Fix]:
    """For a fault of another mechanism that a variable may carry."""
    names = [each.subject for each in shared.changes_by_owner(knobs.record, "variable").get(finding.culprit, [])]
    if names:
        save = f"import os\nsaved = {{name: os.environ.get(name) for name in {names!r}}}"
        restore = "for name, value in saved.items():\n    os.environ[name] = value or ''\n"
        yield around(finding, knobs, save, restore + "    if value is None:\n        del os.environ[name]")
