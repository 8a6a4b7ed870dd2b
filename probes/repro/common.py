from __future__ import annotations

import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

from .data import CPUS, FILES, FOLDER, PATIENCE, VARIABLES


def run(steps: str, variables: Any = (), first: str = "", copies: int = 1) -> str | None:
    """What fresh processes print as they take the steps; None if they fail or hang."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CPUS])
    with tempfile.TemporaryDirectory() as folder, open(
        f"{folder}/out", "a"
    ) as out, contextlib.ExitStack() as ends, contextlib.suppress(subprocess.TimeoutExpired):
        for name, text in {
            **FILES,
            "steps.py": steps,
            "sitecustomize.py" if first else "none": first,
        }.items():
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
        env.update(
            PATH=os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH", "")]),
            PYTHONPATH=os.pathsep.join([folder, FOLDER, env.get("PYTHONPATH", "")]),
            PYTHONUNBUFFERED="",
        )  # whole lines
        processes = [
            subprocess.Popen(
                [sys.executable, f"{folder}/steps.py"], env=env, stdout=out, start_new_session=True
            )
            for _ in range(copies)
        ]
        kill = "taskkill /f /t /pid {} >nul 2>&1 &" if os.name == "nt" else "kill -9 -{} 2>&-;"
        ends.callback(
            subprocess.call, "".join(kill.format(process.pid) for process in processes), shell=True
        )
        if not any(process.wait(PATIENCE) for process in processes):
            return pathlib.Path(folder, "out").read_text(errors="replace")
    return None
