"""Hides the observer's hooks from a debugger, a coverage tool or a compiler of the program's."""

from __future__ import annotations

import ctypes
import sys
from types import FunctionType
from typing import Any, Callable, TypeVar, cast

HAS_AUDIT = sys.version_info >= (3, 8, 2)
EVENT = "interference_doctor.hook"  # it carries a function to call, and that one's arguments

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DEBUGGER, _COVERAGE = 0, 1  # their ids in `sys.monitoring`
_FREE_TOOLS = (4, 3)  # the other ids are meant for debuggers, coverage, profilers and optimizers


def as_import_system(function: _Function) -> _Function:
    """Give a hook's entry the names of the import system, whose frames such tools pass over."""
    if not HAS_AUDIT:
        return function
    code = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    names = {**function.__globals__, "__name__": "importlib._bootstrap"}
    return cast(_Function, FunctionType(code, names, closure=function.__closure__))


def unseen(action: Callable[..., None]) -> Callable[..., None]:
    """Wrap an action so that a tool which traces the thread does not see it.

    The action then runs in our audit hook, where Python suspends tracing.
    """
    tool = getattr(getattr(sys, "monitoring", None), "get_tool", None)

    @as_import_system
    def hook(*arguments: object) -> None:
        if HAS_AUDIT and (sys.gettrace() or (tool and (tool(_DEBUGGER) or tool(_COVERAGE)))):
            sys.audit(EVENT, action, *arguments)
        else:
            action(*arguments)

    return hook


def claim_monitoring_tool() -> int:
    """Take an id in `sys.monitoring`, and return it."""
    monitoring = vars(sys)["monitoring"]
    tool = next(tool for tool in _FREE_TOOLS if not monitoring.get_tool(tool))
    monitoring.use_tool_id(tool, "interference-doctor")
    return tool


def hide_this_thread() -> None:
    """Suspend this thread's tracing. From 3.12, a profiler gets the events of every thread."""
    if hasattr(sys, "monitoring"):
        thread = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))()
        takes_thread = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
        enter_tracing = takes_thread(("PyThreadState_EnterTracing", ctypes.pythonapi))
        enter_tracing(thread)
