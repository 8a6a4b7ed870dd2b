"""Describes the interpreter and locates modules, without importing any of them."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import platform
import sys

MARK = "@interference-doctor@"


def locate(name: str) -> str | None:
    """Return where `import name` would load from.

    A dotted name is walked by hand, because `find_spec` would import the parents.
    """
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in rest:
        if spec is None or spec.submodule_search_locations is None:
            return None
        folders = list(spec.submodule_search_locations)
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
    if spec is None:
        return None
    if spec.origin and spec.origin != "namespace":
        return spec.origin
    folders = list(spec.submodule_search_locations or [""])  # of a namespace package
    return os.path.join(folders[0], "")


def main() -> None:
    names = sys.argv[1:]
    path = [os.path.abspath(entry) for entry in sys.path]
    modules = {name: locate(name) for name in names}
    sys.path.append(os.getcwd())
    local = {name: locate(name) for name in names if modules[name] is None}
    answer = {
        "version": platform.python_version(),
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "path": path,
        "modules": {name: origin for name, origin in modules.items() if origin},
        "local_modules": {name: origin for name, origin in local.items() if origin},
    }
    print("\n" + MARK + json.dumps(answer))
