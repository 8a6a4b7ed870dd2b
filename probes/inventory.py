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
    """Where `import name` would load from. Walks a dotted name by hand: `find_spec` imports the parents."""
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
    return os.path.join(next(iter(spec.submodule_search_locations or [""])), "")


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
