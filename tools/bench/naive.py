"""What can be done without the doctor, with the same workloads. Runs in the examined interpreter.

With one library: import and use it once. With a culprit and a victim: time the victim before and
after the culprit, in this one process, and print the ratio.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from probes.library import Library


def start(spec: dict[str, Any]) -> tuple[Library, Callable[[], Any]]:
    library = Library(spec)
    library.load()
    call = library.call(spec["workload"]) if spec["workload"] else lambda: None
    call()
    return library, call


def latency(call: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(50):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


if __name__ == "__main__":
    *culprits, victim = json.loads(sys.argv[1])
    _, work = start(victim)
    for culprit in culprits:
        before = latency(work)
        start(culprit)[0].query()
        print(latency(work) / before)
