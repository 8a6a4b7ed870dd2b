from __future__ import annotations

import contextlib
import subprocess
import sys

from .common import ARM, start, take, verdict
from .data import ARMS


def child(arm: str) -> None:
    for step in ARMS[arm]["steps"]:
        print("step:", *step, file=sys.stderr, flush=True)
        take(*step)


def works(arm: str) -> bool:
    process = start(arm)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=30)
    status = process.returncode
    process.kill()
    print(f"{arm}:", "it hangs" if status is None else f"exit status {status}")
    return status == 0


def parent() -> int:
    if not all(works(arm) for arm in ARMS if arm not in ("treatment", "fixed")):
        raise OSError("a library does not work even alone; is it installed?")
    return verdict(not works(ARM))
