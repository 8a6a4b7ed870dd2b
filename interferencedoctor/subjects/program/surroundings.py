"""The interpreter, variables and libraries that the program turned out to have."""

import functools
import os
import re
from collections.abc import Sequence

from ...inventory.packages import Packages
from ...model.host import Environment, Library, Runtime, runtime_variables
from ...model.probe import Probe
from ...model.watch import Watch
from ..interpreter import user_variables
from .attribution import Attribution, place_of
from .journal import Journal, Python
from .loaded_files import paths_in
from .target import Target

IMPORT = re.compile(r"import ([\w., ]+)|from (\w[\w.]*) import ([\w., ()*]+)")
_MEETS_TWIN = re.compile(r"Initializing ([\w.-]+), but found")

_packages = functools.cache(Packages)


def first_pythons(journals: list[Journal]) -> list[Journal]:
    """Return the journals of the Pythons that no other Python started."""
    pids = {journal.pid for journal in journals}
    return [
        journal for journal in journals if journal.start.python and journal.start.parent not in pids
    ]


def main_python(journals: list[Journal], target: Target) -> Python:
    """Return the Python that loaded the most, itself or in its forks."""
    loaded: dict[int, int] = {}
    started = {journal.pid: journal.start.python for journal in journals if journal.start.python}
    for journal in journals:
        pid = journal.start.parent if journal.start.forked else journal.pid
        objects = sum(len(event.objects) for event in journal.all("objects"))
        loaded[pid] = loaded.get(pid, 0) + objects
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
    path = list(main.path)
    for journal in journals:
        if journal.start.python:
            path += journal.start.python.path
    return _packages(tuple(dict.fromkeys(path)), main.prefix)


def _import_statements(sources: list[str], library: str) -> list[str]:
    """Return the program's own imports of a library. A bare `import ortools` loads nothing."""
    found = []
    for match in filter(None, map(IMPORT.match, sources)):
        if match[1]:
            for module in match[1].split(","):
                if re.match(rf"\s*{library}\b", module):
                    found.append(f"import {module.strip()}")
        elif match[2].partition(".")[0] == library:
            found.append(match[0])
    return list(dict.fromkeys(found))


def _failing_libraries(watch: Watch) -> list[str]:
    """Return the libraries that crashed or hung, and then those whose import failed."""
    halted, imported = [], []
    for failure in watch.failures:
        if failure.library and failure.kind != "error":
            halted.append(failure.library)
        if failure.called and IMPORT.match(failure.step):
            imported.append(failure.called)
    return halted + imported


def _lines_of_failing_files(run: Attribution, watch: Watch) -> list[str]:
    """Return the lines of the files that failed, but for those that may go on in the next."""
    locations = filter(None, (failure.location for failure in watch.failures))
    files = dict.fromkeys(place_of(where)[0] for where in locations)
    lines = [line for file in files for line in run.source_lines(file)]
    return [line.rstrip() for line in lines if not re.search(r"[(\\]", line)]


def _libraries(run: Attribution, watch: Watch, given: Sequence[Probe]) -> list[Library]:
    """Describe the native libraries of a run, and those of the user's own probes."""
    loading = [site.source for journal in run.journals for site in journal.sites if site.imports]
    loading += [failure.step for failure in watch.failures]  # such a line never finished
    written = _lines_of_failing_files(run, watch)
    called = [site.library for site in watch.sites if site.library]
    names = list(filter(run.libraries.is_native, [*run.libraries.loaded, *called]))
    names += _failing_libraries(watch)
    names += [probe.name for probe in given]
    libraries = {name: run.libraries.describe(name) for name in names}
    for probe in given:
        library = libraries[probe.name]
        library.title = probe.title
        library.knobs = probe.remedies
        library.variants = probe.variants
    for library in libraries.values():
        seen = _import_statements(loading, library.name)
        library.imports = seen or _import_statements(written, library.name)
    return list(libraries.values())


def _unseen_twins(run: Attribution, watch: Watch, runtimes: list[Runtime]) -> list[Runtime]:
    """Find a copy of OpenMP that said it had met its twin, and aborted before it was seen.

    It is taken to be the installed file of that name which lies beside something that was loaded.
    """
    said = _MEETS_TWIN.search(" ".join([watch.said, *(one.message for one in watch.failures)]))
    known = [runtime.path for runtime in runtimes if runtime.kind == "kmp"]
    if not said or len(known) > 1:
        return []
    twins = []
    for folder in dict.fromkeys(map(os.path.dirname, paths_in(run))):
        path = os.path.join(folder, said[1])
        if path not in known and (package := run.packages.owning(path)):
            twins.append(Runtime(path=path, kind="kmp", package=package.name))
    return twins if len(twins) == 1 else []


def environment(
    run: Attribution, watch: Watch, target: Target, given: Sequence[Probe]
) -> Environment:
    python = main_python(run.journals, target)
    starts = [journal.start for journal in first_pythons(run.journals)]
    first = [start.python for start in starts if start.python]
    given_to = python if python in first or not first else first[-1]
    chosen_because = "started by the command"
    if target.interpreter:
        chosen_because = target.interpreter.chosen_because
    runtimes = run.libraries.runtimes()
    return Environment(
        python=python.executable,
        version=python.version,
        prefixes=list(dict.fromkeys(filter(None, [python.prefix, python.base_prefix]))),
        chosen_because=chosen_because,
        variables=runtime_variables(given_to.variables),
        libraries=_libraries(run, watch, given),
        runtimes=[*runtimes, *_unseen_twins(run, watch, runtimes)],
        requirements=run.libraries.requirements([*run.imported, *run.applications]),
    )
