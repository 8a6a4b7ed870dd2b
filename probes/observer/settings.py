"""Reads what the doctor tells each process, and makes the process known to the doctor."""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

from .. import state

_PR_SET_PTRACER = 0x59616D61
_AF_UNIX, _SOCK_STREAM = 1, 1


def read_settings(folder: str) -> dict[str, Any]:
    """Read the settings that interferencedoctor/subjects/program/launch.py wrote."""
    with open(os.path.join(folder, "settings.json"), encoding="utf-8") as file:
        return json.load(file)


def call_doctor(settings: dict[str, Any]) -> None:
    """Connect and hang up, so that subjects/program/exits.py learns how this process ends."""
    if not state.LINUX:
        return
    libc = state.QUICK_LIBC
    doctor = ctypes.c_ulong(settings["doctor"])
    libc.prctl(_PR_SET_PTRACER, doctor, 0, 0, 0)  # Yama would refuse py-spy
    address = _AF_UNIX.to_bytes(2, sys.byteorder) + settings["exit_desk"].encode()
    connection = libc.socket(_AF_UNIX, _SOCK_STREAM | os.O_NONBLOCK | os.O_CLOEXEC, 0)
    libc.connect(connection, address, len(address))
    libc.close(connection)
