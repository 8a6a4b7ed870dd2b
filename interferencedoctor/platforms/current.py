"""Chooses the `System` of this machine."""

import os
import sys

from .interface import System


def _choose(name: str) -> System:
    """Import only the one that is chosen, since the others may need modules that are not here."""
    if name == "linux":
        from .linux.system import Linux

        return Linux()
    if name == "darwin":
        from .macos.system import MacOS

        return MacOS()
    if name == "win32":
        from .windows.system import Windows

        return Windows()
    if os.name == "posix":
        from .posix import Posix

        return Posix()
    return System()


system = _choose(sys.platform)
