"""Keeps a child from outliving its parent.

`fleet` sends this module by value to nodes that may have neither the doctor nor the same system.
So it uses only the standard library, and is no part of `System`.
"""

import ctypes
import signal
import sys
from collections.abc import Callable

_SET_SIGNAL_AT_PARENTS_DEATH = 1


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_SET_SIGNAL_AT_PARENTS_DEATH, int(signal.SIGKILL))


def dying_with_parent() -> Callable[[], None] | None:
    """Return the `preexec_fn` that has a child killed when its parent ends, if there is one."""
    if sys.platform == "linux":
        return _die_with_parent
    return None
