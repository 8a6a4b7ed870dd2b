"""Fixes as lines to paste, and what came of trying them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ....model.findings import Fix, Status
from ....model.report import Report
from ....model.trial import PROGRAM
from ....words import listed, one_line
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
_PLACES = {
    "sh": "In the shell, before Python starts:",
    "powershell": "In the shell, before Python starts:",
    "requirements": "In your requirements file:",
}


def status_text(status: Status) -> str:
    return "could not tell" if status == "inconclusive" else status


def _top(report: Report) -> str:
    scripts = report.watch.scripts if report.watch else []
    return (
        f"at the top of {listed(scripts)}, above line 1"
        if scripts
        else "at the top of your program"
    )


def _after(fix: Fix) -> str:
    if fix.after_line:
        return f"in {fix.after_line.file}, right after {fix.after_line.within_file}"
    return f"right after {fix.after_step}"


def instruction(fix: Fix, report: Report) -> str:
    """Say in a few words what to change, and where."""
    steps = []
    if setting := [f"{name}={value}" for name, value in fix.env.items() if value is not None]:
        steps.append(f"set {listed(setting, 4)} before Python starts")
    if unsetting := [name for name, value in fix.env.items() if value is None]:
        steps.append(f"unset {listed(unsetting, 4)}")
    if fix.has_code:
        place = _after(fix) if fix.then else _top(report)
        purpose = f" ({fix.label})" if fix.label and not (fix.by_hand or fix.then) else ""
        steps.append(f"add the code below{purpose} {place}")
    if fix.command:
        steps.append(f"run `{fix.command}`")
    if fix.by_hand:
        steps.append(fix.note)
    return "; ".join(steps) or fix.name


def _placed(place: str, code: str) -> str:
    return f"# {one_line(place[0].upper() + place[1:])}:\n{code}"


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
    top = "\n".join(dict.fromkeys(fix.first for fix in fixes if fix.first))
    python = [_placed(_top(report), top)] if top else []
    python += dict.fromkeys(_placed(_after(fix), fix.then) for fix in fixes if fix.then)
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


def _best(fix: Fix, culprit: str, report: Report, limits: Limits) -> Fact:
    """One that is part of the cure is only named here, since the cure has its lines to paste."""
    in_cure = [other.key for other in report.cure.fixes] if report.cure else []
    if fix.key in in_cure and limits.shows_cure:
        text = joined(fix.name, outcome(replace(fix, note=""), culprit), by="; ")
        return Fact("Fix", text, TONES[fix.status])
    return Fact("Fix", outcome(fix, culprit), TONES[fix.status], pasteable([fix], report))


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
    facts = [_best(fix, culprit, report, limits) for fix in shown[:1]]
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
        if place := _PLACES.get(code.language):
            blocks.append(Paragraph(place, "quiet"))
        blocks.append(code)
    variables = [name for fix in report.cure.fixes for name in fix.env]
    set_by_command = report.program.sets if report.program else []
    if overridden := [name for name in variables if name in set_by_command]:
        blocks.append(
            Paragraph(f"The command itself sets {listed(overridden)}: change it there.", "warning")
        )
    for fix in report.cure.fixes:
        if fix.note:
            blocks.append(Paragraph(f"{'By hand' if fix.by_hand else 'Note'}: {fix.note}."))
    if remains:
        blocks.append(Paragraph(f"Not cured by this: {listed(remains, limits.rows)}.", "warning"))
    return blocks
