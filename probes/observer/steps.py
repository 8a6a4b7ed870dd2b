"""Looks at the process between one thread's steps, so that each change is put down to the step that made it.

A step is an import, a line that was timed, or the stretch of lines between two sightings of the thread's stack.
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

STANDARD = getattr(
    sys, "stdlib_module_names", ()
)  # where that is missing, their imports cost a few checks more
_MOST_VISITED = 200


def once(work_out: Step) -> Step:
    """The same step, worked out at most once."""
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
        """Runs code of the observer's in the program's thread. No trouble of ours may reach the program."""
        if self.is_busy or self._process.has_ended:
            return None
        self.is_busy = True
        try:
            return self._process.guarded(action, *arguments)
        finally:
            self.is_busy = False

    def chain(self) -> list[str]:
        """The libraries being imported, outermost first."""
        return list(
            dict.fromkeys(filter(None, map(self._process.ownership.library, self.importing)))
        )

    def at(self, site: Site | None) -> dict[str, Any]:
        """The step of one line, or of the import under way."""
        step: dict[str, Any] = {"chain": self.chain()}
        if site:
            step.update(site.step())
        return step

    def _among(self, sites: list[Site], stack: Stack, seen: dict[Site, float]) -> dict[str, Any]:
        """The step of several lines, any of which may have run."""
        step = self.at(stack[-1] if stack else None)
        if not step["chain"]:
            step.update(
                libraries=[],
                estimated=True,
                candidates=stretch.candidates(self._process, sites, seen),
            )
        return step

    def move_to(self, stack: Stack, has_begun: bool = True) -> Step:
        """Notes where the thread is now, and gives the step that took it there."""
        start, self.stack = self.stack, stack
        if stack and stack[-1] is self.timed and not self.strayed:
            return lambda: self.at(stack[-1])
        if stack and len(self._visited) < _MOST_VISITED:
            self._visited.setdefault(stack[-1], perf_counter())
        return once(
            lambda: self._among(stretch.between(start, stack, has_begun), stack or start, {})
        )

    def note_mask(self, mask: list[int], step: Step) -> None:
        """Any thread may call this. The mask is empty if this one has ended."""
        before, self.mask = self.mask, mask or self.mask
        if before != self.mask:
            self._process.tracker.note_setting("mask", _listed(before), _listed(self.mask), step)
            self._process.on_change()

    def is_calm(self) -> bool:
        """The cheapest check: the thread's own mask, float mode and locale are as they were."""
        return (state.mask(), state.float_mode(), state.thread_locale()) == (
            self.mask,
            self.float_mode,
            self._locale,
        )

    def take_own_settings(self) -> tuple[str, str]:
        """Reads the float mode and the locale again, and gives what they were."""
        before = self.float_mode, self._locale
        self.float_mode, self._locale = state.float_mode(), state.thread_locale()
        return before

    def check_line(self, site: Site | None, full: bool) -> None:
        """Whatever has changed since the last check is the work of this line, or of the import under way."""
        if full or not self.is_calm() or self._process.tracker.threads_changed():
            if site and not self.importing:
                site.checks += 1
            step = once(lambda: self.at(site))
            self._check(
                step,
                step,
                full,
                thorough=bool(self.importing or site and site.statement.sets_state),
            )

    def check_stretch(self, stack: Stack, has_begun: bool = True, full: bool = True) -> None:
        """Whatever has changed is the work of some line that ran since the thread was last seen."""
        start, visited = self._stack_at_own_check, dict(self._visited)
        own_step = once(
            lambda: self._among(
                [*stretch.between(start, stack, has_begun), *visited], stack or start, visited
            )
        )
        step = self.move_to(stack, has_begun)
        self._check(
            step, step if self.timed and not self.strayed else own_step, full, thorough=False
        )
        self.settle(stack)

    def settle(self, stack: Stack) -> None:
        """All that the thread did before it came here has been looked at."""
        self.stack = self._stack_at_own_check = stack
        self._visited = {}

    def _check(self, step: Step, own_step: Step, full: bool, thorough: bool) -> None:
        """`own_step` reaches back to the thread's last check of what the sampler cannot see for it."""
        process, tracker = self._process, self._process.tracker
        float_mode, locale = self.take_own_settings()
        shared = once(lambda: self._likeliest(step()))
        with process.looking:
            self.note_mask(state.mask(), step)
            tracker.note_setting("float", float_mode, self.float_mode, own_step)
            tracker.note_setting("locale", locale, self._locale, own_step, subject="thread")
            if tracker.note_process(shared, thorough) if full else tracker.threads_changed():
                tracker.note_threads(shared, self.mask, float_mode)
                process.on_change()
            if full and self.tid == process.journal.pid:
                tracker.note_counts(own_step)

    def _likeliest(self, step: dict[str, Any]) -> dict[str, Any]:
        """A library line that another thread is in is the likelier maker of what we see from a line with none."""
        if step["chain"] or any(
            line.get("libraries") for line in [step, *step.get("candidates", ())]
        ):
            return step
        for other in list(self._process.threads.values()):
            site = other.timed or next(reversed(other.stack), None)
            if other is not self and site and site.libraries and not site.statement.imports:
                return other.at(site)
        return step

    def go_on_importing(self, importing: list[str], find_stack: Callable[[], Stack]) -> None:
        """Looks before and after each package's import, since one may import another that makes the change."""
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
        """The line is importing this package; or, with none, its import is over."""
        for site in self.stack[-1:]:
            self._process.journal.tell_position(
                dict(site.step(), chain=[package] if package else [], libraries=[])
            )

    def announce_imports(self) -> None:
        """Only once its module is found is a package known to be a library."""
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
