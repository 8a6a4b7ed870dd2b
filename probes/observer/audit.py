"""Handles Python's audit events, from 3.8. No debugger or profiler of the program's sees that."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType
from typing import Any, Callable

from ..tolerance import PROBES
from . import exceptions, lifetime
from .imports import stop_watching_imports
from .process import Process, line_of
from .steps import Steps
from .unseen import EVENT, HAS_AUDIT, as_import_system


def _caller(frame: FrameType | None, *modules: str) -> FrameType | None:
    """Return the first frame that is in none of these modules."""
    while frame and frame.f_globals.get("__name__") in modules:
        frame = frame.f_back
    return frame


class Audit:
    def __init__(
        self, process: Process, own_steps: Callable[[], Steps], on_debugger: Callable[[], None]
    ) -> None:
        self._process, self._own_steps, self._on_debugger = process, own_steps, on_debugger

    def install(self) -> None:
        handlers: dict[str, Callable[..., Any]] = {
            "ctypes.dlopen": self._native_call,
            "ctypes.dlsym": self._native_call,
            "os.add_dll_directory": self._dll_folder,
            "exec": self._module_starts,
            "os.putenv": self._variable,
            "os.unsetenv": self._variable,
            "os.kill": self._kill,
            "os.killpg": self._kill_group,
            "_winapi.TerminateProcess": self._terminate,
            "pdb.Pdb": lambda *_: self._on_debugger(),
            "sys.excepthook": self._uncaught,
            "sys.setprofile": self._profiler,
            "sys.monitoring.register_callback": self._profiler,
            "sys.unraisablehook": self._unraisable,
        }
        handlers.update(dict.fromkeys(exceptions.PRINTING_EVENTS, self._printing))
        wanted = {EVENT, *handlers}

        @as_import_system
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in wanted:
                return
            may_print = event in exceptions.PRINTING_EVENTS
            if may_print and not exceptions.may_be_printing(event, arguments):
                return
            if event == EVENT:
                arguments[0](*arguments[1:])
            elif self._pass_on(handlers[event], arguments, sys._getframe().f_back):
                raise RuntimeError  # for `sys.excepthook`, this means that nothing is printed

        if HAS_AUDIT:
            sys.addaudithook(hook)
        else:  # the program's own signals cannot be told from others'
            self._process.journal.mark("group.signalled")

    def _pass_on(
        self, handler: Callable[..., Any], arguments: tuple[Any, ...], frame: FrameType | None
    ) -> Any:
        """Call the handler, unless the observer itself caused the event."""
        caller = _caller(frame, "ctypes")
        if caller and caller.f_code.co_filename.startswith(PROBES):
            return None
        steps = self._own_steps()
        return steps.safely(handler, steps, frame, *arguments)

    def _native_call(self, steps: Steps, frame: FrameType | None, *_: object) -> None:
        """Note a line that is about to load a shared object, or to look one of its functions up."""
        process, caller = self._process, _caller(frame, "ctypes")
        function = caller and process.function_of(caller)
        if not caller or not function or steps.chain():
            return
        site = function.site(line_of(caller))
        if site is steps.timed:
            return
        steps.check_stretch(process.stack(caller), has_begun=False)
        site.find_libraries(process.owners, function.globals(caller.f_globals))
        site.is_listed = True
        process.journal.tell_position(site.step())
        process.on_library()

    def _module_starts(self, steps: Steps, frame: FrameType | None, code: object) -> None:
        if steps.importing:
            steps.announce_imports()
        elif frame is None and isinstance(code, CodeType):
            # This is the program's own file, which may end before any sample.
            self._process.function(code, vars(sys.modules["__main__"]), is_outermost=True)

    def _dll_folder(self, steps: Steps, frame: FrameType | None, path: str) -> None:
        self._process.journal.tell("folder", folders=[os.fsdecode(path)])

    def _variable(self, steps: Steps, frame: FrameType | None, name: object, *_: object) -> None:
        """Note whose Python code is about to set a variable, unless a library is being imported."""
        process = self._process
        caller = _caller(frame, "os", "collections.abc", "_collections_abc")
        if not isinstance(name, (str, bytes)) or not caller or steps.chain():
            return
        step = steps.at(next(reversed(process.stack(caller)), None))
        library = process.ownership.library(caller.f_globals.get("__name__"))
        step["libraries"] = [library] if library else []
        process.tracker.setters[os.fsdecode(name)] = step if "place" in step else {"chain": []}

    def _kill(self, steps: Steps, frame: FrameType | None, pid: int, number: int) -> None:
        lifetime.tell_signal(self._process.journal, pid, number)

    def _kill_group(self, steps: Steps, frame: FrameType | None, group: int, number: int) -> None:
        self._kill(steps, frame, -group, number)

    def _terminate(self, steps: Steps, frame: FrameType | None, handle: int, code: int) -> None:
        lifetime.tell_termination(self._process.journal, handle)

    def _profiler(self, steps: Steps, frame: FrameType | None, *_: object) -> None:
        """Remove the import hook, which the program's profile would show."""
        stop_watching_imports()

    def _uncaught(
        self, steps: Steps, frame: object, hook: object, kind: type, error: Any, trace: Any
    ) -> bool:
        """Note the exception. Return True to hide a traceback that the doctor's stop caused."""
        if kind is KeyboardInterrupt and self._process.journal.is_stopping():
            return hook is sys.__excepthook__
        self.note_exception(steps, error, is_uncaught=frame is None)
        return False

    def _unraisable(self, steps: Steps, frame: object, hook: object, unraisable: object) -> None:
        self.note_exception(steps, exceptions.of_raw_thread(unraisable))

    def _printing(self, steps: Steps, *_: object) -> None:
        self.note_exception(steps, self._process.exceptions.newly_escaped())

    def note_exception(
        self, steps: Steps, error: BaseException | None, is_uncaught: bool = True
    ) -> None:
        """Write an exception down, with the libraries of the user's lines that it went through."""
        if error is None:
            return
        process = self._process
        stack = []
        for depth, (frame, line) in enumerate(exceptions.frames_of(error)):
            function = process.function(frame.f_code, frame.f_globals, is_outermost=depth == 0)
            if function:
                site = function.site(line)
                site.find_libraries(process.owners, function.globals(frame.f_globals))
                site.is_listed = True
                stack.append(site)
        if is_uncaught:
            steps.check_stretch(stack)
            steps.settle([])
        process.exceptions.tell(error, is_uncaught)
