from __future__ import annotations

import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

from .data import CPUS, FILES, PATIENCE, VARIABLES, WRAPPER


def run(steps: str, variables: Any = ()) -> str | None:
    """What a fresh process prints as it takes the steps; None if it fails or hangs."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CPUS])
    with tempfile.TemporaryDirectory() as folder, open(
        f"{folder}/out", "a"
    ) as out, contextlib.ExitStack() as ends, contextlib.suppress(subprocess.TimeoutExpired):
        for name, text in {**FILES, "steps.py": steps}.items():
            pathlib.Path(folder, name).write_text(
                text.replace("<env>", sys.prefix.replace(os.sep, "/")).replace(
                    "<here>", sys.path[0].replace(os.sep, "/")
                ),
                "utf-8",
            )
        env = {
            name: value.replace("<env>", sys.prefix)
            for name, value in {**os.environ, **VARIABLES, **dict(variables)}.items()
            if value is not None
        }
        process = subprocess.Popen(
            [*WRAPPER, sys.executable, "steps.py"],
            cwd=folder,
            env=env,
            stdout=out,
            start_new_session=True,
        )
        kill = "taskkill /f /t /pid {} >nul 2>&1" if os.name == "nt" else "kill -9 -{} 2>&-"
        ends.callback(subprocess.call, kill.format(process.pid), shell=True)
        if not process.wait(PATIENCE):
            return pathlib.Path(folder, "out").read_text(errors="replace")
    return None
