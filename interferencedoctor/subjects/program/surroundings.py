"""The interpreter, variables and libraries that the program turned out to have. A command chooses its own."""

import functools
import re
from collections.abc import Sequence

from ...inventory.packages import Packages
from ...model.host import Environment, Library, runtime_variables
from ...model.probe import Probe
from ...model.watch import Watch
from ..interpreter import user_variables
from .attribution import Attribution, place_of
from .journal import Journal, Python
from .target import Target

IMPORT = re.compile(r"import ([\w., ]+)|from (\w[\w.]*) import ([\w., ()*]+)")

_packages = functools.cache(Packages)


def first_pythons(journals: list[Journal]) -> list[Journal]:
    """Those that no other Python started."""
    pids = {journal.pid for journal in journals}
    return [
        journal for journal in journals if journal.start.python and journal.start.parent not in pids
    ]


def main_python(journals: list[Journal], target: Target) -> Python:
    """The one that loaded the most, itself or in its forks."""
    loaded: dict[int, int] = {}
    started = {journal.pid: journal.start.python for journal in journals if journal.start.python}
    for journal in journals:
        pid = journal.start.parent if journal.start.forked else journal.pid
        loaded[pid] = loaded.get(pid, 0) + sum(
            len(event.objects) for event in journal.all("objects")
        )
    if started:
        return started[max(started, key=lambda pid: loaded.get(pid, 0))]
    chosen = target.interpreter
    if not chosen:
        return Python(variables=user_variables())
    return Python(
        chosen.executable,
        chosen.version,
        chosen.prefix,
        chosen.base_prefix,
        chosen.path,
        user_variables(),
    )


def packages_of(journals: list[Journal], main: Python) -> Packages:
    others = [
        entry for journal in journals if journal.start.python for entry in journal.start.python.path
    ]
    return _packages(tuple(dict.fromkeys([*main.path, *others])), main.prefix)


def _import_statements(sources: list[str], library: str) -> list[str]:
    """The program's own imports of a library, since a bare `import ortools` loads nothing."""
    found = []
    for match in filter(None, map(IMPORT.match, sources)):
        if match[1]:
            found += [
                f"import {part.strip()}"
                for part in match[1].split(",")
                if re.match(rf"\s*{library}\b", part)
            ]
        elif match[2].partition(".")[0] == library:
            found.append(match[0])
    return list(dict.fromkeys(found))


def _libraries(run: Attribution, watch: Watch, given: Sequence[Probe]) -> list[Library]:
    """A line that crashes never finishes, so it is known only from its ending."""
    loading = [site.source for journal in run.journals for site in journal.sites if site.imports]
    loading += [ending.step for ending in watch.failures]
    files = dict.fromkeys(
        place_of(ending.location)[0] for ending in watch.failures if ending.location
    )
    written = [
        line.rstrip()
        for file in files
        for line in run.source_lines(file)
        if not re.search(r"[(\\]", line)
    ]
    called = [site.library for site in watch.sites if site.library]
    failing = [
        ending.library for ending in watch.failures if ending.library and ending.kind != "error"
    ]
    failing += [
        ending.called for ending in watch.failures if ending.called and IMPORT.match(ending.step)
    ]
    native = [*filter(run.libraries.is_native, [*run.libraries.loaded, *called]), *failing]
    libraries = {
        name: run.libraries.describe(name) for name in [*native, *(probe.name for probe in given)]
    }
    for probe in given:
        library = libraries[probe.name]
        library.title, library.knobs, library.variants = probe.title, probe.remedies, probe.variants
    for library in libraries.values():
        library.imports = _import_statements(loading, library.name) or _import_statements(
            written, library.name
        )
    return list(libraries.values())


def environment(
    run: Attribution, watch: Watch, target: Target, given: Sequence[Probe]
) -> Environment:
    python = main_python(run.journals, target)
    first = [
        journal.start.python for journal in first_pythons(run.journals) if journal.start.python
    ]
    given_to = python if python in first or not first else first[-1]
    return Environment(
        python=python.executable,
        version=python.version,
        prefixes=list(dict.fromkeys(filter(None, [python.prefix, python.base_prefix]))),
        chosen_because=target.interpreter.chosen_because
        if target.interpreter
        else "started by the command",
        variables=runtime_variables(given_to.variables),
        libraries=_libraries(run, watch, given),
        runtimes=run.libraries.runtimes(),
        requirements=run.libraries.requirements([*run.imported, *run.applications]),
    )
