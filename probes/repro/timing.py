from __future__ import annotations

import random
import signal
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .common import ARM, answer, replies, start, take, verdict, workload
from .data import ARMS, BLOCK_SECONDS, PAUSE_SECONDS, TURNS, WORK


def pause() -> None:
    """Stands for the Python part of a loop, during which idle workers fall asleep or spend the quota."""
    end = time.perf_counter() + PAUSE_SECONDS
    while time.perf_counter() < end:
        pass


def timed(call: Any, between: Any) -> float:
    """Milliseconds per call over one block. The first call, which wakes the pool, is dropped."""
    times: list[float] = []
    end = time.perf_counter() + BLOCK_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        between()
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.mean(times[1:])


def child(arm: str) -> None:
    pipe, plan = replies(), ARMS[arm]
    for step in plan["steps"]:
        take(*step)
    calls = [workload(WORK[0], WORK[1], caller) for caller in range(plan.get("threads", 1))]
    between = workload(*plan["between"]) if "between" in plan else pause
    threads = ThreadPoolExecutor(len(calls))
    bytes(30 * 2**20)  # once it has freed a large block, glibc keeps what calls free
    time.sleep(0.5)  # lets the pools that have just started come to rest
    print(0, file=pipe)
    for _ in sys.stdin:
        print(statistics.mean((threads.map if calls[1:] else map)(lambda call: timed(call, between), calls)), file=pipe)


def turn(processes: list[Any]) -> float:
    """Whoever waits is frozen, or its spinning threads would slow the other arm too."""
    for process in processes:
        process.send_signal(signal.SIGCONT)
        print(file=process.stdin)
    times = [answer(process) for process in processes]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    return statistics.mean(times)


def time_pair() -> list[float]:
    """Milliseconds per call in the control, and in the arm under test."""
    arms = {arm: [start(arm) for _ in range(ARMS[arm].get("processes", 1))] for arm in ("control", ARM)}
    try:
        for process in arms["control"] + arms[ARM]:
            answer(process)
            process.send_signal(signal.SIGSTOP)
        times: dict[str, list[float]] = {arm: [] for arm in arms}
        for _ in range(TURNS):
            for arm in random.sample(list(arms), 2):
                times[arm].append(turn(arms[arm]) * ARMS[arm].get("times", 1))
    finally:
        for process in arms["control"] + arms[ARM]:
            process.kill()
    # Other load only ever adds time, so the faster half of the turns counts.
    return [statistics.mean(sorted(each)[: len(each) // 2]) for each in times.values()]


def parent() -> int:
    ratios = []
    for _ in range(3):
        control, tested = time_pair()
        ratios.append(tested / control)
        print(f"control {control:.3f} ms, {ARM} {tested:.3f} ms per call")
    code = verdict(statistics.median(ratios) >= 1.2)
    print(f"ratio {statistics.median(ratios):.2f}")
    return code
