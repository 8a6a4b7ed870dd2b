from __future__ import annotations

import json
import multiprocessing
import os
import time
from typing import Any

from .common import ARM, LOADED, answer, load, replies, start, take, verdict, workload
from .data import ARMS, WORK


def work_again() -> None:
    if WORK[0] not in LOADED:  # spawned, not forked
        load(WORK[0])
    for _ in range(3):
        workload(*WORK)()


def child(arm: str) -> None:
    pipe, began = replies(), time.monotonic()
    for step in ARMS[arm]["steps"]:
        take(*step)
    context: Any = multiprocessing.get_context(multiprocessing.get_start_method(allow_none=True) or "fork")
    forked = context.Process(target=work_again)
    forked.start()
    forked.join(5 + 3 * (time.monotonic() - began))
    print(json.dumps(forked.exitcode), file=pipe)
    forked.kill()
    os._exit(0)


def parent() -> int:
    status = answer(start(ARM))
    print("the child hangs" if status is None else f"the child's exit status is {status}")
    return verdict(status != 0)
