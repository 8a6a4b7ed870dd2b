"""One finding as a standalone script. All that comes from the report is written as a literal or a comment."""

import json
import pprint
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bundled import PROBES
from ...model.findings import Finding, Fix
from ...model.probe import Probe
from ...model.report import Report
from ...model.scenario import Recipe, Scenario
from ...model.setting import Environment, Library
from ...words import normalized, one_line
from ..identity import ENVIRONMENT, PLACEHOLDER
from . import libraries

Catalog = Callable[[Library], Probe]
_IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)


@dataclass
class Script:
    kind: str  # names its file in probes/repro
    pins: list[str]
    data: dict[str, Any]
    remarks: list[str] = field(default_factory=list)


def _arm(recipe: Recipe, **how: Any) -> dict[str, Any]:
    steps = [(step.kind, step.library or step.code) for step in recipe.steps]
    return {"env": dict(recipe.env), "steps": steps, **how}


def _alone(recipe: Recipe, library: str) -> Recipe:
    return Recipe(tuple(step for step in recipe.steps if step.library == library), recipe.env)


def _best_fix(finding: Finding) -> Fix | None:
    usable = (fix for fix in finding.fixes if (fix.env or fix.code) and not fix.command)
    return next((fix for fix in usable if fix.status in ("verified", "partial", "untested")), None)


def _timed(scenario: Scenario) -> tuple[dict[str, Any], dict[str, Any]]:
    """How the control and the treatment make their calls."""
    if scenario.kind == "alternating" and scenario.culprit_work:
        return {}, {"between": scenario.culprit_work}
    if scenario.callers == 1:
        return {}, {}
    together = {"threads" if scenario.kind == "threads" else "processes": scenario.callers}
    return {"times": scenario.callers} if scenario.serial else together, together


def _from_scenario(report: Report, finding: Finding, scenario: Scenario) -> Script:
    treatment, control, work = scenario.treatment, scenario.control, scenario.work
    kind: str = scenario.kind if scenario.kind in ("state", "failure", "fork") else "timing"
    wrong = next((each for each in report.failures if each.scenario == scenario and each.kind == "wrong"), None)
    if wrong and wrong.library:
        kind, work = "wrong", (wrong.library, "")
        control = _alone(treatment, wrong.library)
    plain, tested = _timed(scenario) if kind == "timing" else ({}, {})
    arms = {"control": _arm(control or treatment, **plain)} if kind in ("timing", "wrong") else {}
    if kind == "failure":
        arms = {f"{name} alone": _arm(_alone(treatment, name)) for name in treatment.libraries}
    arms["treatment"] = _arm(treatment, **tested)
    if fix := _best_fix(finding):
        arms["fixed"] = _arm(treatment.fixed(fix), **tested)
    data: dict[str, Any] = {"ARMS": arms, "WORK": work, "WATCH": scenario.watch}
    if kind == "timing":
        # Throttling and crowding show only over several of the scheduler's periods.
        long = scenario.kind in ("quota", "workers", "threads")
        data |= {"BLOCK_SECONDS": 0.4, "TURNS": 4} if long else {"BLOCK_SECONDS": 0.03, "TURNS": 16}
        data["PAUSE_SECONDS"] = 0.001 if scenario.kind in ("quota", "alternating") else 0
    script = Script(kind, libraries.requirements(report.environment, treatment.libraries), data)
    if fix and fix.status != "verified":
        script.remarks.append(f"The scan rated the fix as {fix.status}.")
    return script


def _from_clash(report: Report, finding: Finding) -> Script:
    pins = [pin for clash in report.clashes if clash.library == finding.culprit for pin in clash.packages]
    names = sorted({normalized(pin.partition("==")[0]) for pin in pins})
    return Script("clash", libraries.valid_pins(pins), {"PACKAGES": names, "ARMS": {"treatment": {}, "fixed": {}}})


def _source_literal(source: str) -> str:
    readable = "'''" not in source and all(line.isprintable() for line in source.split("\n"))
    return f"r'''\n{source.rstrip()}\n'''" if readable else repr(source)


def _libraries(finding: Finding, environment: Environment, catalog: Catalog, folder: Path) -> str:
    scenario, entries = finding.scenario, []
    for name in scenario.treatment.libraries if scenario else ():
        library, work = environment.library(name), scenario and scenario.work
        only = work[1] if work and finding.culprit != name == work[0] else None
        entry = libraries.describe(library, catalog(library), only, folder)
        source = _source_literal(str(entry.pop("source", "")))
        entries.append(f"    {name!r}: dict({entry!r}, source={source}),")
    return "\n".join(["LIBRARIES = {", *entries, "}"])


def _variables(report: Report, script: Script) -> dict[str, str]:
    variables = report.environment.variables
    lost = [name for name, value in variables.items() if PLACEHOLDER.search(value.replace(ENVIRONMENT, ""))]
    if lost:
        script.remarks.append(f"The scan also ran with {', '.join(lost)} set, to values that are redacted.")
    return {name: value for name, value in variables.items() if name not in lost}


def _heading(report: Report, finding: Finding, script: Script, name: str) -> str:
    host = report.host
    quota = f", under a CPU quota of {host.quota:g} (docker run --cpus {host.quota:g})" if host.limiting_quota else ""
    comments = [
        f"{finding.id}: {finding.title}",
        f"Seen with Python {report.environment.version} on {host.system}, {host.cpus} CPUs{quota}.",
        *script.remarks,
        "",
        *([f"  pip install {' '.join(script.pins)}"] if script.pins else []),
        f"  python {name}          # exits 1 if the fault shows",
        f"  python {name} --fix    # the same with the cure",
    ]
    # Python would take a comment in the first two lines for the file's encoding, so the title comes later.
    metadata = ["/// script", f"dependencies = {json.dumps(script.pins)}", "///"]
    return "\n".join(f"# {one_line(line)}".rstrip() for line in [*metadata, *comments])


def plan(report: Report, finding: Finding) -> Script | None:
    if finding.scenario:
        return _from_scenario(report, finding, finding.scenario)
    return _from_clash(report, finding) if finding.mechanism == "file-clash" else None


def file_name(finding: Finding) -> str:
    """Never the name of a module: the script's folder comes first on `sys.path`."""
    return "repro_" + re.sub(r"[^A-Za-z0-9]+", "_", finding.id)[:80]


def _program(kind: str) -> tuple[str, str]:
    """The imports and the code of the files that make up a script of this kind."""
    files = ["repro/common.py", *(["state.py"] if kind == "state" else []), f"repro/{kind}.py"]
    source = "".join((PROBES / file).read_text(encoding="utf-8") for file in files)
    imports = sorted({line for line in _IMPORT.findall(source) if not line.startswith("from .")})
    return "".join(imports), _IMPORT.sub("", source).replace("\n\n\n\n", "\n\n\n").strip()


def text(
    report: Report, finding: Finding, script: Script, environment: Environment, catalog: Catalog, path: Path
) -> str:
    """`environment` is the one before redaction, which knows where the user's probes are."""
    cure = next((fix.command for fix in finding.fixes if fix.command), "")
    data = {"VARIABLES": _variables(report, script), "CPUS": report.host.cpus, "CURE": one_line(cure), **script.data}
    literals = [f"{name} = {pprint.pformat(value, width=110, sort_dicts=False)}" for name, value in data.items()]
    imports, code = _program(script.kind)
    sections = [
        f"{_heading(report, finding, script, path.name)}\n{imports}",
        "\n".join(literals),
        _libraries(finding, environment, catalog, path.parent),
        code,
        'if __name__ == "__main__":\n    sys.exit(main(parent, child))\n',
    ]
    return "\n\n".join(sections)
