"""Looks at the process between one thread's steps, to find the step that made each change.

A step is an import, a line that was timed, or the stretch of lines between two sightings of the
thread's stack.
"""

from __future__ import annotations

import sys
from time import perf_counter
from typing import Any, Callable

from .. import state
from . import stretch
from .process import Process
from .sites import Site, Stack
from .state_tracker import Step

# Where this is missing, the standard library's imports cost a few checks more.
STANDARD = getattr(sys, "stdlib_module_names", ())
_MOST_VISITED = 200


def once(work_out: Step) -> Step:
    """Return the same step, worked out at most once."""
    known: dict[str, Any] = {}

    def step() -> dict[str, Any]:
        if not known:
            known.update(work_out())
        return known

    return step


def _listed(mask: list[int]) -> str:
    return ",".join(map(str, mask))


class Steps:
    def __init__(self, process: Process, tid: int, mask: list[int]) -> None:
        self._process = process
        self.tid = tid
        self.mask = mask  # as at the last check
        self.float_mode = self._locale = ""  # the same; only the thread itself can read these
        self.importing: list[str] = []  # top-level names, outermost first
        self.is_busy = False  # it is running the observer's code
        self.timed: Site | None = None  # the line whose hit is being timed
        self.strayed = 0.0  # seconds for which it was seen elsewhere during that hit
        self.stack: Stack = []  # where it was last seen
        self._stack_at_own_check: Stack = []
        self._visited: dict[Site, float] = {}  # since then, each with when it was first seen
        self._import_began = 0.0

    def safely(self, action: Callable[..., Any], *arguments: object) -> Any:
        """Run code of ours in the program's thread, so that no trouble reaches the program."""
        if self.is_busy or self._process.has_ended:
            return None
        self.is_busy = True
        try:
            return self._process.guarded(action, *arguments)
        finally:
            self.is_busy = False

    def chain(self) -> list[str]:
        """Return the libraries being imported, outermost first."""
        libraries = map(self._process.ownership.library, self.importing)
        return list(dict.fromkeys(filter(None, libraries)))

    def is_in_library_import(self) -> bool:
        """Tell whether the innermost import under way is that of a library."""
        return bool(self.importing and self._process.ownership.library(self.importing[-1]))

    def at(self, site: Site | None) -> dict[str, Any]:
        """Return the step of one line, or of the import under way."""
        step: dict[str, Any] = {"chain": self.chain()}
        if site:
            step.update(site.step())
        return step

    def _among(self, sites: list[Site], stack: Stack, seen: dict[Site, float]) -> dict[str, Any]:
        """Return the step of several lines, any of which may have run."""
        step = self.at(stack[-1] if stack else None)
        if not step["chain"]:
            step.update(
                libraries=[],
                estimated=True,
                candidates=stretch.candidates(self._process, sites, seen),
            )
        return step

    def move_to(self, stack: Stack, has_begun: bool = True) -> Step:
        """Note where the thread is now, and return the step that took it there."""
        start, self.stack = self.stack, stack
        if stack and stack[-1] is self.timed and not self.strayed:
            return lambda: self.at(stack[-1])
        if stack and len(self._visited) < _MOST_VISITED:
            self._visited.setdefault(stack[-1], perf_counter())
        return once(
            lambda: self._among(stretch.between(start, stack, has_begun), stack or start, {})
        )

    def note_mask(self, mask: list[int], step: Step) -> None:
        """Note this thread's mask, which is empty if it has ended. Any thread may call this."""
        before, self.mask = self.mask, mask or self.mask
        if before != self.mask:
            self._process.tracker.note_setting("mask", _listed(before), _listed(self.mask), step)
            self._process.on_change()

    def is_calm(self) -> bool:
        """Tell cheaply whether the thread's mask, float mode and locale are the same."""
        now = state.mask(), state.float_mode(), state.thread_locale()
        return now == (self.mask, self.float_mode, self._locale)

    def take_own_settings(self) -> tuple[str, str]:
        """Read the float mode and the locale again, and return what they were."""
        before = self.float_mode, self._locale
        self.float_mode, self._locale = state.float_mode(), state.thread_locale()
        return before

    def check_line(self, site: Site | None, full: bool) -> None:
        """Put what has changed since the last check down to this line, or the import under way."""
        if full or not self.is_calm() or self._process.tracker.threads_changed():
            if site and not self.importing:
                site.checks += 1
            step = once(lambda: self.at(site))
            thorough = bool(self.importing or site and site.statement.sets_state)
            self._check(step, step, full, thorough)

    def check_stretch(self, stack: Stack, has_begun: bool = True, full: bool = True) -> None:
        """Put what has changed down to the lines that ran since the thread was last seen."""
        start, visited = self._stack_at_own_check, dict(self._visited)

        def since_own_check() -> dict[str, Any]:
            sites = [*stretch.between(start, stack, has_begun), *visited]
            return self._among(sites, stack or start, visited)

        step = self.move_to(stack, has_begun)
        own_step = step if self.timed and not self.strayed else once(since_own_check)
        self._check(step, own_step, full, thorough=False)
        self.settle(stack)

    def settle(self, stack: Stack) -> None:
        """Note that all that the thread did before it came here has been looked at."""
        self.stack = self._stack_at_own_check = stack
        self._visited = {}

    def _check(self, step: Step, own_step: Step, full: bool, thorough: bool) -> None:
        """Look for changes.

        `own_step` reaches back to the thread's last check of what the sampler cannot see for it.
        """
        process, tracker = self._process, self._process.tracker
        float_mode, locale = self.take_own_settings()
        shared = once(lambda: self._likeliest(step()))
        with process.looking:
            self.note_mask(state.mask(), step)
            tracker.note_setting("float", float_mode, self.float_mode, own_step)
            tracker.note_setting("locale", locale, self._locale, own_step, subject="thread")
            if full:
                threads_changed = tracker.note_process(shared, thorough)
            else:
                threads_changed = tracker.threads_changed()
            if threads_changed:
                tracker.note_threads(shared, self.mask, float_mode)
                process.on_change()
            if full and self.tid == process.journal.pid:
                tracker.note_counts(own_step)

    def _likeliest(self, step: dict[str, Any]) -> dict[str, Any]:
        """Return the step or, if it calls no library, a library line that another thread is in."""
        lines = [step, *step.get("candidates", ())]
        if step["chain"] or any(line.get("libraries") for line in lines):
            return step
        for other in list(self._process.threads.values()):
            site = other.timed or next(reversed(other.stack), None)
            if other is not self and site and site.libraries and not site.statement.imports:
                return other.at(site)
        return step

    def go_on_importing(self, importing: list[str], find_stack: Callable[[], Stack]) -> None:
        """Look before and after each package's import: one may import another that is to blame."""
        had_chain = bool(self.chain())
        innermost = max(importing, self.importing, key=len)[-1]
        if had_chain:
            self.announce_imports()
        if innermost not in STANDARD and had_chain:
            self.check_line(next(reversed(self.stack), None), full=True)
        elif innermost not in STANDARD:
            self.check_stretch(find_stack(), has_begun=len(importing) < len(self.importing))
            self._import_began = perf_counter()
            self._tell_position(innermost if len(importing) > len(self.importing) else "")
        self.importing = importing
        if had_chain and not self.chain():
            self._library_imported()

    def _tell_position(self, package: str) -> None:
        """Tell that the line is importing this package or, with none, that its import is over."""
        for site in self.stack[-1:]:
            self._process.journal.tell_position(
                dict(site.step(), chain=[package] if package else [], libraries=[])
            )

    def announce_imports(self) -> None:
        """Tell of the libraries being imported. A package is known to be one once it is found."""
        chain, site = self.chain(), next(reversed(self.stack), None)
        for depth, library in enumerate(chain):
            if library not in self._process.imported:
                self._process.imported.add(library)
                self._process.on_library()
                self._process.journal.tell(
                    "import", name=library, step=dict(self.at(site), chain=chain[:depth])
                )

    def _library_imported(self) -> None:
        process, now = self._process, perf_counter()
        process.journal.tell("imported")
        process.last_import = now
        self._tell_position("")
        for site in self.stack[-1:]:
            if site.statement.imports:
                site.libraries = list(
                    filter(None, map(process.ownership.library, site.statement.imports))
                )
            if site is not self.timed:
                site.add_sighting(now, now - self._import_began)
            site.is_listed = True
