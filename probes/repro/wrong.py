from __future__ import annotations

import json

from .common import ARM, answer, replies, start, take, verdict
from .data import ARMS, WORK


def child(arm: str) -> None:
    pipe = replies()
    results = [(step, take(*step)) for step in ARMS[arm]["steps"]]
    result = next(result for step, result in results if step == ("use", WORK[0]))
    print(json.dumps(float(result.sum() if hasattr(result, "sum") else result)), file=pipe)


def parent() -> int:
    alone, together = answer(start("control")), answer(start(ARM))
    print(f"the result is {alone} alone, and {together} in company")
    return verdict(not abs(together - alone) <= 1e-3 * abs(alone))
