"""Reads the program's objects through their dictionaries, so that no code of theirs runs."""

from __future__ import annotations

import sys
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, Mapping

NOTHING = object()
ancestors = vars(type)["__mro__"].__get__
class_attributes = vars(type)["__dict__"].__get__


def _inherited(kind: type, name: str) -> Any:
    for ancestor in ancestors(kind):
        if name in class_attributes(ancestor):
            return class_attributes(ancestor)[name]
    return NOTHING


def attributes(value: object) -> Mapping[str, Any]:
    """Return an object's own dictionary. It is empty if there is none, or a proxy computes it."""
    descriptor = _inherited(type(value), "__dict__")
    if type(descriptor) in (GetSetDescriptorType, MemberDescriptorType):
        return descriptor.__get__(value) or {}
    return {}


def module_globals(name: object) -> Mapping[str, Any]:
    """Return the globals of a loaded module. Code that `exec` runs may name none."""
    module = sys.modules.get(name) if isinstance(name, str) else None
    return attributes(module) or {"__name__": name}


def attribute(value: object, name: str) -> Any:
    own = attributes(value)
    return own[name] if name in own else _inherited(type(value), name)


def item(container: Any, index: Any) -> Any:
    """Return the item at the index where that is plain, or else any: they tend to be alike."""
    if type(container) not in (list, tuple, dict) or not container:
        return NOTHING
    if type(container) is dict:
        fallback = next(iter(container.values()))
        return container.get(index, fallback) if type(index) in (int, str) else fallback
    is_inside = type(index) is int and -len(container) <= index < len(container)
    return container[index if is_inside else 0]
