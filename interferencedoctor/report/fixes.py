"""The verified fixes of a report, as one file to deploy."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.findings import Finding, Fix
from ..model.report import Report
from ..words import one_line
from .fix_forms import Form

HEADER = "# Fixes verified by interference-doctor."


@dataclass
class FixFile:
    """`remarks` say what the file does not cure. They go into it as comments, and to the user."""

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
        clashing = [
            name for name, value in fix.env.items() if self.variables.get(name, value) != value
        ]
        return self.form.obstacle(fix) or (
            f"another fix needs another value of {clashing[0]}" if clashing else None
        )

    def text(self) -> str:
        summary = (
            f"Cures: {', '.join(self.cured)}."
            if self.cured
            else "There is no verified fix to carry."
        )
        comments = [f"# {one_line(line)}" for line in (self.form.usage, summary, *self.remarks)]
        code = dict.fromkeys(fix.first for fix in self.fixes if fix.first)
        pins = [pin for fix in self.fixes for pin in fix.pins]
        return "\n".join([HEADER, *comments, *self.form.lines(self.variables), *code, *pins, ""])


def _described(fix: Fix) -> str:
    variables = [
        f"unset {name}" if value is None else f"{name}={value}" for name, value in fix.env.items()
    ]
    return (
        "; ".join(
            [*variables, *filter(None, (fix.code or "").splitlines()), *filter(None, [fix.command])]
        )
        or fix.note
    )


def _verified(fixes: Iterable[Fix]) -> list[Fix]:
    return [fix for fix in fixes if fix.status == "verified"]


def _add_alone(file: FixFile, finding: Finding, together: list[Fix], is_shallow: bool) -> None:
    """For a finding that the set tried together does not cure in this form."""
    verified = _verified(finding.fixes)
    usable = [fix for fix in verified if not file.obstacle(fix)]
    present = [fix for fix in usable if any(fix.key == each.key for each in file.fixes)]
    if usable:
        if together and not present:
            file.remarks.append(
                f"The fix for {finding.id} was verified alone, not together with the others."
            )
        file.fixes += [] if present else usable[:1]
        file.cured.append(finding.id)
    elif verified:
        cure = verified[0]
        file.remarks.append(
            f"Cannot carry the cure for {finding.id}, as {file.obstacle(cure)}: {_described(cure)}"
        )
    elif finding.fixes and finding.fixes[0].status == "untested":
        untested = (
            "Only `scan --thorough` tries its fix"
            if finding.needs_usage and is_shallow
            else "Its fix is untested"
        )
        file.remarks.append(f"Not cured: {finding.id}. {untested}: {_described(finding.fixes[0])}")
    else:
        file.remarks.append(f"Not cured: {finding.id}. It has no verified fix.")


def collect(report: Report, form: Form) -> FixFile:
    """The set that was tried together, and for what that leaves, each finding's best fix that the form carries."""
    file, cure = FixFile(form, report.command == "scan"), report.cure
    together = _verified(cure.fixes) if cure and cure.status != "untested" else []
    for fix in together:
        file.fixes += [] if file.obstacle(fix) else [fix]
    carried, whole = list(file.fixes), bool(together) and file.fixes == together
    for finding in report.findings:
        if cure and whole and finding.id in cure.cures:
            file.cured.append(finding.id)
        elif (
            finding.mechanism == "oversubscription"
            and report.command == "scan"
            and not report.workers
        ):
            file.remarks.append(
                f"Left out: {finding.id}. Its thread budget would slow a lone process; give --workers."
            )
        elif finding.mechanism == "oversubscription" and report.has_more_workers_than_tried:
            file.remarks.append(
                f"Left out: {finding.id}. Its thread budget was tried for fewer workers than yours."
            )
        elif finding.severity != "note":
            _add_alone(file, finding, carried, not report.thorough)
    return file
