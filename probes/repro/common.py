from __future__ import annotations

import ctypes
import glob
import importlib
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace
from typing import Any

from .data import ARMS, CPUS, CURE, LIBRARIES, VARIABLES

LOADED: dict[str, Any] = {}
CALLS: dict[Any, Any] = {}
FIX = {"__name__": "fix"}
FIRST_MASK = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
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
        return [workload(what, work)() for work in LIBRARIES[what]["workloads"]][0]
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
