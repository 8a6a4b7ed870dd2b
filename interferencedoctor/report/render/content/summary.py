"""The first and the last lines of a report: its subject, the verdict, and the exit status."""

from collections import Counter

from ....interventions.variants import key_of
from ....model.base import SEVERITIES, Gap
from ....model.findings import Finding
from ....model.metrics import gain_in
from ....model.report import FailOn, Report
from ....words import count, listed
from ..document import Limits, Paragraph
from ..text import joined, line


def subject(report: Report) -> str:
    if report.profile:
        examined = report.profile.file
    elif report.program:
        command = line(" ".join(report.program.command), 100)
        pid = report.program.pid if report.command == "attach" else None
        examined = joined(pid, command, by=": ")
    else:
        examined = " ".join(library.name for library in report.environment.libraries[:20])
    quick = "--quick" if report.quick else ""
    return joined("interference-doctor", report.command, quick, examined, by=" ")


def _unchecked(gap: Gap) -> str:
    return f"Not checked: {gap.check} ({line(gap.reason, 200).rstrip('.')})."


def _of_tuning(report: Report) -> Paragraph:
    if not report.cure or not report.cure.gain:
        return Paragraph("Nothing beats the default.", "good")
    gain = report.cure.gain
    verb = "make it use" if gain.metric in ("cpu", "memory") else "make it"
    return Paragraph(f"The best settings {verb} {gain.ratio} {gain_in(gain.metric)}.", "good")


def _shows_little(report: Report) -> bool:
    return any(miss.check == "platform" for miss in report.coverage.missed)


def _covered(report: Report) -> str:
    """Say in one line what a program's pass rests on."""
    if not report.watch or not report.program:
        return ""
    processes = count(len(report.watch.processes), "process")
    checks = ["pins", "spinning", "crowding", "page faults", "memory"]
    if _shows_little(report):
        checks = ["crashes", "hangs", "load errors", "changed settings", "slow lines"]
    if any(code.activity != "kernel" for code in report.watch.code):
        checks += ["BLAS kernels", "the GIL"]
    changes = {key for trial in report.trials for key in key_of(trial.interventions)}
    tried = f"; {count(len(changes), 'setting')} tried" if changes else ""
    return f"Watched {processes} for {report.program.seconds:.1f} s, for {listed(checks)}{tried}."


def _is_fit(report: Report, fail_on: FailOn) -> bool:
    is_whole = report.command == "scan" and not report.quick and not report.blocking(fail_on)
    is_harmless = all(
        finding.severity == "note" or finding.needs_usage for finding in report.findings
    )
    return is_whole and is_harmless and not report.failing(fail_on)


def _of_fit(report: Report) -> Paragraph:
    all_used = all(library.has_workload for library in report.environment.libraries)
    warnings = sum(finding.needs_usage for finding in report.findings)
    text = "This machine is fit to use."
    if not all_used or _shows_little(report):
        text = "This machine is fit to use, as far as it could be checked."
    if warnings:
        verb = "applies" if warnings == 1 else "apply"
        programs = "programs that alternate calls, run several workers or fork"
        text += f" {count(warnings, 'warning')} {verb} only to {programs}."
    return Paragraph(text, "good")


def _is_untried_sign(finding: Finding) -> bool:
    return bool(finding.wastes) and all(fix.status == "untested" for fix in finding.fixes)


def verdict(report: Report, fail_on: FailOn = "error") -> Paragraph:
    if _is_fit(report, fail_on):
        return _of_fit(report)
    if report.command == "tune" and (report.verdict == "clear" or report.cure):
        return _of_tuning(report)
    found = Counter(finding.severity for finding in report.findings)
    tally = listed([count(found[severity], severity) for severity in SEVERITIES if found[severity]])
    untimed = "Nothing was timed, so slowdowns are not ruled out." if report.quick else ""
    if found["error"] or found["warning"]:
        gaps = "Not every check gave an answer." if report.blocking() else ""
        return Paragraph(
            joined(f"Found {tally}.", gaps, untimed, by=" "),
            "error" if found["error"] else "warning",
        )
    notes = f"See {tally}." if tally else ""
    if report.verdict != "clear" and report.watch and report.watch.is_of_caller:
        text = "No pin and no spinning was seen in this process. Its work was not timed."
        if not _shows_little(report) and report.environment.libraries:
            return Paragraph(joined(text, notes, by=" "), "note")
    if report.verdict != "clear":
        why = map(_unchecked, report.blocking()[:1])
        return Paragraph(joined("Could not tell.", *why, untimed, notes, by=" "), "warning")
    if report.command == "read-profile":
        return Paragraph(
            f"The profile gives {tally}." if tally else "Nothing stands out in the profile.", "note"
        )
    if report.quick:
        return Paragraph(
            joined("No fault in the state that was read.", untimed, notes, by=" "), "note"
        )
    if signs := [finding for finding in report.findings if _is_untried_sign(finding)]:
        text = f"Nothing is proved, but there may be waste: {listed([one.id for one in signs], 3)}."
        return Paragraph(joined(text, "`run --verify` finds out.", notes, by=" "), "note")
    if doubts := report.blocking("warning"):
        return Paragraph(
            joined("No interference in what was checked.", _unchecked(doubts[0]), notes, by=" "),
            "note",
        )
    return Paragraph(joined("No interference found.", _covered(report), notes, by=" "), "good")


def _exit(report: Report, fail_on: FailOn) -> str:
    if failing := report.failing(fail_on):
        return f"Exit 1, at --fail-on {fail_on}: {listed([finding.id for finding in failing], 4)}."
    if report.blocking(fail_on) and report.allow_inconclusive:
        return "Exit 0: not every check gave an answer, which --allow-inconclusive accepts."
    if report.blocking(fail_on):
        return "Exit 3: not every check gave an answer, so this is not a pass."
    accepted = sum(
        1 for finding in report.findings if finding.accepted and finding.severity != "note"
    )
    reason = f"nothing fails at --fail-on {fail_on}"
    if accepted:
        reason += f", {accepted} accepted"
    return f"Exit 0: {reason}."


def _stale(report: Report) -> str:
    if not report.stale:
        return ""
    stale = listed(report.stale)
    if report.blocking("warning"):
        return f"In the baseline but not found now, though some checks gave no answer: {stale}."
    return f"In the baseline but no longer found: {stale}. Record it anew, or a relapse will pass."


def gate(report: Report, fail_on: FailOn) -> Paragraph:
    """Explain the exit code, which follows --fail-on and so may differ from the verdict."""
    return Paragraph(joined(_exit(report, fail_on), _stale(report), by=" "), "quiet")


def more(report: Report, limits: Limits) -> Paragraph:
    commands = ["report --details" if limits.brief else "report --format markdown"]
    if report.findings and not report.findings[0].needs_usage:
        commands.append(f"explain {report.findings[0].mechanism}")
    quoted = [f"`interference-doctor {command}`" for command in commands]
    return Paragraph(f"More: {listed(quoted)}", "quiet")
