"""Finds which library an object or a statement belongs to.

A library is named by its top-level module, or by the path of a shared object that the user loaded.
"""

from __future__ import annotations

import ctypes
import os
import re
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from ..state import LIBC
from ..tolerance import tolerating
from .objects import NOTHING, ancestors, attribute, attributes, class_attributes, item
from .ownership import INSTALLED, Names, Ownership
from .source import Path, Source, Statement

_CODE_OF = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCFunction_GetFunction", ctypes.pythonapi)
)
_FOREIGN_FUNCTION: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]
_DlInfo = ctypes.c_char_p * 4  # its first field is the file
_BUILT_IN = attributes(sys.modules["builtins"])
_ASSIGNMENTS_FOLLOWED = 3
_MOST_GLOBALS = 500


class Owners:
    def __init__(self, ownership: Ownership) -> None:
        self._of_module = ownership.library

    def _of_object(self, value: Any) -> str | None:
        kind = type(value)
        if issubclass(kind, ModuleType):
            return self._of_module(attributes(value).get("__name__"))
        if issubclass(kind, attributes(sys.modules.get("ctypes")).get("CDLL", ())):
            name = attributes(value).get("_name")
            return os.fspath(name) if name else None
        if issubclass(kind, _FOREIGN_FUNCTION):
            return object_at(ctypes.c_void_p.from_address(ctypes.addressof(value)).value)
        if kind is MethodType:
            return self._of_object(value.__func__)
        if kind is FunctionType:
            return self._of_module(value.__globals__.get("__name__"))
        if kind is BuiltinFunctionType:
            return (
                self._of_module(value.__module__)
                or self._of_object(value.__self__)
                or _of_builtin(value)
            )
        if issubclass(kind, attributes(sys.modules.get("_functools")).get("partial", ())):
            return self._of_object(value.func)
        return self._of_class(value if issubclass(kind, type) else kind)

    def _of_class(self, kind: type) -> str | None:
        for ancestor in ancestors(kind):
            with tolerating(AttributeError):
                library = self._of_module(class_attributes(type)["__module__"].__get__(ancestor))
                if library:
                    return library
        return None

    def _of_path(self, path: Path, names: Names) -> str | None:
        """Return the owner of the last object on the path that has one.

        A path that ends in a function of the user's has none.
        """
        with tolerating(Exception):  # another thread may change an object while it is read
            values = follow(path, names)
            if len(values) == len(path) and type(values[-1]) is FunctionType:
                return self._of_object(values[-1])
            return next(filter(None, map(self._of_object, reversed(values))), None)
        return None

    def _of_variable(
        self, path: Path, statement: Statement, source: Source, names: Names, depth: int
    ) -> str | None:
        """Return the library of the statement that assigns to a variable which may not be read."""
        if path[0] == "self" and path[1:]:
            variable = f"self.{path[1]}"
            assignments = source.mentioning(variable)
        else:
            variable = path[0]
            siblings = source.siblings(statement.line)
            assignments = [source.statement(line) for line in siblings if line < statement.line]
        for assignment in reversed(assignments):
            if assignment.imports and variable in re.findall(r"\w+", assignment.text):
                return self._of_import(variable, assignment.imports)
            if variable in assignment.assigned and assignment is not statement:
                owners = self._owners(assignment, source, names, depth - 1)
                return next(filter(None, owners.values()), None)
        return None

    def _of_import(self, variable: str, modules: tuple[str, ...]) -> str | None:
        """Return the library of a name that an import inside a function binds."""
        if variable in (module.partition(".")[0] for module in modules):
            return self._of_module(variable)
        return self._of_module(modules[0]) if len(modules) == 1 else None

    def _owners(
        self, statement: Statement, source: Source, names: Names, depth: int
    ) -> dict[Path, str | None]:
        owners = {}
        for path in (*statement.calls, *statement.operands):
            if not is_hidden(path, names):
                owners[path] = self._of_path(path, names)
            elif depth:
                owners[path] = self._of_variable(path, statement, source, names, depth)
        return owners

    def of_statement(
        self, statement: Statement, source: Source, names: Names
    ) -> tuple[str, list[str]]:
        """Return the call that stands for a statement, and its libraries, likeliest first."""
        if not statement.operations:
            return "", []
        owners = self._owners(statement, source, names, _ASSIGNMENTS_FOLLOWED)
        call = next((path for path in statement.calls if owners[path]), ())
        return _label(call), list(dict.fromkeys(filter(None, owners.values())))

    def imported_into(self, names: Names) -> list[str]:
        """Return the libraries of all that a module's globals hold."""
        owners = map(self._of_object, list(names.values())[:_MOST_GLOBALS])
        return list(dict.fromkeys(filter(None, owners)))

    def shapes(self, statement: Statement, names: Names) -> str:
        """Return the shapes of a statement's arrays. Only a trial may: it runs library code."""
        found = []
        for path in statement.operands:
            try:
                values = follow(path, names)
                kind = type(values[-1]) if values else object
                if hasattr(kind, "shape") and self._of_module(kind.__module__):
                    found.append("x".join(map(str, values[-1].shape)))
            except Exception:
                continue
        return ", ".join(filter(None, found))


def _label(path: Path) -> str:
    label = ""
    for part in path:
        label += f".{part}" if isinstance(part, str) else "[...]"
    return label[1:]


def _of_builtin(function: Any) -> str | None:
    """Return the shared object of a function that names no module, as OpenCV's do not."""
    path = object_at(_CODE_OF(function)) if function.__module__ is None else None
    return path if path and INSTALLED.search(path) else None


def object_at(address: int | None) -> str | None:
    """Return the shared object, or the executable, that an address lies in."""
    info = _DlInfo()
    if LIBC and LIBC.dladdr(ctypes.c_void_p(address), info) and info[0]:
        return os.fsdecode(info[0])
    return None


def is_hidden(path: Path, names: Names) -> bool:
    """Tell whether a path starts at a variable that may not be read."""
    return names.get(path[0], NOTHING) is NOTHING and path[0] not in _BUILT_IN


def follow(path: Path, names: Names) -> list[Any]:
    """Return the objects along a path, as far as it can be followed."""
    values: list[Any] = []
    for part in path:
        if not values:
            value = names.get(part, NOTHING)
        elif isinstance(part, str):
            value = attribute(values[-1], part)
        else:
            value = item(values[-1], names.get(part[0]))
        if value is NOTHING:
            break
        values.append(value)
    return values
