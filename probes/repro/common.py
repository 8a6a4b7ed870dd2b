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
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CPUS])
    with tempfile.TemporaryDirectory() as folder, open(
        f"{folder}/out", "a"
    ) as out, contextlib.ExitStack() as ends:
        for name, text in {
            **FILES,
            "steps.py": steps,
            "sitecustomize.py" if first else "none": first,
        }.items():
            pathlib.Path(folder, name).write_text(
                text.replace("<env>", sys.prefix).replace("<here>", sys.path[0])
            )
        env = {
            **os.environ,
            **VARIABLES,
            **dict(variables),
            "PATH": f"{sys.prefix}/bin:{os.getenv('PATH')}",
        }
        env = {
            name: value.replace("<env>", sys.prefix)
            for name, value in env.items()
            if value is not None
        }
        env.update(
            PYTHONPATH=f"{folder}:{FOLDER}:{env.get('PYTHONPATH', '')}", PYTHONUNBUFFERED=""
        )  # whole lines
        command = ["timeout", "--signal=KILL", str(PATIENCE), sys.executable, f"{folder}/steps.py"]
        processes = [
            subprocess.Popen(command, env=env, stdout=out, start_new_session=True)
            for _ in range(copies)
        ]
        ends.callback(
            subprocess.call,
            "".join(f"kill -9 -{process.pid} 2>&-;" for process in processes),
            shell=True,
        )
        return (
            None
            if any(process.wait() for process in processes)
            else pathlib.Path(folder, "out").read_text()
        )
