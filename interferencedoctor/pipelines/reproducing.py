"""The last stage of `scan`, `run` and `bisect`: finds steps that reproduce their findings."""

import ast
import contextlib
import functools
import os
import re
import sys
import tokenize
from collections.abc import Callable
from itertools import chain

from msgspec.structs import replace

from ..engine.budget import Budget
from ..engine.engine import Engine
from ..inventory.packages import Packages
from ..inventory.vocabulary import quoted_in
from ..model.findings import Finding
from ..model.record import Record
from ..model.steps import Steps
from ..platforms.reaper import Reaper
from ..progress import Progress
from ..report.reproduction.cutting import Script, imported_by
from ..report.reproduction.public_text import hide_strings
from ..report.reproduction.steps import involved, valid_pins
from ..rules.report import diagnose
from ..stages import Stage, run_stages
from ..strategies.reduce import Reduce, worth_reducing
from ..subjects.program.program import Program
from ..subjects.program.steps import StepsSubject
from ..subjects.program.workspace import Workspace
from ..words import file_name

_SECONDS = 30.0  # at most, unless scripts are asked for


def _pinned(
    record: Record, packages: Packages, libraries: list[str], steps: Steps, imported: list[str]
) -> Steps:
    """Pin what the steps import and what the finding names, with all that those require.

    `imported` is what their run imported, since a package may need one that it does not declare.
    """
    modules = [name for name in imported_by(steps.lines) if name not in sys.stdlib_module_names]
    environment = record.environment
    named = [environment.library(name).package for name in libraries]
    paths = {path for name in [*libraries, *modules] for path in environment.library(name).runtimes}
    named += [runtime.package for runtime in environment.runtimes if runtime.path in paths]
    wanted = [package for name in modules + imported for package in packages.providing(name)]
    wanted += filter(None, (packages.named(name) for name in named if name))
    pins = [f"{package.name}=={package.version}" for package in packages.with_requirements(wanted)]
    unpinned = [module for module in modules if not packages.providing(module)]
    return replace(steps, pins=valid_pins(pins or steps.pins), unpinned=unpinned)


def _needed_by(finding: Finding) -> list[str]:
    """Return the libraries that steps may need without an import, as a bare runtime is loaded."""
    if finding.scenario:
        return finding.scenario.treatment.libraries
    return involved(finding) if finding.fails else involved(finding)[:1]


def _own_modules(files: list[str]) -> set[str]:
    """Return every name by which one of the user's files may be imported."""
    names = set()
    for path in files:
        folder, name = os.path.split(path)
        names.add(name.removesuffix(".py"))
        while os.path.exists(os.path.join(folder, "__init__.py")):
            folder, name = os.path.split(folder)
            names.add(name)
    return names


def _lines_under_way(record: Record, path: str) -> list[int]:
    """Return the lines of a file that a failure kept from ending, so that no trace has them."""
    failures = record.watch.failures if record.watch else []
    stacks = record.program.stacks.values() if record.program else ()
    frames = " ".join(chain(*stacks, *(failure.stack for failure in failures)))
    lines = re.findall(rf"\b{re.escape(file_name(path))}:(\d+)", frames)
    return [*map(int, lines), *(one.location.line for one in failures if one.location)]


def _script_of(program: Program) -> Script | None:
    """Return the program's first file, as far as it ran, with nothing private left in it."""
    record, path = program.record, next(iter(program.files), "")
    if not path.endswith(".py") or not program.isolation.is_private:
        return None
    try:
        with tokenize.open(path) as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):
        return None
    libraries = record.environment.libraries
    names = {*record.environment.requirements, *(library.name for library in libraries)}
    public = [
        package for one in libraries if (package := program.packages.named(one.package or ""))
    ]
    hide_strings(tree, names, functools.partial(quoted_in, public))
    script = Script(path, tree).without_imports_of(_own_modules(program.files))
    reached = [line for file, line in program.reached if file == path]
    return script.only_reached(reached + _lines_under_way(record, path)) if reached else script


def _find_steps(
    record: Record,
    subject: StepsSubject,
    packages: Packages,
    script: Callable[[], Script | None],
    progress: Progress,
) -> None:
    report = diagnose(record)
    libraries = {finding.id: _needed_by(finding) for finding in worth_reducing(report)}
    if not libraries or record.coverage.stopped:
        return

    def pinned(steps: Steps) -> Steps:
        imported = subject.imported.get(steps.subject, [])
        return _pinned(record, packages, libraries[steps.id], steps, imported)

    engine = Engine(subject, record, subject.budget, Progress())
    reduce = Reduce(engine, report, pinned, functools.cache(script))
    run_stages([Stage("steps", reduce.reduce, libraries.keys, is_optional=True)], record, progress)


def of_scan(
    record: Record, python: str, packages: Packages, reaper: Reaper, left: float, progress: Progress
) -> None:
    """A scan's steps are the probes' own lines, so they need no private view."""

    def workspace() -> contextlib.AbstractContextManager[Workspace]:
        return contextlib.nullcontext(Workspace())

    subject = StepsSubject(python, workspace, reaper, Budget(min(left, _SECONDS)))
    _find_steps(record, subject, packages, lambda: None, progress)


def of_program(program: Program, left: float, progress: Progress) -> None:
    if not program.python.executable:
        return
    budget = Budget(left if program.options.wants_scripts else min(left, _SECONDS))
    subject = StepsSubject(
        program.python.executable, program.isolation.experiment, program.reaper, budget
    )
    script = functools.partial(_script_of, program)
    _find_steps(program.record, subject, program.packages, script, progress)
