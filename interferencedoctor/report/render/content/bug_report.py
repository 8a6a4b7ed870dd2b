"""The parts of a bug report on one finding: steps, outcome, versions and project."""

import shlex
from collections.abc import Iterator

from ....model.findings import Finding
from ....model.report import Report
from ....model.steps import Steps
from ....rules.reproductions import shown_steps
from ....words import count, listed
from ... import shells
from ...reproduction.steps import involved, outcomes, pins, why_no_steps
from ..document import Block, Code, Fact, Facts, Paragraph
from ..text import joined

_MOST_VERSIONS = 12


def _installing(steps: Steps, report: Report) -> list[str]:
    """Of two packages that share files, the one installed last has its way."""
    winners = [clash.on_disk for clash in report.clashes]
    last = [pin for pin in steps.pins if pin.partition("==")[0] in winners]
    first = [pin for pin in steps.pins if pin not in last]
    return [f"pip install {' '.join(group)}" for group in (first, last) if group]


def _commands(steps: Steps, report: Report) -> Code:
    variables = {name: value for name, value in steps.variables.items() if value is not None}
    if report.host.is_windows:
        settings = [shells.powershell(name, value) for name, value in variables.items()]
        lines = [*_installing(steps, report), *settings, "python steps.py"]
        return Code("\n".join(lines), "powershell")
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    start = " ".join([*settings, shlex.join([*steps.wrapper, "python", "steps.py"])])
    return Code("\n".join([*_installing(steps, report), start]), "sh")


def _comparison(steps: Steps) -> str:
    """Say what timed steps are to be held against."""
    control = steps.healthy
    if steps.kind == "failure" or not control:
        return ""
    if steps.kind == "whole":
        return "Time them with and without the workaround."
    return "They print the time of one call. Compare it with that under the workaround."


def _needs(steps: Steps) -> Iterator[str]:
    if steps.unpinned:
        yield f"They also need {listed(steps.unpinned)}, which pip did not install."
    if builds := [pin for pin in steps.pins if "+" in pin]:
        yield f"For {listed(builds)}, give pip the maker's own index with --extra-index-url."


def reproduction(report: Report, finding: Finding) -> list[Block]:
    steps = shown_steps(report, finding.id)
    if not steps:
        return [Paragraph(f"This report has no reproduction. {why_no_steps(report)}")]
    lead = "These lines showed the fault when they were run as steps.py in an empty folder."
    return [
        Paragraph(joined(lead, _comparison(steps), *_needs(steps), by=" ")),
        Code("\n".join(steps.lines), "python"),
        _commands(steps, report),
    ]


def _versions(report: Report, finding: Finding) -> str:
    host, environment = report.host, report.environment
    steps = shown_steps(report, finding.id)
    packages = steps.pins if steps else pins(environment, involved(finding))
    machine = [host.system, host.processor, count(host.cpus, "CPU")]
    if environment.version:
        machine.insert(0, f"Python {environment.version}")
    if host.limiting_quota:
        machine.append(f"a quota of {count(round(host.limiting_quota, 2), 'CPU')}")
    return joined(joined(*packages[:_MOST_VERSIONS]), joined(*machine), by="; ")


def _project(report: Report, name: str) -> str:
    library = report.environment.library(name)
    package = joined(library.package or name, library.version, by=" ")
    return joined(package, library.tracker or "its metadata gives no address", by=": ")


def _projects(report: Report, finding: Finding) -> dict[str, str]:
    """Name the culprit's project, and the victim's where it takes both to fail."""
    if not finding.culprit:
        return {"Project": "no library was shown to be at fault"}
    projects = {"Project": _project(report, finding.culprit)}
    others = [name for name in finding.victims if name != finding.culprit]
    if others and not finding.measurements:
        projects["Affects"] = _project(report, others[0])
    return projects


def outcome(report: Report, finding: Finding) -> Facts:
    message = report.failures[0].message if finding.fails and report.failures else ""
    expected, actual = outcomes(finding, message)
    facts = {"Expected": expected, "Actual": actual, "Versions": _versions(report, finding)}
    facts |= _projects(report, finding)
    return Facts([Fact(label, text) for label, text in facts.items() if text])


def head(report: Report) -> list[Block]:
    """Return the steps and the outcome of the leading finding, unless that is a harmless note."""
    for finding in report.findings[:1]:
        if finding.severity != "note" or finding.fails:
            return [*reproduction(report, finding), outcome(report, finding)]
    return []
