"""Fixes as lines to paste, and what came of trying them."""

from collections.abc import Sequence

from ....model.findings import Fix, Status
from ....model.report import Report
from ....model.trial import PROGRAM
from ....words import listed
from ... import shells
from ..document import Block, Code, Fact, Limits, Paragraph, Tone, first
from ..text import joined
from .trials import whole_program

TONES: dict[Status, Tone] = {
    "verified": "good",
    "partial": "warning",
    "inconclusive": "plain",
    "untested": "plain",
    "ineffective": "quiet",
    "harmful": "error",
}
FAILED: dict[Status, str] = {"ineffective": "No help", "harmful": "Harmful"}
CURE_STATUS = {
    "verified": "Verified together",
    "partial": "Tried together, and partly effective",
    "inconclusive": "Tried together, but could not tell",
    "untested": "Untested",
}
PLACES = {"python": "At the top of the program:", "requirements": "In your requirements file:"}


def status_text(status: Status) -> str:
    return "could not tell" if status == "inconclusive" else status


def pasteable(fixes: Sequence[Fix], report: Report) -> list[Code]:
    """Return the fixes as code to paste.

    It is for the shell of the machine that was examined, wherever the report is read.
    """
    windows = report.host.is_windows
    variables = {name: value for fix in fixes for name, value in fix.env.items()}
    assignment = shells.powershell if windows else shells.posix
    shell = [assignment(name, value) for name, value in variables.items()]
    # A requirements file cannot remove a package, so such a fix is given as its command.
    pinned = [fix for fix in fixes if fix.pins and not fix.pins[-1].startswith("#")]
    shell += dict.fromkeys(fix.command for fix in fixes if fix.command and fix not in pinned)
    if windows:  # PowerShell has && only since version 7
        shell = [line.replace(" && pip ", "\npip ") for line in shell]
    pins = Code("\n".join(pin for fix in pinned for pin in fix.pins), "requirements")
    # What must run first comes first, whichever fix it belongs to.
    python = list(dict.fromkeys(fix.first for fix in fixes if fix.first))
    python += dict.fromkeys(
        (fix.code or "").strip().removeprefix(fix.first).strip() for fix in fixes if fix.then
    )
    blocks = [
        Code("\n".join(shell), "powershell" if windows else "sh"),
        Code("\n".join(python), "python"),
        pins,
    ]
    return [block for block in blocks if block.text]


def outcome(fix: Fix, culprit: str) -> str:
    result = fix.result
    if not result and fix.slowdown:
        result = f"{fix.slowdown} the control"
    return joined(
        joined(status_text(fix.status), result, by=": "), _cost(fix, culprit), fix.note, by="; "
    )


def _cost(fix: Fix, culprit: str) -> str:
    if fix.cost is None:
        return ""
    if fix.is_costly:
        return f"{culprit}'s own work takes {fix.cost:.2f}x as long"
    return f"no cost to {culprit}"


def _alternative(fix: Fix, culprit: str, report: Report, brief: bool) -> Fact:
    """Word a fix other than the best. A command is given whole: its note says what it gives up."""
    if not brief or fix.command:
        return Fact("Or", outcome(fix, culprit), TONES[fix.status], pasteable([fix], report))
    cost = _cost(fix, culprit) if fix.is_costly else ""
    return Fact("Or", joined(f"{fix.name}: {status_text(fix.status)}", cost, by="; "))


def offered(fixes: Sequence[Fix], culprit: str, report: Report, limits: Limits) -> list[Fact]:
    """Word the fixes that have not failed, the best one first.

    Common advice that nobody has tried is only named, since it so often fails.
    """
    usable = [fix for fix in fixes if fix.status not in FAILED]
    hearsay = [fix for fix in usable[1:] if fix.usual and fix.status == "untested"]
    shown, rest = first([fix for fix in usable if fix not in hearsay], limits.facts)
    facts = [
        Fact("Fix", outcome(fix, culprit), TONES[fix.status], pasteable([fix], report))
        for fix in shown[:1]
    ]
    facts += [_alternative(fix, culprit, report, limits.brief) for fix in shown[1:]]
    if rest:
        facts.append(Fact("Or", rest, "quiet"))
    if hearsay:
        names = listed([fix.name for fix in hearsay])
        facts.append(Fact("Untested", f"often advised: {names}", "quiet"))
    if _unverified(fixes, report):
        advice = "`run --verify` tries these fixes, by running the program again"
        facts.append(Fact("Next", advice, "quiet"))
    return facts


def _unverified(fixes: Sequence[Fix], report: Report) -> bool:
    untried = all(fix.status == "untested" and not fix.result for fix in fixes)
    is_triable = any(fix.env or fix.code or fix.dropped or fix.edits for fix in fixes)
    if not any(trial.subject == PROGRAM for trial in report.trials):  # else no index could be had
        is_triable = is_triable or any(fix.command for fix in fixes)
    return report.command == "run" and untried and is_triable


def failed(fixes: Sequence[Fix], limits: Limits) -> list[Fact]:
    facts = []
    for status, label in FAILED.items():
        tried = [joined(fix.name, fix.result, by=": ") for fix in fixes if fix.status == status]
        if limits.brief and status == "ineffective":
            tried = [listed([fix.name for fix in fixes if fix.status == status], 2 * limits.facts)]
        shown, rest = first(tried, 2 * limits.facts)
        facts += [Fact(label, text, TONES[status]) for text in (*shown, rest) if text]
    return facts


def _place(code: Code, report: Report) -> str:
    scripts = report.watch.scripts if report.watch else []
    if code.language == "python" and len(scripts) > 1:
        return f"At the top of {listed(scripts)}:"
    return PLACES.get(code.language, "In the shell, before Python starts:")


def cure(report: Report, limits: Limits) -> list[Block]:
    if not report.cure or not report.cure.fixes:
        return []
    status, cures = report.cure.status, report.cure.cures
    found = {finding.id for finding in report.findings}
    remains = [id for id in report.cure.remains if id in found]
    lead = CURE_STATUS[status]
    if status == "verified" and len(report.cure.fixes) == 1:
        lead = "Verified"
    if cures:
        lead += f", for {listed(cures, limits.rows)}"
    blocks: list[Block] = [Paragraph(f"{lead}.", TONES[status])]
    if report.cure.gain:
        blocks.append(whole_program(report.cure.gain, report))
    for code in pasteable(report.cure.fixes, report):
        blocks += [Paragraph(_place(code, report), "quiet"), code]
    variables = [name for fix in report.cure.fixes for name in fix.env]
    set_by_command = report.program.sets if report.program else []
    if overridden := [name for name in variables if name in set_by_command]:
        blocks.append(
            Paragraph(f"The command itself sets {listed(overridden)}: change it there.", "warning")
        )
    blocks += [Paragraph(f"By hand: {fix.note}.") for fix in report.cure.fixes if fix.by_hand]
    if remains:
        blocks.append(Paragraph(f"Not cured by this: {listed(remains, limits.rows)}.", "warning"))
    return blocks
