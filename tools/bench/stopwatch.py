"""Applies a cure as its user would, and times or reruns the program with no doctor involved."""

from __future__ import annotations

import dataclasses
import re
import shutil
import statistics
import subprocess
import tempfile
import textwrap
from pathlib import Path

from interferencedoctor.engine.thresholds import SLOWER
from interferencedoctor.interventions import Setup
from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.model.findings import Fix
from interferencedoctor.model.report import Report
from interferencedoctor.rules.fixes import fix_of

from .stage import Stage

_PAIRS = 3


def _with_code(fix: Fix, report: Report, folder: Path) -> None:
    """Put the code where the report says that it goes."""
    if fix.then and fix.after_line:
        file = folder / fix.after_line.file
        lines = file.read_text().splitlines()
        indent = re.findall("^ *", lines[fix.after_line.line - 1])[0]
        lines.insert(fix.after_line.line, textwrap.indent(fix.then, indent))
        file.write_text("\n".join(lines))
    scripts = report.watch.scripts if report.watch else []
    for script in (scripts or ["program.py"]) if fix.first else ():
        (folder / script).write_text(f"{fix.first}\n{(folder / script).read_text()}")


def _setup_of(fix: Fix, report: Report) -> Setup:
    variants = (trial.interventions for trial in report.trials)
    return setup_of(next((one for one in variants if fix_of(one).key == fix.key), ()))


def _with_edits(setup: Setup, folder: Path) -> None:
    for edit in setup.edits:
        file = folder / edit.line.file
        file.write_text(edit.rewrite(file.read_text()))


def _after_command(stage: Stage, command: str, copy: Path) -> dict[str, str]:
    """Run a fix's command on a copy of the environment. Return the variables that select that."""
    if not copy.exists():
        shutil.copytree(stage.environment, copy, symlinks=True)
    variables = stage.variables | {"PATH": f"{copy / 'bin'}:{stage.variables['PATH']}"}
    command = command.replace(str(stage.environment), str(copy))
    script = f'pip() {{ python -m pip "$@"; }}; {command}'
    subprocess.run(script, shell=True, env=variables, capture_output=True)
    return variables


def _cured(stage: Stage, report: Report, fixes: list[Fix], room: Path) -> Stage:
    folder, copy = room / "program", room / "environment"
    variables, words = dict(stage.variables), stage.case.command.split()
    shutil.copytree(stage.folder, folder, ignore=shutil.ignore_patterns("socket"))
    for command in dict.fromkeys(filter(None, (fix.command for fix in fixes))):
        variables = _after_command(stage, command, copy)
    for fix in fixes:
        setup = _setup_of(fix, report)
        words = [word for word in words if word not in setup.dropped]
        _with_edits(setup, folder)
        _with_code(fix, report, folder)
        for name, value in fix.env.items():
            if value is None:
                variables.pop(name, None)
            elif copy.exists():
                variables[name] = value.replace(str(stage.environment), str(copy))
            else:
                variables[name] = value
    case = dataclasses.replace(stage.case, command=" ".join(words))
    return dataclasses.replace(stage, case=case, folder=folder, variables=variables)


def holds(stage: Stage, report: Report, fixes: list[Fix]) -> bool:
    """Tell whether the fixes make a failing program work every time, or a slow one 1.2x as fast."""
    with tempfile.TemporaryDirectory(dir=stage.folder.parent) as room:
        cured = _cured(stage, report, fixes, Path(room))
        if stage.case.symptom != "slow":
            return stage.seconds({}) is None and all(cured.seconds({}) for _ in range(_PAIRS))
        gains = []
        for _ in range(_PAIRS):
            before, after = stage.seconds({}), cured.seconds({})
            gains.append(before / after if before and after else 0)
        return statistics.median(gains) >= SLOWER
