"""One finding as a standalone script. All that comes from the report is written as a literal or a comment."""

import ast
import json
import re

from ...bundled import PROBES
from ...model.findings import Finding
from ...model.report import Report
from ...words import one_line
from ..identity import ENVIRONMENT, PLACEHOLDER
from ..reproduction.steps import Arm, Steps

_IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)
_LEAST_PATIENCE = 30  # seconds


def _literal(lines: list[str]) -> str:
    text = "\n".join(lines)
    return (
        f"r'''\n{text}\n'''"
        if "'''" not in text and all(map(str.isprintable, lines))
        else repr(text)
    )


def _arm(arm: Arm, steps: Steps) -> str:
    """As the arguments of `run` in probes/repro/common.py, and in terms of STEPS where it can be."""
    added = arm.lines[: max(0, len(arm.lines) - len(steps.lines))]
    code = repr("\n".join(arm.lines))
    if arm.lines == added + steps.lines:
        code = " + ".join([*([repr("\n".join(added))] if added else []), "STEPS"])
    more = {"variables": arm.variables, "first": arm.first, "copies": arm.copies > 1 and arm.copies}
    return f"dict({', '.join([f'steps={code}', *(f'{name}={value!r}' for name, value in more.items() if value)])})"


def _heading(
    report: Report, finding: Finding, steps: Steps, lost: list[str], name: str
) -> list[str]:
    host, fix = report.host, steps.fix
    quota = (
        f", under a CPU quota of {host.quota:g} (docker run --cpus {host.quota:g})"
        if host.limiting_quota
        else ""
    )
    redacted = f" It also had {', '.join(lost)} set, to values that are redacted." if lost else ""
    rating = f", which is rated {fix.status}" if fix and fix.status != "verified" else ""
    comments = [
        # Python would take a comment in the first two lines for the file's encoding, so the title comes later.
        *("/// script", f"dependencies = {json.dumps(steps.pins)}", "///"),
        f"{finding.id}: {finding.title}",
        f"Seen with Python {report.environment.version} on {host.system}, {host.cpus} CPUs{quota}.{redacted}",
        f"`python {name}` exits with 1 if the fault shows. With --fix it applies the cure{rating}.",
    ]
    return [f"# {one_line(line)}" for line in comments]


def _unwrapped(code: str) -> list[str]:
    """Return the code with each statement on one line, since a script may have only 60 lines."""
    starts = {node.lineno for node in ast.walk(ast.parse(code)) if isinstance(node, ast.stmt)}
    lines: list[str] = []
    for number, line in enumerate(code.splitlines(), 1):
        if number in starts:
            lines.append(line)
        elif rest := line.strip():
            is_at_bracket = lines[-1][-1] in "([{" or rest[0] in ")]}"
            lines[-1] += rest if is_at_bracket else f" {rest}"
    return lines


def _program(kind: str) -> tuple[str, list[str]]:
    """The import line and the code of a script of this kind."""
    source = "".join(
        (PROBES / "repro" / f"{name}.py").read_text(encoding="utf-8") for name in ("common", kind)
    )
    modules = sorted(
        {line.split()[1] for line in _IMPORT.findall(source) if line.startswith("import")}
    )
    code = re.sub(
        r": (Any|str|int)\b(?=[,)])|(?<=\)) -> .*(?=:$)",
        "",
        _IMPORT.sub("", source),
        flags=re.MULTILINE,
    )
    code = re.sub(r": (Any|str|int) = ", "=", code)
    return f"import {', '.join(modules)}", _unwrapped(code)


def text(report: Report, finding: Finding, steps: Steps, files: dict[str, str], name: str) -> str:
    lost = [
        key
        for key, value in steps.variables.items()
        if PLACEHOLDER.search((value or "").replace(ENVIRONMENT, ""))
    ]
    variables = {key: value for key, value in steps.variables.items() if key not in lost}
    by_hand = (steps.fix.command or steps.fix.note) if steps.fix else ""
    seconds = report.program.seconds if report.program else 0
    imports, code = _program(steps.kind)
    lines = [
        *_heading(report, finding, steps, lost, name),
        f"STEPS = {_literal(steps.lines)}",
        f"FAULT = {_arm(Arm(steps.lines, copies=steps.copies), steps)}",
        f"CURED, BY_HAND = {_arm(steps.cured, steps) if steps.cured else None}, {one_line(by_hand)!r}",
        f"CONTROLS = [{', '.join(_arm(control, steps) for control in steps.controls)}]",
        f"VARIABLES, CPUS, PATIENCE = {variables!r}, {report.host.cpus}, {max(_LEAST_PATIENCE, round(2 * seconds))}",
        f"FOLDER, FILES = {steps.folder or '.'!r}, {files!r}",
        imports,
        *code,
        "sys.exit(main())",
    ]
    return "\n".join(lines) + "\n"
