"""The verified fixes of a report, as one file to deploy."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..model.findings import Finding, Fix
from ..model.report import Report
from ..words import one_line
from .fix_forms import Form

HEADER = "# Fixes verified by interference-doctor."


@dataclass
class FixFile:
    """The content of the file of --fixes.

    `remarks` say what the file does not cure. They go into it as comments, and to the user.
    """

    form: Form
    is_for_any_program: bool  # its fixes were tried on probes
    fixes: list[Fix] = field(default_factory=list)
    cured: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def variables(self) -> dict[str, str | None]:
        return {name: value for fix in self.fixes for name, value in fix.env.items()}

    def obstacle(self, fix: Fix) -> str | None:
        if fix.hazard and self.is_for_any_program:
            return fix.hazard
        if fix.note.startswith("needs: ") and self.form.is_python:
            return f"it {fix.note.replace(':', '', 1)}"
        if obstacle := self.form.obstacle(fix):
            return obstacle
        for name, value in fix.env.items():
            if self.variables.get(name, value) != value:
                return f"another fix needs another value of {name}"
        return None

    def text(self, path: Path) -> str:
        summary = "There is no verified fix to carry."
        if self.cured:
            summary = f"Cures: {', '.join(self.cured)}."
        remarks = [line for remark in self.remarks for line in remark.splitlines()]
        comments = [f"# {one_line(line)}" for line in (self.form.usage_of(path), summary, *remarks)]
        code = dict.fromkeys(fix.first for fix in self.fixes if fix.first)
        pins = [pin for fix in self.fixes for pin in fix.pins]
        return "\n".join([HEADER, *comments, *self.form.lines(self.variables), *code, *pins, ""])


def _described(fix: Fix) -> str:
    """Describe a fix after a colon. Its code keeps its lines."""
    steps = [
        f"unset {name}" if value is None else f"{name}={value}" for name, value in fix.env.items()
    ]
    if fix.command:
        steps.append(fix.command)
    code = [f"    {line}" for line in (fix.code or "").splitlines() if line]
    return "\n".join(["; ".join([*steps, *fix.edits]), *code]).rstrip() or fix.note


def _verified(fixes: Iterable[Fix]) -> list[Fix]:
    return [fix for fix in fixes if fix.status == "verified"]


def _add_alone(file: FixFile, finding: Finding, together: list[Fix], is_shallow: bool) -> None:
    """Add the best fix of a finding that the combined fixes do not cure in this form."""
    verified = _verified(finding.fixes)
    usable = [fix for fix in verified if not file.obstacle(fix)]
    keys = [fix.key for fix in file.fixes]
    present = any(fix.key in keys for fix in usable)
    if usable:
        if together and not present:
            file.remarks.append(
                f"The fix for {finding.id} was verified alone, not together with the others."
            )
        if not present:
            file.fixes.append(usable[0])
        file.cured.append(finding.id)
    elif verified:
        cure = verified[0]
        file.remarks.append(
            f"Cannot carry the cure for {finding.id}, as {file.obstacle(cure)}: {_described(cure)}"
        )
    elif finding.fixes and finding.fixes[0].status == "inconclusive":
        doubt = f"The doctor could not tell whether this helps: {_described(finding.fixes[0])}"
        file.remarks.append(f"Not cured: {finding.id}. {doubt}")
    elif finding.fixes and finding.fixes[0].status == "untested":
        untested = "Its fix is untested"
        if finding.needs_usage and is_shallow:
            untested = "Only `scan --thorough` tries its fix"
        file.remarks.append(f"Not cured: {finding.id}. {untested}: {_described(finding.fixes[0])}")
    else:
        file.remarks.append(f"Not cured: {finding.id}. It has no verified fix.")


def collect(report: Report, form: Form) -> FixFile:
    """Gather the fixes that were tried together, then the best fix of each finding that is left.

    Only fixes that the form can carry are taken.
    """
    file = FixFile(form, report.command == "scan")
    cure = report.cure
    together = _verified(cure.fixes) if cure and cure.status in ("verified", "partial") else []
    for fix in together:
        if not file.obstacle(fix):
            file.fixes.append(fix)
    carried = list(file.fixes)
    whole = bool(together) and carried == together
    for finding in report.findings:
        if cure and whole and finding.id in cure.cures:
            file.cured.append(finding.id)
        elif (
            finding.mechanism == "oversubscription"
            and report.command == "scan"
            and not report.workers
        ):
            file.remarks.append(
                f"Left out: {finding.id}. "
                "Its thread budget would slow a lone process; give --workers."
            )
        elif finding.mechanism == "oversubscription" and report.has_more_workers_than_tried:
            file.remarks.append(
                f"Left out: {finding.id}. Its thread budget was tried for fewer workers than yours."
            )
        elif finding.severity != "note":
            _add_alone(file, finding, carried, not report.thorough)
    return file
