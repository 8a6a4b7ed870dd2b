"""Runs others' test suites alone and under `run`, and compares each test's result and the time."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from interferencedoctor.report.storage import load

from ..environments import FOLDER
from .rig import DOCTOR, Rig
from .table import Row

VERSIONS = ("3.8", "3.11", "3.13")
_MOST_OVERHEAD = 0.1
# What an observer could disturb: the language, objects' lifetimes, hooks, and the process.
_CPYTHON = """
    abc array ast asyncgen atexit bdb builtin class cmd_line_script code codeop collections compile
    contextlib copy coroutines cprofile dataclasses decimal decorators deque descr dict dis enum
    exceptions faulthandler fcntl finalization float fractions frame funcattrs functools gc
    generators genexps grammar inspect itertools json list listcomps locale marshal math module os
    pickle pkg posix pprint property queue raise re runpy scope set sort statistics string struct
    super syntax sys sys_setprofile sys_settrace tempfile thread threading threading_local
    traceback tuple types typing warnings weakref weakset with yield_from
"""
_SCIKIT_LEARN = """
    sklearn.cluster.tests.test_k_means sklearn.cluster.tests.test_dbscan
    sklearn.cluster.tests.test_mean_shift sklearn.ensemble.tests.test_voting
"""
_NUMPY = (
    "numpy.fft numpy.polynomial numpy.ma numpy.matrixlib numpy.tests.test_ctypeslib numpy.testing"
)
# These list the process's own threads, modules or hooks, which the observer adds to.
_LISTING = re.compile("test_clear_threads_states_after_fork")


@dataclass(frozen=True)
class Suite:
    name: str
    python: Path
    words: list[str]  # for Python; they write junit.xml
    own: tuple[str, ...] = ()  # for the doctor


def _cpython(python: Path, folder: Path) -> Suite:
    """Copy CPython's tests out of the standard library, so that they count as the user's code."""
    where = "import os, test; print(os.path.dirname(test.__file__))"
    installed = Path(subprocess.check_output([python, "-c", where], text=True).strip())
    names = []
    for word in _CPYTHON.split():
        name = f"test_{word}"
        if (installed / f"{name}.py").exists():
            shutil.copy(installed / f"{name}.py", folder)
            names.append(name)
    return Suite(
        "CPython",
        python,
        ["-m", "test", "--testdir", str(folder), "--junit-xml", "junit.xml", *names],
    )


def _pytest(name: str, python: Path, modules: str) -> Suite:
    words = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
    words += ["-m", "not slow", "--junit-xml", "junit.xml"]
    package = modules.split()[0].partition(".")[0]
    return Suite(name, python, [*words, "--pyargs", *modules.split()], ("--own", package))


def _results(path: Path) -> dict[str, set[str]]:
    """Return, for each test in a JUnit file, whether it failed, raised or was skipped."""
    results: dict[str, set[str]] = {}
    for case in ElementTree.parse(path).iter("testcase"):
        name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
        kinds = {child.tag for child in case} & {"failure", "error", "skipped"}
        results.setdefault(re.sub(r"0x[0-9a-f]+", "", name), set()).update(kinds)
    return results


def _run(rig: Rig, suite: Suite, is_observed: bool) -> tuple[float, dict[str, set[str]]]:
    """Run a suite. Return the seconds from the start of Python to its end, and the results."""
    folder = Path(tempfile.mkdtemp(dir=rig.folder))
    if is_observed:
        launcher = [DOCTOR, "run", "--python", str(suite.python), *suite.own, "-o", "report.json"]
    else:
        launcher = [str(suite.python)]
    command = [*launcher, *suite.words]
    began = time.perf_counter()
    with (folder / "output.txt").open("w") as output:
        subprocess.run(
            command,
            cwd=folder,
            env=rig.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    seconds = time.perf_counter() - began
    if is_observed and (program := load(folder / "report.json").program):
        seconds = program.seconds
    print(
        f"{seconds:6.1f} s  {suite.name}  {'under run' if is_observed else 'alone'}",
        file=sys.stderr,
    )
    return seconds, _results(folder / "junit.xml")


def _compared(rig: Rig, suite: Suite, version: str) -> Iterator[Row]:
    seconds_alone, alone = _run(rig, suite, is_observed=False)
    seconds_observed, observed = _run(rig, suite, is_observed=True)
    names = sorted(alone.keys() | observed.keys())
    differing = [name for name in names if alone.get(name) != observed.get(name)]
    label = f"{suite.name}'s tests on {version}"
    result = f"{len(differing)} of {len(names):,}" + "".join(f"; `{name}`" for name in differing)
    target = "only those that list threads, modules or hooks"
    yield Row(f"{label}: results that differ", result, target, all(map(_LISTING.search, differing)))
    cost = seconds_observed / seconds_alone - 1
    target = f"at most {_MOST_OVERHEAD:.0%}"
    yield Row(
        f"{label}: overhead",
        f"{cost:+.1%} of {seconds_alone:.0f} s",
        target,
        cost <= _MOST_OVERHEAD,
    )


def suites(rig: Rig) -> Iterator[Row]:
    for version in VERSIONS:
        python = FOLDER / f"suites{version}" / "bin" / "python"
        yield from _compared(rig, _cpython(python, Path(tempfile.mkdtemp(dir=rig.folder))), version)
        yield from _compared(rig, _pytest("scikit-learn", python, _SCIKIT_LEARN), version)
        yield from _compared(rig, _pytest("NumPy", python, _NUMPY), version)
