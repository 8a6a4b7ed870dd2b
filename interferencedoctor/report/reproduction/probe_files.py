"""Probe files as modules that a script carries with it. Importing one loads its library."""

import importlib.util
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ...model.host import Environment, Library
from ...model.probe import Probe
from ...model.report import Report
from .calls import path_expression, probe_module

Catalog = Callable[[Library], Probe]
_TAIL = (
    "\nimport importlib, sys, tempfile, types\n"
    "context = types.SimpleNamespace(scale=1, cpus={cpus}, folder=tempfile.gettempdir(), "
    "video=None, image=None, path={path})\n"
    'use = lambda: [globals()["work_" + name](context)() for name in {workloads!r}][0]\n'
    'load(context) if "load" in globals() else {module!r} and importlib.import_module({module!r})\n'
)


def _source(library: Library, probe: Probe, folder: Path) -> str:
    """Return the probe's source. A user's probe keeps its `__file__`, to find its neighbours."""
    if not probe.file:
        return ""
    source = importlib.util.decode_source(Path(probe.file).read_bytes())
    if not library.probe or "__file__" not in source:
        return source
    path = "<here>/" + os.path.relpath(probe.file, folder.resolve())
    return f"__file__ = {path!r}\nexec({source!r})"


def of(
    report: Report, environment: Environment, names: Sequence[str], catalog: Catalog, folder: Path
) -> dict[str, str]:
    """Return the text of each named library's probe module, by file name.

    `environment` is the one before redaction, which knows where the user's probes are.
    """
    files = {}
    for library in map(environment.library, names):
        probe = catalog(library)
        is_alone = (
            library.probe and library.path in ("", library.probe) and probe.module == probe.name
        )
        path = path_expression(report.environment, report.environment.library(library.name))
        module = None if is_alone else probe.module
        tail = _TAIL.format(
            cpus=report.host.cpus, path=path, workloads=list(probe.workloads), module=module
        )
        files[f"{probe_module(library.name)}.py"] = _source(library, probe, folder) + tail
    return files
