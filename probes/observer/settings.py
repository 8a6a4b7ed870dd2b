"""What the doctor tells each process, and what the process says of itself in return."""

from __future__ import annotations

import ctypes
import json
import os
import re
import sys
from typing import Any

from .. import state
from .journal import Journal

_PR_SET_PTRACER = 0x59616D61
_AF_UNIX, _SOCK_STREAM = 1, 1


def read_settings(folder: str) -> dict[str, Any]:
    """interferencedoctor/subjects/program/launch.py writes them."""
    with open(os.path.join(folder, "settings.json"), encoding="utf-8") as file:
        return json.load(file)


def call_doctor(settings: dict[str, Any]) -> None:
    """Connects and hangs up, which lets the doctor learn how this process ends. See subjects/program/exits.py."""
    if not state.LINUX:
        return
    libc = state.QUICK_LIBC
    libc.prctl(
        _PR_SET_PTRACER, ctypes.c_ulong(settings["doctor"]), 0, 0, 0
    )  # Yama would refuse py-spy
    address = _AF_UNIX.to_bytes(2, sys.byteorder) + settings["exit_desk"].encode()
    connection = libc.socket(_AF_UNIX, _SOCK_STREAM | os.O_NONBLOCK | os.O_CLOEXEC, 0)
    libc.connect(connection, address, len(address))
    libc.close(connection)


def introduce(journal: Journal, settings: dict[str, Any]) -> None:
    python = {
        "executable": sys.executable,
        "version": sys.version.split()[0],
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "path": sys.path,
        "variables": {
            name: value
            for name, value in state.variables().items()
            if re.fullmatch(settings["bear"], name)
        },
    }
    journal.tell("start", pid=os.getpid(), parent=os.getppid(), mask=state.mask(), python=python)
