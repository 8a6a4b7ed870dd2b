"""Repeats a library's work in a child process, the way a multiprocessing pool would."""

from __future__ import annotations

import faulthandler
import multiprocessing
from typing import Any

from .library import Library, no_collection

# A forked child inherits this; a spawned one starts with it empty.
_inherited: list[Library] = []


def _work(spec: dict[str, Any], workload: str) -> None:
    faulthandler.enable()
    library = _inherited[0] if _inherited else Library(spec)
    with no_collection():
        library.load()
        call = library.call(workload)
        for _ in range(3):
            call()


def start_child(library: Library, workload: str) -> Any:
    """Start a child that repeats the workload.

    It is forked, unless a fix under trial has chosen another start method.
    """
    _inherited[:] = [library]
    method = multiprocessing.get_start_method(allow_none=True) or "fork"
    context: Any = multiprocessing.get_context(method)
    child = context.Process(target=_work, args=(library.spec, workload), daemon=True)
    child.start()
    return child
