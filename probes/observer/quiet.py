"""An unobserved run: puts the fix in place, and tells only how each process starts and ends.

It has no thread or signal handler. An audit hook hears of uncaught exceptions, of the signals that
the program sends, and of the user's files, by which the doctor reads a stack.
"""

from __future__ import annotations

import atexit
import os
import sys
from _thread import _local  # before gevent replaces it
from types import CodeType
from typing import Any, Callable

from ..tolerance import PROBES, tolerating
from . import exceptions, lifetime, surroundings, ticks
from .after_line import AfterLine, follow_lines
from .journal import Journal
from .objects import attributes
from .ownership import Ownership
from .postponing import Postponed
from .remedy import Remedy
from .settings import call_doctor, read_settings
from .unseen import EVENT, HAS_AUDIT
from .users_files import UsersFiles


class QuietRun:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._settings = read_settings(folder)
        surroundings.prepare(self._settings)
        self._remedy = Remedy(self._settings)
        self._ownership = Ownership(folder, self._settings)
        self._journal = Journal(folder)
        self._files = UsersFiles(self._ownership, self._journal)
        self._exceptions = exceptions.Exceptions(self._journal)
        self._after_line: AfterLine | None = None
        self._local = _local()
        self._packages: set[str] = set()  # that were told of

    def install(self) -> None:
        lifetime.tell_start(self._journal, self._settings)
        call_doctor(self._settings)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._forking, after_in_child=self._forked)
        atexit.register(self._end)
        if HAS_AUDIT:
            self._add_audit_hook()
        else:  # the program's own signals cannot be told from others'
            self._journal.mark("group.signalled")
        if self._settings["counts_loop"]:
            ticks.install(self._folder)
        for package in self._settings["postponed"]:
            Postponed(package, self._files.text_of_frame)
        if self._remedy.then:
            self._after_line = follow_lines(self._remedy, self._files)
            self._after_line.spare_imports()
        self._remedy.run_first(self._ownership, self._journal)

    def _add_audit_hook(self) -> None:
        handlers: dict[str, Callable[..., None]] = {
            EVENT: lambda is_outermost, action, *arguments: action(*arguments),
            "exec": self._module_starts,
            "os.kill": self._kill,
            "os.killpg": self._kill_group,
            "_winapi.TerminateProcess": self._terminate,
            "sys.excepthook": self._printed,
            "sys.unraisablehook": self._unraisable,
        }
        handlers.update(dict.fromkeys(exceptions.PRINTING_EVENTS, self._printing))
        if self._settings["tells_packages"]:
            handlers["import"] = self._imports

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in handlers:
                return
            may_print = event in exceptions.PRINTING_EVENTS
            if may_print and not exceptions.may_be_printing(event, arguments):
                return
            caller = sys._getframe().f_back
            if caller and caller.f_code.co_filename.startswith(PROBES):
                return
            with tolerating(Exception):
                handlers[event](caller is None, *arguments)

        sys.addaudithook(hook)

    def _module_starts(self, is_outermost: bool, code: object) -> None:
        """Tell of a file if it is the user's. A module being imported is the newest one."""
        if not isinstance(code, CodeType):
            return
        names = attributes(sys.modules[next(reversed(sys.modules))])
        if names.get("__file__") != code.co_filename:
            names = attributes(sys.modules.get("__main__"))
        if is_outermost or names.get("__file__") == code.co_filename:
            self._files.text_of(code, names, is_outermost)

    def _imports(self, is_outermost: bool, module: str, *_: object) -> None:
        package = module.partition(".")[0]
        if package not in self._packages:
            self._packages.add(package)
            self._journal.tell("package", name=package)

    def _kill(self, is_outermost: bool, pid: int, number: int) -> None:
        lifetime.tell_signal(self._journal, pid, number)

    def _kill_group(self, is_outermost: bool, group: int, number: int) -> None:
        lifetime.tell_signal(self._journal, -group, number)

    def _terminate(self, is_outermost: bool, handle: int, code: int) -> None:
        lifetime.tell_termination(self._journal, handle)

    def _printed(self, is_outermost: bool, hook: object, kind: type, error: Any, _: object) -> None:
        if kind is not KeyboardInterrupt or not self._journal.is_stopping():
            self._note(error, is_uncaught=is_outermost)

    def _unraisable(self, is_outermost: bool, hook: object, unraisable: object) -> None:
        self._note(exceptions.of_raw_thread(unraisable))

    def _printing(self, *_: object) -> None:
        self._note(self._exceptions.newly_escaped())

    def _note(self, error: BaseException | None, is_uncaught: bool = True) -> None:
        if error is None:
            return
        for depth, (frame, _) in enumerate(exceptions.frames_of(error)):
            self._files.text_of(frame.f_code, frame.f_globals, is_outermost=depth == 0)
        self._exceptions.tell(error, is_uncaught)

    def _forking(self) -> None:
        self._local.fork_mark = lifetime.announce_fork(self._journal)

    def _forked(self) -> None:
        parent = self._journal.pid
        self._journal = self._files.journal = Journal(self._folder)
        self._exceptions = exceptions.Exceptions(self._journal)
        forker = lifetime.package_of(lifetime.programs_frame())
        lifetime.tell_fork(self._journal, parent, None, forker)
        call_doctor(self._settings)
        lifetime.remove_fork_mark(self._folder, getattr(self._local, "fork_mark", ""))
        if forker == "multiprocessing":
            lifetime.end_with_multiprocessing(self, self._end)

    def _end(self) -> None:
        self._note(self._exceptions.at_end())
        is_displaced = bool(self._after_line and self._after_line.is_displaced())
        lifetime.tell_end(self._journal, is_displaced)


def install(folder: str) -> None:
    QuietRun(folder).install()
