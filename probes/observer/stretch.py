"""Finds the user's lines that may have run between two sightings of a thread's stack."""

from __future__ import annotations

from types import FunctionType
from typing import Any, Iterable

from .owners import follow, is_hidden
from .process import Process
from .sites import Site, Stack

_MOST_LINES = 80
_END = 1 << 30  # after any line


def _lines(site: Site, first: int, last: int) -> list[Site]:
    """Return those statements of the site's function that lie in a range."""
    if site.function.is_expression:
        return [site]
    siblings = site.function.source.siblings(site.statement.line)
    return [site.function.site(line) for line in siblings if first <= line <= last]


def _within(start: Site, end: Site, has_begun: bool) -> list[Site]:
    """Return the lines from one of a function to another. A loop may have gone round meanwhile."""
    first, last = start.statement.line, end.statement.line
    loop = end.loop or (last, last)
    if has_begun or first >= loop[0]:
        first, last = min(first, loop[0]), loop[1]
    if start.statement.line > last:  # an outer loop has gone round, or this is another call
        first, last = 0, _END
    return _lines(end, first, last)


def between(start: Stack, end: Stack, has_begun: bool) -> list[Site]:
    """Return the lines that may have run between two stacks.

    `has_begun` is false if the innermost line of `end` is only about to do its work.
    """
    depth = 0
    while depth < min(len(start), len(end)) - 1 and start[depth] is end[depth]:
        depth += 1
    left, entered = start[depth:], end[depth:]
    middle = []
    if left and entered and left[0].function is entered[0].function:
        middle = _within(left[0], entered[0], has_begun or len(entered) > 1)
        left, entered = left[1:], entered[1:]
    sites = []
    for site in reversed(left):
        sites += _lines(site, site.loop[0] if site.loop else site.statement.line, _END)
    sites += middle
    for site in entered:
        sites += _lines(site, 0, site.loop[1] if site.loop and has_begun else site.statement.line)
    if not has_begun and end and end[-1] not in start:
        sites = [site for site in sites if site is not end[-1]]
    return sites


def _called(process: Process, site: Site) -> list[Site]:
    """Return the lines of the user's functions that a line calls by a global name."""
    sites: list[Site] = []
    for path in site.statement.calls:
        values = follow(path, site.function.globals())
        if len(values) == len(path) and type(values[-1]) is FunctionType:
            function = process.function(values[-1].__code__, values[-1].__globals__)
            if function and not function.is_expression:
                sites += map(function.site, function.source.body(function.code.co_firstlineno))
    return sites


def _candidate(process: Process, site: Site) -> dict[str, Any]:
    """Describe a line. A call through an unknown local may go to any library of its file."""
    names = site.function.globals()
    site.find_libraries(process.owners, names)
    libraries = [] if site.statement.imports else site.libraries
    if site.is_opaque and any(is_hidden(path, names) for path in site.statement.calls):
        libraries = process.owners.imported_into(names)
    return dict(site.step(), libraries=libraries)


def candidates(
    process: Process, sites: Iterable[Site], seen: dict[Site, float]
) -> list[dict[str, Any]]:
    """Describe the lines that do anything, with those that they call; none if they are too many.

    `seen` says when some of them were first sampled, which dates a change that is found only later.
    """
    found: dict[Site, None] = {}
    waiting = list(sites)[::-1]
    while waiting:
        site = waiting.pop()
        if site.statement.operations and site not in found:
            found[site] = None
            waiting += _called(process, site)[::-1]
        if len(found) > _MOST_LINES:
            return []
    return [dict(_candidate(process, site), seen=seen.get(site)) for site in found]
