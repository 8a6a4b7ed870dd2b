"""The head of a bug report: steps for the leading finding, the outcome, and the versions."""

import shlex

from ....model.report import Report
from ....words import count, listed
from ... import reproduction
from ..document import Block, Code, Fact, Facts, Limits
from ..text import joined


def head(report: Report, limits: Limits) -> list[Block]:
    if not report.findings:
        return []
    steps = reproduction.steps_for(report, report.findings[0])
    if not steps:
        return []
    host = report.host
    variables = [
        f"{name}={shlex.quote(value)}"
        for name, value in steps.variables.items()
        if value is not None
    ]
    machine = [host.system, count(host.cpus, "CPU")]
    if report.environment.version:
        machine.insert(0, f"Python {report.environment.version}")
    if host.limiting_quota:
        machine.append(f"a quota of {count(round(host.limiting_quota, 2), 'CPU')}")
    facts = {
        "With": listed(variables, limits.rows),
        "Expected": steps.expected,
        "Actual": steps.actual,
        "Versions": joined(joined(*steps.pins[: limits.rows]), joined(*machine), by="; "),
    }
    return [
        Code("\n".join(steps.lines), "python"),
        Facts([Fact(label, text) for label, text in facts.items() if text]),
    ]
