"""A pipe for a program's output, whose end can be had afterwards."""

import os
import subprocess
import sys
from typing import Any

from . import relay
from .reaper import start_helper

if sys.platform == "win32":
    import _winapi
    import msvcrt

    def _pipe() -> tuple[int, int]:
        """A pipe of the usual 4 kB would hold the program up between the relay's looks."""
        outlet, inlet = _winapi.CreatePipe(None, relay.KEPT)
        flags = os.O_NOINHERIT
        return msvcrt.open_osfhandle(outlet, flags), msvcrt.open_osfhandle(inlet, flags)

    def _passing(descriptor: int) -> tuple[int, dict[str, Any]]:
        handle = msvcrt.get_osfhandle(descriptor)
        os.set_handle_inheritable(handle, True)
        start_up = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return handle, {"startupinfo": start_up}

else:
    _pipe = os.pipe

    def _passing(descriptor: int) -> tuple[int, dict[str, Any]]:
        """Return the number by which a child knows a descriptor, and Popen's options for that."""
        return descriptor, {"pass_fds": [descriptor]}


class Tap:
    def __init__(self, echo: bool) -> None:
        """With `echo`, what is written to `inlet` goes on to our stderr."""
        outlet, self.inlet = _pipe()
        number, options = _passing(outlet)
        self._relay = start_helper(
            relay.__file__,
            str(number),
            str(int(echo)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if echo else subprocess.DEVNULL,
            **options,
        )
        os.close(outlet)

    def tail(self) -> str:
        """Return the end of the output, once all of it is passed on, however slow its reader."""
        assert self._relay.stdin and self._relay.stdout
        os.close(self.inlet)
        self._relay.stdin.close()
        with self._relay.stdout as answer:
            return answer.read().decode(errors="replace").replace(os.linesep, "\n")
