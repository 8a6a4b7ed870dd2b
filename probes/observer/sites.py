"""What is kept about each line that ran. Every collection here is bounded, however long the program runs."""

from __future__ import annotations

import dis
from types import CodeType
from typing import Any

from .source import Source, Statement

FIRST_HITS = 3
_MOST_TIMINGS = 96
_MOST_SAMPLES = 48
_MOST_SHAPES = 24
_TIMINGS_PER_SHAPE = 9
_HITS_BEFORE_MUTING = 5000
_PLAIN_PYTHON = 20e-6


class Site:
    """One statement, as run by one function."""

    def __init__(self, function: Function, statement: Statement) -> None:
        self.function = function
        self.statement = statement
        self.spans_lines = statement.last > statement.line
        self.place = (function.source.path, statement.line)
        self.call = ""
        self.libraries: list[str] = []
        self.reset()

    def reset(self) -> None:
        self.hits = 0
        self.total = 0.0
        self.first = self.first_at = 0.0
        self.attended = True  # whether a hit needs more than the clock at its start
        self.settled = False  # whether it has run often enough, and alike enough, to be watched less closely
        self.checks = 0
        self.next_check = 0.0
        self.next_timing = 0  # a hit
        self.next_sample = 0.0  # a time
        self._stride = 1
        self._gap = 0.0
        self._timings: list[tuple[float, float]] = []
        self._samples: list[dict[str, Any]] = []
        self.shapes: dict[str, list[float]] = {}

    @property
    def is_plain(self) -> bool:
        quick = self.total <= max(self.hits, 50) * _PLAIN_PYTHON
        return quick and not self.libraries and not self.statement.sets_state

    def add_timing(self, now: float, took: float) -> None:
        """Keeps an even spread over the hits. Strides are odd, so as not to fall in step with the program."""
        if self.hits == 1:
            self.first, self.first_at = took, now
            return
        self._timings.append((round(now, 4), round(took, 8)))
        if len(self._timings) >= _MOST_TIMINGS:
            del self._timings[::2]
            self._stride = self._stride * 2 + 1
        self.next_timing = self.hits + self._stride

    def add_sample(self, now: float, sample: dict[str, Any]) -> None:
        """Keeps an even spread over time, so samples get rarer and cheaper as the program goes on."""
        self._samples.append(sample)
        if len(self._samples) >= _MOST_SAMPLES:
            self._gap = 2 * (now - self._samples[0]["at"]) / _MOST_SAMPLES
            del self._samples[1::2]
        self.next_sample = now + self._gap

    def add_shape(self, shape: str, took: float) -> None:
        if shape in self.shapes or len(self.shapes) < _MOST_SHAPES:
            timings = self.shapes.setdefault(shape, [])
            if len(timings) < _TIMINGS_PER_SHAPE:
                timings.append(took)

    def export(self, scale: float) -> dict[str, Any]:
        return {
            "place": self.place,
            "function": self.function.name,
            "calls": self.function.calls,
            "source": self.statement.text,
            "call": self.call,
            "libraries": self.libraries,
            "imports": self.statement.imports,
            "operations": self.statement.operations,
            "hits": round(self.hits * scale),
            "total": self.total * scale,
            "first": self.first,
            "first_at": self.first_at,
            "estimated": scale > 1,
            "timings": self._timings[:],
            "samples": self._samples[:],
            "shapes": dict(self.shapes),
        }


class Function:
    """A function, class body or module of the user's.

    One that proves to be a hot stretch of plain Python is muted: tracing its lines would make it many times slower.
    It is then timed whole, and its lines share that time as they did before.
    """

    def __init__(self, source: Source, code: CodeType) -> None:
        self.source = source
        self.name = code.co_name
        self.is_expression = self.name.startswith("<") and self.name != "<module>"
        self.shares_variables = bool(code.co_freevars or code.co_cellvars)
        self.sites: dict[int, Site] = {}
        self.calls = 0
        self.muted = False
        self.muted_total = 0.0
        self._next_try = _HITS_BEFORE_MUTING
        self._lines = {line for _, line in dis.findlinestarts(code) if line}
        if not self.is_expression and len(self._lines) > 1 and self.name != "<module>":
            self._lines.discard(code.co_firstlineno)

    def site(self, line: int) -> Site:
        statement = self.source.statement(line or 1)
        if statement.line not in self.sites:
            self.sites[statement.line] = Site(self, statement)
        return self.sites.setdefault(line, self.sites[statement.line])

    def _distinct(self) -> list[Site]:
        return list(dict.fromkeys(list(self.sites.values())))

    def consider_muting(self, hot: Site) -> None:
        if hot.hits < self._next_try or hot.libraries:
            return
        self._next_try = 2 * hot.hits
        unseen = (self.source.statement(line) for line in self._lines if line not in self.sites)
        plain = all(site.is_plain for site in self._distinct())
        self.muted = plain and not any(statement.calls or statement.imports for statement in unseen)

    def reset(self) -> None:
        self.calls = 0
        self.muted = False
        self.muted_total = 0.0
        for site in self._distinct():
            site.reset()

    def export(self) -> list[dict[str, Any]]:
        sites = [site for site in self._distinct() if site.hits]
        repeated = sum(site.total for site in sites if site.hits > FIRST_HITS)
        scale = 1 + self.muted_total / repeated if repeated else 1
        return [site.export(scale if site.hits > FIRST_HITS else 1) for site in sites]
