"""What a maintainer reads first: how to see the leading finding, what should happen, what does, and the versions."""

import shlex

from ....model.report import Report
from ....words import count, listed
from ... import reproduction
from ..document import Block, Code, Fact, Facts, Limits
from ..text import joined


def head(report: Report, limits: Limits) -> list[Block]:
    finding = next(iter(report.findings), None)
    steps = finding and reproduction.of(report, finding)
    if not steps:
        return []
    host = report.host
    variables = [
        f"{name}={shlex.quote(value)}"
        for name, value in steps.variables.items()
        if value is not None
    ]
    python = report.environment.version and f"Python {report.environment.version}"
    quota = host.limiting_quota and f"a quota of {count(round(host.limiting_quota, 2), 'CPU')}"
    facts = {
        "With": listed(variables, limits.rows),
        "Expected": steps.expected,
        "Actual": steps.actual,
        "Versions": joined(
            joined(*steps.pins[: limits.rows]),
            joined(python, host.system, count(host.cpus, "CPU"), quota),
            by="; ",
        ),
    }
    return [
        Code("\n".join(steps.lines), "python"),
        Facts([Fact(label, text) for label, text in facts.items() if text]),
    ]
