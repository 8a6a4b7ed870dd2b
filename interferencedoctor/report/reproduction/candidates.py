"""Steps that need none of the user's script: the imports alone, and the libraries' own calls."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.findings import Finding
from ...model.report import Report
from ...model.scenario import MOST_CALLERS, Recipe, Scenario, Step, Workload
from ...model.steps import Steps
from ...rules.knobs import import_code
from .cutting import Script
from .of_program import STATES, failure_to_show, of_script
from .of_scenario import of_clash, of_scenario
from .steps import first_fix, involved


def _in_load_order(report: Report, finding: Finding) -> list[str]:
    """Return the finding's libraries that can be imported, in the order in which they fail."""
    names = involved(finding)
    order = report.watch.used if report.watch else []
    for failure in report.failures:
        if set(failure.libraries) & set(names) and not finding.measurements:
            names, order = [*failure.libraries, *names], failure.libraries
    places = {name: place for place, name in enumerate(order)}
    importable = [name for name in dict.fromkeys(names) if report.environment.library(name).module]
    return sorted(importable, key=lambda name: places.get(name, -1))


def _imports_alone(report: Report, finding: Finding) -> Steps | None:
    """A slowdown needs calls, and a scan has already found the fewest steps that fail."""
    if not report.watch or not (finding.fails or finding.mechanism in STATES):
        return None
    names = _in_load_order(report, finding) if finding.fails else [finding.culprit or ""]
    is_import = finding.trigger.startswith(("import ", "from ")) or finding.fails
    if not is_import or not all(report.environment.library(name).module for name in names):
        return None
    return of_script(report, finding, Script("", ast.parse(import_code(report.record, names))))


def _work(report: Report, name: str | None) -> Workload | None:
    """Return the first call that a library's probe has an example of."""
    examples = report.environment.library(name).examples
    workloads = [key for key in examples if key not in ("import", "query")]
    return (name, workloads[0]) if name and workloads else None


def _steps_of(report: Report, name: str) -> tuple[Step, ...]:
    steps = [Step("import", name)]
    if _work(report, name):
        steps.append(Step("use", name))
    if "query" in report.environment.library(name).examples:
        steps.append(Step("query", name))
    return tuple(steps)


def _timed_scenario(report: Report, finding: Finding, culprit: str) -> Scenario | None:
    """Stage what was seen in the program as a scan would."""
    timed = [
        one for one in report.experiments if one.culprit == culprit and one.verdict == "slower"
    ]
    own, fix = Recipe(_steps_of(report, culprit)), first_fix(finding)
    if not timed:
        return None
    pattern, victim = timed[0].pattern, timed[0].victim
    if pattern in ("workers", "threads", "quota") and fix:
        callers = 1 if pattern == "quota" else min(timed[0].after.callers, MOST_CALLERS)
        control, work = fix.setup.applied_to(own), _work(report, culprit)
        return Scenario(kind=pattern, treatment=own, control=control, work=work, callers=callers)
    if not victim or victim == culprit or pattern not in ("lasting", "alternating"):
        return None
    alone = Recipe(_steps_of(report, victim))
    culprit_work = _work(report, culprit)
    if pattern == "alternating" and not culprit_work:
        return None
    return Scenario(
        kind=pattern,
        treatment=Recipe(own.steps + alone.steps),
        control=alone,
        work=_work(report, victim),
        culprit_work=culprit_work,
    )


def _scenario(report: Report, finding: Finding) -> Scenario | None:
    culprit = finding.culprit
    if finding.scenario or not culprit or not report.watch:
        return finding.scenario
    own = Recipe(_steps_of(report, culprit))
    if finding.mechanism == "fork" and finding.fails:
        return Scenario(kind="fork", treatment=own, work=_work(report, culprit))
    if finding.fails:
        names = _in_load_order(report, finding)
        steps = tuple(step for name in names for step in _steps_of(report, name))
        return Scenario(kind="failure", treatment=Recipe(steps))
    if finding.mechanism in STATES:
        return Scenario(kind="state", treatment=own, watch=(STATES[finding.mechanism], ""))
    return _timed_scenario(report, finding, culprit)


def _own_calls(report: Report, finding: Finding) -> Steps | None:
    scenario = _scenario(report, finding)
    steps = scenario and of_scenario(report, finding, scenario)
    if steps and scenario and scenario.kind == "failure" and finding.fails:
        return replace(steps, failure=failure_to_show(report))
    return steps or None


def without_the_script(report: Report, finding: Finding) -> Iterator[Steps]:
    """Yield them in the order in which to try them."""
    for write in (_imports_alone, _own_calls):
        if steps := write(report, finding):
            yield steps
    if finding.mechanism == "file-clash" and not finding.fails:
        yield of_clash(report, finding)
