from __future__ import annotations

import json
import os
import time
from typing import Any

from ..state import mask, settings, thread_ids
from .common import ARM, FIRST_MASK, answer, replies, start, take, verdict
from .data import ARMS, WATCH


def look() -> Any:
    kind, subject = WATCH
    if kind == "escape":
        return sorted({*FIRST_MASK, *(cpu for thread in thread_ids() for cpu in mask(thread))})
    if kind == "count":
        return take("query", subject)
    if kind == "restless":
        time.sleep(1.5)
        used = time.process_time()
        time.sleep(0.2)
        return "idle threads spin" if time.process_time() - used > 0.05 else "idle threads rest"
    return settings()[kind].get(subject)


def child(arm: str) -> None:
    pipe, steps = replies(), ARMS[arm]["steps"]
    # Asking for a thread count may start a pool, so that waits for the library's own steps.
    own = [index + 1 for index, (_, what) in enumerate(steps) if ("count", what) == WATCH]
    for index, step in enumerate(steps):
        if index == max(own, default=0):
            print(json.dumps(look()), file=pipe)
        take(*step)
    print(json.dumps(look()), file=pipe)
    os._exit(0)


def parent() -> int:
    process = start(ARM)
    before, after = answer(process), answer(process)
    print(f"{' '.join(WATCH).strip()}: {before!r} before, {after!r} after")
    return verdict(before != after)
