"""Writes one finding as a standalone script.

All that comes from the report is written as a literal or a comment.
"""

import ast
import json
import re
from collections.abc import Mapping

from ...bundled import PROBES
from ...model.findings import Finding
from ...model.report import Report
from ...model.steps import Arm, Steps
from ...words import one_line
from ..identity import ENVIRONMENT, PLACEHOLDER
from .steps import first_fix

_IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)
_LEAST_PATIENCE = 30  # seconds


def _literal(lines: list[str]) -> str:
    text = "\n".join(lines)
    if "'''" in text or not all(map(str.isprintable, lines)):
        return repr(text)
    return f"r'''\n{text}\n'''"


def _arm(arm: Arm, steps: Steps) -> str:
    """Write an arm as the arguments of `run` in probes/repro/common.py, using STEPS if it can."""
    added = arm.lines[: max(0, len(arm.lines) - len(steps.lines))]
    if arm.lines != added + steps.lines:
        code = repr("\n".join(arm.lines))
    elif added:
        code = repr("\n".join(added)) + " + STEPS"
    else:
        code = "STEPS"
    arguments = [f"steps={code}"]
    if arm.variables:
        arguments.append(f"variables={arm.variables!r}")
    return f"dict({', '.join(arguments)})"


def _heading(
    report: Report, finding: Finding, steps: Steps, lost: list[str], name: str
) -> list[str]:
    host, fix = report.host, first_fix(finding)
    seen = f"Seen with Python {report.environment.version} on {host.system}, {host.cpus} CPUs"
    if host.limiting_quota:
        seen += f", under a CPU quota of {host.quota:g} (docker run --cpus {host.quota:g})"
    seen += "."
    if lost:
        seen += f" It also had {', '.join(lost)} set, to values that are redacted."
    usage = f"`python {name}` exits with 1 if the fault shows. With --fix it applies the cure"
    if fix and fix.status != "verified":
        usage += f", which is rated {fix.status}"
    comments = [
        # Python would take a comment in the first two lines for the file's encoding, so the title
        # comes later.
        "/// script",
        f"dependencies = {json.dumps(steps.pins)}",
        "///",
        f"{finding.id}: {finding.title}",
        seen,
        f"{usage}.",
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
    """Return the import line and the code of a script of this kind, without type annotations."""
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


def _redacted(variables: Mapping[str, str | None]) -> list[str]:
    """Return the variables whose values a script cannot make whole again."""
    values = {name: (value or "").replace(ENVIRONMENT, "") for name, value in variables.items()}
    return [name for name, value in values.items() if PLACEHOLDER.search(value)]


def text(report: Report, finding: Finding, steps: Steps, files: dict[str, str], name: str) -> str:
    lost = _redacted(steps.variables)
    variables = {key: value for key, value in steps.variables.items() if key not in lost}
    by_hand = next((fix.command or fix.note for fix in finding.fixes[:1]), "")
    cured = None
    if steps.cured and not _redacted(steps.cured.variables):
        cured = _arm(steps.cured, steps)
    seconds = report.program.seconds if report.program else 0
    patience = max(_LEAST_PATIENCE, round(2 * seconds))
    imports, code = _program(steps.kind)
    lines = [
        *_heading(report, finding, steps, lost, name),
        f"STEPS = {_literal(steps.lines)}",
        f"FAULT = {_arm(Arm(steps.lines), steps)}",
        f"CURED, BY_HAND = {cured}, {one_line(by_hand)!r}",
        f"CONTROLS = [{', '.join(_arm(control, steps) for control in steps.controls)}]",
        f"VARIABLES, CPUS, PATIENCE = {variables!r}, {report.host.cpus}, {patience}",
        f"FILES, WRAPPER = {files!r}, {steps.wrapper!r}",
        imports,
        *code,
        "sys.exit(main())",
    ]
    return "\n".join(lines) + "\n"
