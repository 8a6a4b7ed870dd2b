"""The images that dyld has loaded into this process."""

from __future__ import annotations

import ctypes
import os
from typing import Any

_OF_THE_SYSTEM = (b"/usr/lib/", b"/System/")  # hundreds, which are in no file but a shared cache


def image_count(libc: Any) -> int:
    return libc._dyld_image_count()


def images(libc: Any) -> list[str]:
    """Return all but the executable. dyld gives no name for one that has just been unloaded."""
    name_of = libc._dyld_get_image_name
    name_of.restype = ctypes.c_char_p
    names = [name_of(index) for index in range(1, image_count(libc))]
    own = [name for name in names if name and not name.startswith(_OF_THE_SYSTEM)]
    return [os.path.realpath(os.fsdecode(name)) for name in own]
