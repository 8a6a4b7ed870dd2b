"""What is kept about each line that ran. Every collection here is bounded."""

from __future__ import annotations

from types import CodeType
from typing import Any, List, Mapping, NamedTuple, Sequence

from .objects import NOTHING, module_globals
from .owners import Owners, is_hidden
from .ownership import Names
from .source import Source, Statement, is_expression

FIRST_HITS = 3
TIMED_HITS = 256  # then a quick line is hot: it is sampled, and no longer timed
TIMED_AGAIN = 32  # hits, each time that it has cooled
SLOW = 100e-6  # seconds
WORTH_TIMING = 0.004  # a hit this long costs under 1% to time
_MOST_TIMINGS = 96
_MOST_SAMPLES = 48
_MOST_SHAPES = 24
_TIMINGS_PER_SHAPE = 9


class Spread(NamedTuple):
    """An even spread over a series of durations.

    Its strides are odd, so as not to fall in step with the program.
    """

    kept: tuple[tuple[float, float], ...] = ()  # when each ended, and how long it took
    next: int = 0  # the number of the next one to keep
    stride: int = 1

    def extended(self, number: int, now: float, seconds: float) -> Spread:
        if number < self.next:
            return self
        kept, stride = (*self.kept, (round(now, 4), round(seconds, 8))), self.stride
        if len(kept) >= _MOST_TIMINGS:
            kept, stride = kept[1::2], stride * 2 + 1
        return Spread(kept, number + stride, stride)


class Site:
    """One statement, as run by one function.

    A large program has very many, and each object that they held would slow its garbage
    collections. So what is not yet known stays a value of the class.
    """

    call = ""
    libraries: Sequence[str] = ()
    is_opaque = False  # it works on local variables, and their library is not known
    is_listed = False  # it is reported even with no time
    # Of the hits that were timed.
    hits = 0
    total = first = first_at = 0.0
    first_busy = 1.0  # CPUs that the process used during the first
    timings = Spread()
    shapes: Mapping[str, tuple[float, ...]] = {}
    credit = TIMED_HITS  # events until it may be hot
    hot = was_hot = False
    attended = True  # whether a hit needs more than the clock at its start
    settled = False  # whether it has run often enough, and alike enough, to be watched less closely
    checks = 0
    next_check = 0.0
    # Of the others.
    sampled = 0.0  # seconds
    times_seen = 0
    sightings = Spread()  # when the sampler saw it, and for how many seconds that stands
    repeats = False  # it was seen in a loop, or seen again after another line
    # Of both.
    next_sample = 0.0  # a time
    _gap = 0.0
    _samples: tuple[dict[str, Any], ...] = ()

    def __init__(self, function: Function, statement: Statement) -> None:
        self.function = function
        self.statement = statement
        self.place = (function.source.path, statement.line + function.source.first_line - 1)

    @property
    def mean(self) -> float:
        """The mean of the timed hits, without the first."""
        return (self.total - self.first) / (self.hits - 1) if self.hits > 1 else self.total

    @property
    def loop(self) -> tuple[int, int] | None:
        return self.function.source.loop_around(self.statement.line)

    def step(self) -> dict[str, Any]:
        return {"place": self.place, "source": self.statement.text, "libraries": self.libraries}

    def find_libraries(self, owners: Owners, names: Names) -> None:
        statement = self.statement
        if self.libraries or statement.imports:
            return
        self.call, libraries = owners.of_statement(statement, self.function.source, names)
        self.libraries = tuple(libraries)
        hidden = [
            path for path in (*statement.calls, *statement.operands) if is_hidden(path, names)
        ]
        self.is_opaque = bool(hidden and statement.operations and not self.libraries)

    def add_timing(self, now: float, took: float) -> None:
        if self.hits == 1:
            self.first, self.first_at = took, now
        else:
            self.timings = self.timings.extended(self.hits, now, took)

    def add_sighting(self, now: float, seconds: float) -> None:
        self.sampled += seconds
        self.times_seen += 1
        self.sightings = self.sightings.extended(self.times_seen, now, seconds)

    def add_sample(self, now: float, sample: dict[str, Any]) -> None:
        """Add a sample to an even spread over time, so samples get rarer as the program goes on."""
        self._samples += (sample,)
        if len(self._samples) >= _MOST_SAMPLES:
            self._gap = 2 * (now - self._samples[0]["at"]) / _MOST_SAMPLES
            self._samples = self._samples[::2]
        self.next_sample = now + self._gap

    def add_shape(self, shape: str, took: float) -> None:
        timings = self.shapes.get(shape, ())
        if (timings or len(self.shapes) < _MOST_SHAPES) and len(timings) < _TIMINGS_PER_SHAPE:
            self.shapes = {**self.shapes, shape: (*timings, took)}

    def _times(self, sampled: float) -> dict[str, Any]:
        """Return the count and timings. Sightings stand in for the hits of a line only sampled."""
        if self.hits:
            unseen = 0.0
            if self.was_hot and self.hits >= TIMED_AGAIN and self.mean:
                unseen = sampled / self.mean
            first = {"first": self.first, "first_at": self.first_at}
            return {"hits": self.hits + round(unseen), "timings": self.timings.kept, **first}
        sightings = self.sightings.kept or ((0.0, 0.0),)
        if not self.repeats:
            return {"hits": 1, "timings": [], "first": sampled, "first_at": sightings[-1][0]}
        first = {"first": sightings[0][1], "first_at": sightings[0][0]}
        return {"hits": max(1, self.times_seen), "timings": sightings[1:], **first}

    def export(self, sampled: float) -> dict[str, Any]:
        return {
            "place": self.place,
            "function": self.function.name,
            "source": self.statement.text,
            "call": self.call,
            "libraries": self.libraries,
            "opaque": self.is_opaque,
            "repeats": self.repeats,
            "imports": self.statement.imports,
            "operations": self.statement.operations,
            "timed": self.hits,
            "total": self.total + sampled,
            "first_busy": self.first_busy,
            "estimated": self.was_hot or not self.hits or sampled > 0.05 * self.total,
            "samples": self._samples,
            "shapes": self.shapes,
            **self._times(sampled),
        }


Stack = List[Site]  # the user's lines that a thread is in, outermost first


class Function:
    """A function, class body or module of the user's."""

    def __init__(self, source: Source, code: CodeType, module: object) -> None:
        self.source, self.code = source, code
        self.name = code.co_name
        self.is_expression = is_expression(code)
        self.calls = 0  # that were timed
        self.hot_lines: tuple[int, ...] = ()
        self.is_muted = True  # some of its line events are off
        self._module = module if isinstance(module, str) else ""
        self._sites: dict[int, Site] = {}
        self._entry: int | None = None

    def globals(self, names: Names | None = None) -> Names:
        """Return its module's variables, but for those that its own hide. They are never kept."""
        code = self.code
        if names is None:
            names = module_globals(self._module)
        variables = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
        own = [name for name in variables if name in names]
        return {**names, **dict.fromkeys(own, NOTHING)} if own else names

    def site(self, line: int | None) -> Site:
        number = line or self.code.co_firstlineno
        return self._sites.get(number) or self._new_site(number)

    def sampled_site(self, line: int | None) -> Site:
        """Return the site that a sample stands for.

        Python often stops for one as it enters a function, which means its first statement.
        """
        if not self.name.startswith("<") and line in (None, self.code.co_firstlineno):
            if self._entry is None:
                self._entry = next(iter(self.source.body(self.code.co_firstlineno)), 0)
            return self.site(self._entry)
        return self.site(line)

    def _new_site(self, line: int) -> Site:
        statement = self.source.statement(line)
        if statement.line not in self._sites:
            own = statement.restricted_to(self.code) if self.is_expression else statement
            self._sites[statement.line] = Site(self, own)
        return self._sites.setdefault(line, self._sites[statement.line])

    @property
    def sites(self) -> list[Site]:
        return list(dict.fromkeys(list(self._sites.values())))

    def _sampled(self) -> dict[Site, float]:
        """Return each site's sampled seconds.

        Python stops for a sample only at a call or at a loop's end. So quick lines share their
        loop's samples.
        """
        sampled = {site: site.sampled for site in self.sites}
        loops: dict[object, list[Site]] = {}
        for site in sampled:
            if site.was_hot and site.mean < SLOW:
                loops.setdefault(site.loop, []).append(site)
        for sites in loops.values():
            timed = sum(site.mean * site.hits for site in sites)
            seconds = sum(site.sampled for site in sites)
            if timed:
                sampled.update({site: seconds * site.mean * site.hits / timed for site in sites})
        return sampled

    def export(self) -> list[dict[str, Any]]:
        sampled = self._sampled() if self._sites else {}
        return [
            site.export(sampled[site])
            for site in sampled
            if site.hits or site.is_listed or sampled[site] > SLOW
        ]
