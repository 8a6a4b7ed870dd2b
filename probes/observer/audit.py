"""What Python's audit events tell, from Python 3.8. They reach no debugger and no profiler of the program's."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType, TracebackType
from typing import Any, Callable

from ..tolerance import PROBES
from .imports import stop_watching_imports
from .process import Process, line_of
from .steps import Steps
from .unseen import EVENT, HAS_AUDIT, as_import_system

_LONGEST_MESSAGE = 2000
_MOST_FRAMES = 200


def _caller(frame: FrameType | None, *modules: str) -> FrameType | None:
    """The first frame that is in none of these modules."""
    while frame and frame.f_globals.get("__name__") in modules:
        frame = frame.f_back
    return frame


def _message(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return ""
    try:
        message = f"{type(error).__name__}: {error}".strip(": \n")
    except Exception:
        return type(error).__name__
    half = _LONGEST_MESSAGE // 2
    return f"{message[:half]}\n{message[-half:]}" if message[_LONGEST_MESSAGE:] else message


class Audit:
    def __init__(
        self, process: Process, own_steps: Callable[[], Steps], on_debugger: Callable[[], None]
    ) -> None:
        self._process, self._own_steps, self._on_debugger = process, own_steps, on_debugger

    def install(self) -> None:
        handlers: dict[str, Callable[..., Any]] = {
            "ctypes.dlopen": self._native_call,
            "ctypes.dlsym": self._native_call,
            "exec": self._module_starts,
            "os.putenv": self._variable,
            "os.unsetenv": self._variable,
            "os.kill": self._kill,
            "os.killpg": self._kill_group,
            "pdb.Pdb": lambda *_: self._on_debugger(),
            "sys.excepthook": self._uncaught,
            "sys.setprofile": self._profiler,
            "sys.monitoring.register_callback": self._profiler,
        }

        wanted = {EVENT, *handlers}

        @as_import_system
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in wanted:
                return
            if event == EVENT:
                arguments[0](*arguments[1:])
            elif self._pass_on(handlers[event], arguments, sys._getframe().f_back):
                raise RuntimeError  # which, for `sys.excepthook`, means that nothing is to be printed

        if HAS_AUDIT:
            sys.addaudithook(hook)
        else:  # the program's own signals cannot be told from others'
            self._process.journal.mark("group.signalled")

    def _pass_on(
        self, handler: Callable[..., Any], arguments: tuple[Any, ...], frame: FrameType | None
    ) -> Any:
        """Leaves out the events that the observer itself causes."""
        caller = _caller(frame, "ctypes")
        if caller and caller.f_code.co_filename.startswith(PROBES):
            return None
        steps = self._own_steps()
        return steps.safely(handler, steps, frame, *arguments)

    def _native_call(self, steps: Steps, frame: FrameType | None, *_: object) -> None:
        """A line of the user's is about to load a shared object, or to call one of its functions for the first time."""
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
        elif frame is None and isinstance(
            code, CodeType
        ):  # the program's own file, however soon that ends
            self._process.function(code, vars(sys.modules["__main__"]), is_outermost=True)

    def _variable(self, steps: Steps, frame: FrameType | None, name: object, *_: object) -> None:
        """Python code is about to set a variable. Its module is the owner, unless a library is being imported."""
        process, caller = self._process, _caller(frame, "os", "collections.abc", "_collections_abc")
        if isinstance(name, (str, bytes)) and caller and not steps.chain():
            step = steps.at(next(reversed(process.stack(caller)), None))
            step["libraries"] = list(
                filter(None, [process.ownership.library(caller.f_globals.get("__name__"))])
            )
            process.ledger.setters[os.fsdecode(name)] = step if "place" in step else {"chain": []}

    def _kill(self, steps: Steps, frame: FrameType | None, pid: int, number: int) -> None:
        """A child that the program itself ends has not failed. subjects/program/exits.py reads the mark."""
        if number and pid != os.getpid():
            self._process.journal.mark(f"{pid if pid > 0 else 'group'}.signalled")

    def _kill_group(self, steps: Steps, frame: FrameType | None, group: int, number: int) -> None:
        self._kill(steps, frame, -group, number)

    def _profiler(self, steps: Steps, frame: FrameType | None, *_: object) -> None:
        """The program's profile would show the import hook, so that gives way."""
        stop_watching_imports()

    def _uncaught(
        self, steps: Steps, frame: object, hook: object, kind: type, error: Any, trace: Any
    ) -> bool:
        """Says whether the traceback is only that of the doctor's own stop, which nobody wants to see."""
        if kind is KeyboardInterrupt and os.path.exists(
            os.path.join(self._process.folder, "stopping")
        ):
            return hook is sys.__excepthook__
        self.note_exception(steps, error, trace, is_last=frame is None)
        return False

    def note_exception(
        self, steps: Steps, error: BaseException, trace: TracebackType | None, is_last: bool
    ) -> None:
        """`is_last` is false if native code only prints the exception, and goes on."""
        process, frames, stack = self._process, [], []
        while trace:
            frame = trace.tb_frame
            frames.append((frame.f_code.co_name, frame.f_code.co_filename, trace.tb_lineno or 0))
            function = process.function(
                frame.f_code, frame.f_globals, is_outermost=len(frames) == 1
            )
            if function:
                stack.append(function.site(trace.tb_lineno))
                stack[-1].find_libraries(process.owners, function.globals(frame.f_globals))
                stack[-1].is_listed = True
            trace = trace.tb_next
        if is_last:
            steps.check_stretch(stack)
            steps.settle([])
        innermost = frames[::-1][:_MOST_FRAMES]
        process.journal.tell(
            "exception", name=type(error).__name__, message=_message(error), stack=innermost
        )
