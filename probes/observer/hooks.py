"""Starts the observer, and keeps it going across threads, forks, crashes and every way out."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import functools
import os
import signal
import sys
import threading
import traceback
from types import FrameType, TracebackType
from typing import Any

from ..state import LIBC, LINUX
from .process import Process
from .tracer import Tracer

_PR_SET_PDEATHSIG, _PR_SET_PTRACER = 1, 0x59616D61
_FATAL = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")
_HERE = os.path.dirname(__file__)


def _pause_on_crash() -> None:
    """Makes libc's `sleep` the one-shot handler that faulthandler passes a fatal signal on to.

    The dying process then waits, for as many seconds as the signal's number at most, while the doctor reads its
    native stack and sends the signal again.
    """
    if LINUX and hasattr(LIBC, "sysv_signal") and not faulthandler.is_enabled():
        for name in _FATAL:
            if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                LIBC.sysv_signal(int(getattr(signal, name)), LIBC.sleep)


def _without_our_frames(trace: TracebackType | None) -> None:
    """Ctrl-C can land in the trace function."""
    while trace and trace.tb_next:
        if trace.tb_next.tb_frame.f_code.co_filename.startswith(_HERE):
            trace.tb_next = None
        trace = trace.tb_next


class Hooks:
    def __init__(self, folder: str) -> None:
        self._process = Process(folder)
        self._excepthook = sys.excepthook
        self._exit = os._exit

    def install(self) -> None:
        _pause_on_crash()
        self._open_to_doctor()
        if LINUX and self._process.is_root:
            LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
        ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        if ignored and self._process.is_root and self._process.settings["timed"]:
            # A shell starts background jobs that way, and --duration stops the program with this signal.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)
        atexit.register(self._end)
        os._exit = functools.wraps(os._exit)(lambda status: self._end_now(status))  # type: ignore[assignment]
        sys.excepthook = self._uncaught
        threading.settrace(self._thread_started)
        self._process.ledger.restart(self._process.journal)  # our own handlers are no news
        tracer = Tracer(self._process)
        tracer.check(None, full=True)
        sys.settrace(tracer.on_call)

    def _open_to_doctor(self) -> None:
        if LINUX:  # where Yama lets only ancestors trace, py-spy is none
            LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(self._process.settings["doctor"]), 0, 0, 0)
        with contextlib.suppress(OSError):
            path = os.path.join(self._process.folder, f"{os.getpid()}.fault")
            faulthandler.enable(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))

    def _thread_started(self, frame: FrameType, event: str, argument: Any) -> Any:
        tracer = Tracer(self._process)
        tracer.announce()
        sys.settrace(tracer.on_call)
        return tracer.on_call(frame, event, argument)

    def _forked(self) -> None:
        tracer = _current_tracer()
        self._process.forked(tracer.site if tracer else None)
        self._open_to_doctor()
        if tracer:
            tracer.restart()

    def _uncaught(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if kind is KeyboardInterrupt:
            if os.path.exists(os.path.join(self._process.folder, "stopping")):
                return
            _without_our_frames(trace)
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(trace)]
        stack = [(code.co_name, code.co_filename, line) for code, line in reversed(frames)]
        message = "".join(traceback.format_exception_only(kind, error))[-2000:].strip()
        self._process.journal.tell("exception", name=kind.__name__, message=message, stack=stack[:200])
        self._excepthook(kind, error, trace)

    def _end(self) -> None:
        tracer = _current_tracer()
        sys.settrace(None)
        if tracer:
            tracer.check(tracer.site, full=True)
        self._process.save()
        self._process.journal.tell("end", traced=tracer is not None)

    def _end_now(self, status: int) -> None:
        try:
            self._end()
        finally:
            self._exit(status)


def _current_tracer() -> Tracer | None:
    """None if the program has put a trace function of its own in place of ours."""
    return getattr(sys.gettrace(), "tracer", None)


def install(folder: str) -> None:
    Hooks(folder).install()
