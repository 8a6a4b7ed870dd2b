"""Narrows a sampled stretch of lines to the line and the library that can have made a change."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ...watch.libraries import Libraries
from .journal import Step

# These do to the process exactly what the line tells them to.
USERS_TOOLS = {"psutil", "threadpoolctl", "dotenv"}
# By the kind of change, the words with which a line asks for just that.
ASKS_FOR = {
    "mask": re.compile("set_?affinity|cpu_affinity|taskset", re.IGNORECASE),
    "float": re.compile("denormal|fesetround|fesetenv"),
    "variable": re.compile(
        r"environ\[.*\] *=[^=]|environ\.(update|setdefault|pop)|putenv|del .*environ"
    ),
    "locale": re.compile("setlocale"),
    "signal": re.compile(r"\bsignal\(|faulthandler"),
    "dlopen": re.compile("setdlopenflags"),
    "count": re.compile("num_?threads|threadpool_limits", re.IGNORECASE),
    "objects": re.compile("CDLL|LoadLibrary|dlopen"),
}


def _span(step: Step, line: Step) -> tuple[int, int] | None:
    """Return the first and the last of a step's lines that lie in the same file as one of them."""
    places = [candidate.place for candidate in step.candidates if candidate.place]
    numbers = [number for path, number in places if line.place and path == line.place[0]]
    return (min(numbers), max(numbers)) if numbers else None


def _at(step: Step, line: Step, libraries: list[str]) -> Step:
    later = step.candidates[step.candidates.index(line) :] if line in step.candidates else []
    seen = min(filter(None, (candidate.seen for candidate in later)), default=None)
    return replace(line, libraries=libraries, estimated=True, span=_span(step, line), seen=seen)


class Estimates:
    def __init__(self, libraries: Libraries) -> None:
        self._libraries = libraries

    def _narrowed(self, step: Step, is_able: Callable[[str], bool]) -> Step:
        """Narrow a stretch. A library is named only if no other in it could have done the thing."""
        first_lines: dict[str, Step] = {}
        for line in step.candidates:
            for name in self._libraries.names(line.libraries):
                if name not in USERS_TOOLS and is_able(name):
                    first_lines.setdefault(name, line)
        if len(first_lines) == 1:
            return _at(step, next(iter(first_lines.values())), list(first_lines))
        line = next(iter([*first_lines.values(), *step.candidates, step]))
        return replace(_at(step, line, []), suspects=list(first_lines))

    def of_change(self, step: Step, kind: str, subject: str = "") -> Step:
        """Find who made a change of this kind."""
        if not step.estimated or step.chain:
            return step
        for line in reversed(step.candidates):
            if kind in ASKS_FOR and ASKS_FOR[kind].search(line.source):
                return _at(step, line, line.libraries)
        if kind == "mask":
            return self._narrowed(step, self._libraries.may_pin)
        if kind == "count":
            resized = self._libraries.name(subject)
            return self._narrowed(
                step, lambda name: name != resized and self._libraries.may_set_counts(name)
            )
        return self._narrowed(step, lambda name: True)

    def of_threads(self, step: Step, origin: str) -> Step:
        """Find who started threads. `origin` is the shared object that they began in, if known."""
        if not step.estimated or step.chain:
            return step
        maker = self._libraries.name(origin) if origin else None
        by_origin = self._narrowed(step, lambda name: name == maker)
        if by_origin.libraries:
            return by_origin
        if maker and not self._libraries.is_runtime(origin):
            return replace(by_origin, libraries=[maker])
        by_ability = self._narrowed(step, self._libraries.starts_threads)
        if by_ability.libraries:
            return by_ability
        by_call = self._narrowed(step, self._libraries.is_native)
        return by_call if by_call.libraries or not maker else replace(by_call, libraries=[maker])
