"""Probe files, read as text: their constants and docstrings are all that the doctor needs."""

from __future__ import annotations

import ast
import fnmatch
import functools
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from ..bundled import PROBES
from ..errors import UsageError

_CONSTANTS = {
    *("NAME", "TITLE", "MODULE", "PACKAGES", "IMPOSTORS", "SHARED_OBJECTS", "SAME_AS"),
    *("REMEDIES", "ADVICE", "MEDIA", "VARIANTS", "CROWD", "STAND_IN"),
}


class Remedy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    purposes: str = msgspec.field(name="for")
    env: dict[str, str | None] = {}
    code: str | None = None
    usual: bool = False


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    title: str
    module: str | None = None
    file: str | None = None  # where its functions are
    packages: list[str] = []
    impostors: dict[str, str] = {}
    shared_objects: list[str] = []
    remedies: list[Remedy] = []
    advice: dict[str, str] = {}
    media: dict[str, str] = {}
    variants: dict[str, list[str]] = {}
    crowd: str = ""  # the workload to run in several workers, if not the first
    stand_in: bool = False
    workloads: dict[str, str] = {}  # to their labels
    load_label: str = ""
    query_label: str | None = None

    @property
    def import_label(self) -> str:
        return self.load_label or f"import {self.module or self.name}"

    @property
    def first_work(self) -> tuple[str, str] | None:
        return (self.name, next(iter(self.workloads))) if self.workloads else None

    def matches(self, path: str) -> bool:
        return any(fnmatch.fnmatch(os.path.basename(path), pattern) for pattern in self.shared_objects)


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def plain_module(name: str) -> Probe:
    """For a module that no probe file describes: all that can be done is to import it."""
    return Probe(name=name, title=name, module=name)


def _parse(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """A file's constants, in lower case, and the first line of each function's docstring."""
    constants, functions = {}, {}
    for node in ast.parse(path.read_bytes(), str(path)).body:
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = (ast.get_docstring(node) or "").partition("\n")[0]
            if re.fullmatch("work_.+|load|query|describe", node.name) and not node.args.args:
                raise ValueError(f"{node.name} must take one argument, the context")
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name in _CONSTANTS:
                try:
                    constants[name.lower()] = ast.literal_eval(node.value)
                except ValueError:
                    raise ValueError(f"{name} must be a literal") from None
    return constants, functions


def read_probe(path: Path) -> Probe:
    try:
        fields, functions = _parse(path)
        if "same_as" in fields:
            path = PROBES / "libraries" / f"{fields.pop('same_as')}.py"
            functions = _parse(path)[1]
        name = fields.setdefault("name", path.stem)
        if not re.fullmatch(r"\w[\w.-]*", str(name)):
            raise ValueError(f"{name!r} cannot be a library's name; set NAME")
        defaults = {"title": name, "module": None if "shared_objects" in fields else name}
        labels = {
            "file": str(path.resolve()),
            "workloads": {
                key[5:]: text or f"{name}.{key[5:]}" for key, text in functions.items() if key[:5] == "work_"
            },
            "load_label": functions.get("load", ""),
            "query_label": (functions["query"] or f"{name}'s thread count") if "query" in functions else None,
        }
        return msgspec.convert(defaults | fields | labels, Probe)
    except OSError as error:
        raise UsageError(f"cannot read the probe {error.filename}: {error.strerror}") from None
    except (SyntaxError, ValueError, TypeError, msgspec.ValidationError) as error:
        raise UsageError(f"the probe {path} is not valid: {error}") from None


def read_user_probe(path: Path) -> Probe:
    """A probe that takes a built-in one's name replaces its functions, and keeps what else is known."""
    probe = read_probe(path)
    constants, functions = _parse(path)
    if not (probe.workloads or "load" in functions or constants.keys() & {"name", "module"}):
        raise UsageError(f"the probe {path} has no work_* function, no load function and no NAME")
    known = built_in().get(probe.name)
    if not known:
        return probe
    inherited = {key: getattr(known, key) for key in ("title", "module", "packages", "shared_objects", "advice")}
    return msgspec.structs.replace(probe, remedies=probe.remedies + known.remedies, **inherited)


@functools.cache
def built_in() -> dict[str, Probe]:
    probes = (read_probe(path) for path in sorted((PROBES / "libraries").glob("[!_]*.py")))
    return {probe.name: probe for probe in probes}
