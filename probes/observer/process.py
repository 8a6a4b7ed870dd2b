"""What the threads of one observed process share."""

from __future__ import annotations

import ctypes
import sys
from _thread import RLock  # before gevent replaces it
from time import perf_counter
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, Callable

from ..tolerance import came_from_program, tolerating
from . import devices, lifetime, surroundings
from .exceptions import Exceptions
from .journal import Journal
from .owners import Owners
from .ownership import Names, Ownership
from .remedy import Remedy
from .settings import read_settings
from .sites import Function, Site, Stack
from .source import Source
from .state_tracker import StateTracker
from .users_files import UsersFiles

if TYPE_CHECKING:
    from .steps import Steps

address: Any = object.__hash__  # a code object's own hash goes by its contents
_PATIENCE = 1.0  # seconds
# Before 3.10 the limit is not raised twice: a program that recursed on after we had caught the
# error would abort.
_OVERFLOW_LASTS = sys.version_info < (3, 10)
_FRAMES_NEEDED = 50


def line_of(frame: FrameType) -> int:
    """Return a frame's true line.

    Before 3.10, a frame with a trace function keeps the line of its last event, even once tracing
    has ended.
    """
    if sys.version_info < (3, 10) and frame.f_trace:
        return ctypes.pythonapi.PyCode_Addr2Line(ctypes.py_object(frame.f_code), frame.f_lasti)
    return frame.f_lineno


def _is_near_recursion_limit() -> bool:
    with tolerating(ValueError):
        return bool(sys._getframe(sys.getrecursionlimit() - _FRAMES_NEEDED))
    return False


class _Turn:
    """Lets one thread at a time look at the process. Nobody waits for it long."""

    def __init__(self) -> None:
        self.lock = RLock()

    def __enter__(self) -> None:
        self.lock.acquire(True, _PATIENCE)

    def __exit__(self, *exception: object) -> None:
        if self.lock._is_owned():  # type: ignore[attr-defined]
            self.lock.release()


class Process:
    def __init__(self, folder: str) -> None:
        self.folder, self.settings = folder, read_settings(folder)
        surroundings.prepare(self.settings)
        self.is_traced: bool = self.settings["traced"]  # a trial that the observer may disturb
        self.remedy = Remedy(self.settings)
        self.ownership = Ownership(folder, self.settings)
        self.owners = Owners(self.ownership)
        self.journal = Journal(folder)
        self.files = UsersFiles(self.ownership, self.journal)
        self.exceptions = Exceptions(self.journal)
        self.tracker = StateTracker(self.journal, devices.watch(self.settings["gpu_desk"]))
        self.looking = _Turn()
        self.threads: dict[int, Steps] = {}  # by the id that Python gives them
        self.on_change: Callable[[], None] = lambda: None
        self.on_library: Callable[[], None] = lambda: None
        self.imported: set[str] = set()  # libraries
        self.last_import = perf_counter()  # when that of a library ended
        self.foreign_files = self.files.foreign
        self.has_ended = False
        self._sources: dict[str, Source] = {}  # by the file name that code objects have
        self._functions: dict[int, Function] = {}  # by the address of its code
        self._parents_functions: list[object] = []
        self._thread_settings: list[Site] = []  # lines that may set a thread count
        lifetime.tell_start(self.journal, self.settings)

    def forked(self, site: Site | None, forker: str) -> None:
        parent = self.journal.pid
        self.journal = self.files.journal = Journal(self.folder)
        self.exceptions = Exceptions(self.journal)
        self.looking = _Turn()
        self.threads = {}
        self.last_import = perf_counter()
        self.tracker.restart(self.journal)
        self._parents_functions.append(self._functions)  # to free them would take long
        self._functions, self._thread_settings = {}, []
        place = site.place if site else None
        lifetime.tell_fork(self.journal, parent, place, forker)

    def guarded(self, action: Callable[..., Any], *arguments: object) -> Any:
        """Run an action, and write down any error of ours. One from a signal handler goes on."""
        try:
            if _OVERFLOW_LASTS and _is_near_recursion_limit():
                return None
            return action(*arguments)
        except RecursionError:
            if _OVERFLOW_LASTS:
                raise
            return None
        except Exception as error:
            if came_from_program(error.__traceback__):
                raise
            if not _is_near_recursion_limit():  # there ctypes raises errors of its own
                self.journal.tell("dropped", name=repr(error))
            return None

    def function(self, code: CodeType, names: Names, is_outermost: bool = False) -> Function | None:
        """Return the record of some code, if it is the user's. `names` are its globals."""
        function = self._functions.get(address(code))
        if function or code.co_filename in self.foreign_files:
            return function
        text = self.files.text_of(code, names, is_outermost)
        if not text:
            return None
        source = self._sources.get(code.co_filename)
        is_new = source is None
        if source is None or source.path != text.path:
            source = self._sources[code.co_filename] = Source(text)
        function = Function(source, code, names.get("__name__"))
        function = self._functions.setdefault(address(code), function)
        if is_new and not function.is_expression:
            settings = [*source.mentioning("num_threads("), *source.mentioning("NumThreads(")]
            self._thread_settings += [function.site(statement.line) for statement in settings]
        return function

    def functions(self) -> list[Function]:
        return list(self._functions.values())

    def function_of(self, frame: FrameType) -> Function | None:
        code = frame.f_code
        if code.co_filename in self.foreign_files:
            return None
        known = self._functions.get(address(code))
        return known or self.function(code, frame.f_globals, is_outermost=not frame.f_back)

    def users_frames(self, frame: FrameType | None) -> list[tuple[FrameType, Function]]:
        """Return the frames of the user's code, outermost first."""
        frames = []
        while frame:
            frames.append(frame)
            frame = frame.f_back
        found = [(frame, self.function_of(frame)) for frame in reversed(frames)]
        return [(frame, function) for frame, function in found if function]

    def stack(self, frame: FrameType | None) -> Stack:
        return [function.site(line_of(frame)) for frame, function in self.users_frames(frame)]

    def names(self, frame: FrameType, function: Function) -> Names:
        """Return the variables that may be read.

        Reading a frame's locals changes the program, so only a trial does it.
        """
        if self.is_traced and frame.f_locals is not frame.f_globals:
            return {**frame.f_globals, **frame.f_locals}
        return function.globals(frame.f_globals)

    def save(self) -> None:
        """Save the lines. One that sets a thread count is listed, though too quick for a sample."""
        for site in self._thread_settings:
            site.find_libraries(self.owners, site.function.globals())
            site.is_listed = not self.is_traced
        self.journal.save(self.functions())
