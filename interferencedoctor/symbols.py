"""Symbols of native code, as a programmer would write them."""

import contextlib
import re

import itanium_demangler

_LONGEST = 80
_MANGLED = re.compile(r"(?<=symbol: )_Z\w+|(?<=symbol )_Z\w+")
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<[^<>]*>")
_CLUTTER = re.compile(r"__(cxx11|1)::|\[abi:\w+\]| const$")


def _demangled(symbol: str) -> str:
    """Return a C++ name without its parameters. macOS puts one more underscore before it."""
    mangled = symbol[1:] if symbol.startswith("__Z") else symbol
    # The parser raises whatever it happens to meet in a name that it does not know.
    with contextlib.suppress(Exception):
        node = itanium_demangler.parse(mangled)
        if node:
            return str(node.name if node.kind == "func" else node)
    return symbol


def short_symbol(symbol: str) -> str:
    """Return a symbol demangled, with no parameters and no arguments of templates."""
    name = _CLUTTER.sub("", _demangled(symbol))
    while _TEMPLATE_ARGUMENTS.search(name):
        name = _TEMPLATE_ARGUMENTS.sub("", name)
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 3]}..."


def with_short_symbols(text: str) -> str:
    return _MANGLED.sub(lambda symbol: short_symbol(symbol[0]), text)
