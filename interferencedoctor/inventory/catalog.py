"""Probe files, read as text: their constants and docstrings are all that the doctor needs."""

import ast
import functools
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from ..bundled import PROBES
from ..errors import UsageError
from ..model.host import Library
from ..model.probe import Probe

_CONSTANTS = {
    *("NAME", "TITLE", "MODULE", "PACKAGES", "IMPOSTORS", "SHARED_OBJECTS", "SAME_AS"),
    *("REMEDIES", "ADVICE", "EXAMPLES", "MEDIA", "VARIANTS", "THREAD_COUNT", "CROWD", "STAND_IN"),
}


def plain_module(name: str) -> Probe:
    """Return the probe for a module that no probe file describes. It only imports it."""
    return Probe(name=name, title=name, module=name)


def _parse(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a file's constants, in lower case, and each function's first line of docstring."""
    constants, functions = {}, {}
    for node in ast.parse(path.read_bytes(), str(path)).body:
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = (ast.get_docstring(node) or "").partition("\n")[0]
            if re.fullmatch("work_.+|load|query|describe", node.name) and not node.args.args:
                raise ValueError(f"{node.name} must take one argument, the context")
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            name = ast.unparse(target)
            if name in _CONSTANTS:
                try:
                    constants[name.lower()] = ast.literal_eval(node.value)
                except ValueError:
                    raise ValueError(f"{name} must be a literal") from None
    return constants, functions


def _labels(name: str, functions: dict[str, str]) -> dict[str, Any]:
    """Return the fields of a probe that come from its functions' docstrings."""
    workloads = {}
    for function, text in functions.items():
        if function.startswith("work_"):
            workload = function.removeprefix("work_")
            workloads[workload] = text or f"{name}.{workload}"
    query_label = None
    if "query" in functions:
        query_label = functions["query"] or f"{name}'s thread count"
    load_label = functions.get("load", "")
    return {"workloads": workloads, "load_label": load_label, "query_label": query_label}


def read_probe(path: Path) -> Probe:
    try:
        fields, functions = _parse(path)
        if "same_as" in fields:
            path = PROBES / "libraries" / f"{fields.pop('same_as')}.py"
            constants, functions = _parse(path)
            fields.setdefault("examples", constants.get("examples", {}))
        name = fields.setdefault("name", path.stem)
        if not re.fullmatch(r"\w[\w.-]*", str(name)):
            raise ValueError(f"{name!r} cannot be a library's name; set NAME")
        defaults = {"title": name, "module": None if "shared_objects" in fields else name}
        fields["file"] = str(path.resolve())
        return msgspec.convert(defaults | fields | _labels(name, functions), Probe)
    except OSError as error:
        raise UsageError(f"cannot read the probe {error.filename}: {error.strerror}") from None
    except (SyntaxError, ValueError, TypeError, msgspec.ValidationError) as error:
        raise UsageError(f"the probe {path} is not valid: {error}") from None


def read_user_probe(path: Path) -> Probe:
    """Read a probe of the user's.

    One that takes a built-in one's name replaces its functions, and keeps what else is known.
    """
    probe = read_probe(path)
    constants, functions = _parse(path)
    has_functions = probe.workloads or "load" in functions
    if not has_functions and constants.keys().isdisjoint({"name", "module", "remedies"}):
        raise UsageError(f"the probe {path} has no work_* function, no load function and no NAME")
    known = built_in().get(probe.name)
    if not known:
        return probe
    return msgspec.structs.replace(
        probe,
        title=known.title,
        module=known.module,
        packages=known.packages,
        shared_objects=known.shared_objects,
        advice=known.advice,
        thread_count=probe.thread_count or known.thread_count,
        remedies=probe.remedies + known.remedies,
    )


@functools.cache
def built_in() -> dict[str, Probe]:
    probes = (read_probe(path) for path in sorted((PROBES / "libraries").glob("[!_]*.py")))
    return {probe.name: probe for probe in probes}


def probe_of(library: Library) -> Probe:
    """Return the probe of a library in a saved report."""
    if library.probe:
        return read_user_probe(Path(os.path.expanduser(library.probe)))
    return built_in().get(library.name) or plain_module(library.name)
