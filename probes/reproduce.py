"""The parts that `--repro` scripts are cut from. A script gets its own data, and only the functions that it reaches."""

from __future__ import annotations

import contextlib
import csv
import ctypes
import glob
import importlib
import json
import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

from .library import digest
from .state import mask, settings, thread_ids
from .timing import burn, keep_freed_memory

# A script replaces these.
VARIABLES: dict[str, str] = {}
CPUS = 1
LIBRARIES: dict[str, Any] = {}
ARMS: dict[str, Any] = {}
BLOCK_SECONDS = 0.0
TURNS = 0
WATCH = ("", "")
WORK = ("", "")
PACKAGES: list[str] = []
CURE = ""

LOADED: dict[str, Any] = {}
CALLS: dict[Any, Any] = {}
FIX = {"__name__": "fix"}
FIRST_MASK = mask()
ARM = "fixed" if "--fix" in sys.argv else "treatment"


def locate(file: str) -> str:
    """A shared object in this environment, or else its bare name for the loader to find."""
    folders = [os.path.join(sys.prefix, "lib"), *sys.path]
    patterns = [os.path.join(glob.escape(folder), *["*"] * depth, file) for depth in range(3) for folder in folders]
    return next((path for pattern in patterns for path in glob.glob(pattern)), file)


def load(name: str) -> None:
    library, here = LIBRARIES[name], os.path.dirname(os.path.abspath(__file__))
    path = locate(library["object"]) if "object" in library else ""
    context = SimpleNamespace(scale=1, cpus=CPUS, folder=here, video=None, image=None, path=path)
    probe = LOADED[name] = {"__name__": "probe", "__file__": os.path.join(here, library.get("file", "")), "_": context}
    exec(compile(library.get("source", ""), name, "exec", dont_inherit=True), probe)
    if "load" in probe:
        probe["load"](context)
    elif "module" in library:
        importlib.import_module(library["module"])


def workload(name: str, work: str, caller: int = 0) -> Any:
    if (name, work, caller) not in CALLS:
        CALLS[name, work, caller] = LOADED[name]["work_" + work](LOADED[name]["_"])
    return CALLS[name, work, caller]


def take(kind: str, what: str) -> Any:
    if kind == "import":
        load(what)
    elif kind == "use":
        return [workload(what, name[5:])() for name in list(LOADED[what]) if name.startswith("work_")][0]
    elif kind == "query":
        return LOADED[what]["query"](LOADED[what]["_"])
    elif kind == "restore":
        os.sched_setaffinity(0, FIRST_MASK)
    else:
        exec(what.replace("<env>", sys.prefix), FIX)
    return None


def start(arm: str) -> Any:
    """This script again, as a fresh process that takes the steps of `arm`."""
    variables = {**os.environ, **VARIABLES, **ARMS[arm]["env"]}
    env = {name: value.replace("<env>", sys.prefix) for name, value in variables.items() if value is not None}
    command = [sys.executable, os.path.abspath(__file__), "--child", arm]
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def replies() -> Any:
    """A pipe to the parent that no library prints to."""
    pipe = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, int(signal.SIGKILL))  # die with the parent, even when frozen
    return pipe


def answer(process: Any) -> Any:
    return json.loads(process.stdout.readline())


def verdict(shows: bool) -> int:
    print("the fault shows" if shows else "the fault does not show")
    return int(shows)


def no_pause() -> None:
    pass


def python_pause() -> None:
    """Stands for the Python part of a loop, during which idle workers fall asleep or spend the quota."""
    end = time.perf_counter() + 0.001
    while time.perf_counter() < end:
        pass


def timing_child(arm: str) -> None:
    pipe, plan = replies(), ARMS[arm]
    for step in plan["steps"]:
        take(*step)
    calls = [workload(*WORK, caller) for caller in range(plan.get("threads", 1))]
    between = workload(*plan["between"]) if "between" in plan else idle
    threads = ThreadPoolExecutor(len(calls))
    keep_freed_memory()
    time.sleep(0.5)  # lets the pools that have just started come to rest
    print(0, file=pipe)
    for _ in sys.stdin:
        print(statistics.mean((threads.map if calls[1:] else map)(lambda call: timed(call, between), calls)), file=pipe)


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


def timing_parent() -> int:
    ratios = []
    for _ in range(3):
        control, tested = time_pair()
        ratios.append(tested / control)
        print(f"control {control:.3f} ms, {ARM} {tested:.3f} ms per call")
    code = verdict(statistics.median(ratios) >= 1.2)
    print(f"ratio {statistics.median(ratios):.2f}")
    return code


def look_at_mask() -> Any:
    return mask()


def look_at_escape() -> Any:
    return sorted({*FIRST_MASK, *(cpu for thread in thread_ids() for cpu in mask(thread))})


def look_at_count() -> Any:
    return take("query", WATCH[1])


def look_at_restless() -> Any:
    time.sleep(1.5)
    return "idle threads spin" if sum(burn(0.2).values()) > 0.25 else "idle threads rest"


def look_at_setting() -> Any:
    return settings()[WATCH[0]].get(WATCH[1])


# A script chooses among the functions above.
look, idle = look_at_setting, no_pause


def state_child(arm: str) -> None:
    pipe, steps = replies(), ARMS[arm]["steps"]
    # Asking for a thread count may start a pool, so that waits for the library's own steps.
    own = [index + 1 for index, (_, what) in enumerate(steps) if ("count", what) == WATCH]
    for index, step in enumerate(steps):
        if index == max(own, default=0):
            print(json.dumps(look()), file=pipe)
        take(*step)
    print(json.dumps(look()), file=pipe)
    os._exit(0)


def state_parent() -> int:
    process = start(ARM)
    before, after = answer(process), answer(process)
    print(f"{' '.join(WATCH).strip()}: {before!r} before, {after!r} after")
    return verdict(before != after)


def failure_child(arm: str) -> None:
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


def failure_parent() -> int:
    if not all(works(arm) for arm in ARMS if arm.endswith(" alone")):
        raise OSError("a library does not work even alone; is it installed?")
    return verdict(not works(ARM))


def wrong_child(arm: str) -> None:
    pipe = replies()
    results = [(step, digest(take(*step))) for step in ARMS[arm]["steps"]]
    print(json.dumps(next(result for step, result in results if step == ("use", WORK[0]))), file=pipe)


def wrong_parent() -> int:
    alone, together = answer(start("control")), answer(start(ARM))
    print(f"the result is {alone} alone, and {together} in company")
    return verdict(together is None or abs(together - alone) > 1e-3 * abs(alone))


def work_in_child() -> None:
    if WORK[0] not in LOADED:  # spawned, not forked
        load(WORK[0])
    for _ in range(3):
        workload(*WORK)()


def fork_child(arm: str) -> None:
    pipe, began = replies(), time.monotonic()
    for step in ARMS[arm]["steps"]:
        take(*step)
    context: Any = multiprocessing.get_context(multiprocessing.get_start_method(allow_none=True) or "fork")
    child = context.Process(target=work_in_child)
    child.start()
    child.join(5 + 3 * (time.monotonic() - began))
    print(json.dumps(child.exitcode), file=pipe)
    child.kill()
    os._exit(0)


def fork_parent() -> int:
    status = answer(start(ARM))
    print("the child hangs" if status is None else f"the child's exit status is {status}")
    return verdict(status != 0)


def clash_parent() -> int:
    hashes: dict[str, set[str]] = {}
    for record in (path for folder in sys.path for path in glob.glob(glob.escape(folder) + "/*.dist-info/RECORD")):
        if os.path.basename(os.path.dirname(record)).partition("-")[0].lower().replace("_", "-") in PACKAGES:
            with open(record, encoding="utf-8") as rows:
                for file, checksum, *_ in filter(None, csv.reader(rows)):
                    hashes.setdefault(file, set()).add(checksum)
    shared = sorted(file for file, versions in hashes.items() if len(versions - {""}) > 1)
    print(f"{len(shared)} files have two owners that disagree on their contents:", *shared[:5])
    if ARM == "fixed":
        print("This script changes no environment. Run this, and then the script again:", CURE)
    return verdict(bool(shared))


def main(parent: Any, child: Any) -> int:
    if "--child" in sys.argv:
        sys.path.append(os.getcwd())
        return child(sys.argv[-1]) or 0
    if ARM not in ARMS:
        print("The scan found no fix that a script can apply.", CURE)
        return 2
    if len(FIRST_MASK) > CPUS:  # as many CPUs as the scan had
        os.sched_setaffinity(0, FIRST_MASK[:CPUS])
    try:
        return parent()
    except (OSError, ValueError) as error:
        print(f"could not tell, because a process failed: {error}")
        return 3
