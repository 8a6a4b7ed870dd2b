"""Runs a notebook's cells in a kernel of this interpreter, and prints what they print.

The notebook's file is not written.
"""

from __future__ import annotations

import contextlib
import os
import queue
import sys
import time
from typing import Any

from .observer.settings import read_settings

_KERNEL = [
    "-m",
    "ipykernel_launcher",
    "-f",
    "{connection_file}",
    "--HistoryManager.hist_file=:memory:",
]


def _manager(folder: str) -> Any:
    from jupyter_client import KernelManager
    from jupyter_client.kernelspec import KernelSpec

    class Manager(KernelManager):  # type: ignore[misc]
        kernel_spec = KernelSpec(
            argv=[sys.executable, *_KERNEL, "--log-level=ERROR"], language="python"
        )

    return Manager(connection_file=os.path.join(folder, "kernel.json"))


def _show(kind: str, content: dict[str, Any]) -> None:
    if kind == "stream":
        stream = sys.stderr if content["name"] == "stderr" else sys.stdout
        print(content["text"], end="", file=stream, flush=True)
    elif kind in ("execute_result", "display_data"):
        print(content["data"].get("text/plain", ""), flush=True)
    elif kind == "error":
        print("\n".join(content["traceback"]), file=sys.stderr)


def _run_cell(manager: Any, client: Any, source: str) -> str:
    """Run a cell. Return what went wrong, or an empty string."""
    request = client.execute(source, allow_stdin=False, stop_on_error=False)
    failure = ""
    while manager.is_alive():
        with contextlib.suppress(queue.Empty):
            message = client.get_iopub_msg(timeout=0.2)
            kind, content = message["msg_type"], message["content"]
            _show(kind, content)
            if message["parent_header"].get("msg_id") != request:
                continue
            if kind == "error":
                failure = f"raised {content['ename']}"
            elif kind == "status" and content["execution_state"] == "idle":
                return failure
    return "ended the kernel"


def _shut_down(manager: Any, client: Any, folder: str) -> None:
    """Tell the doctor how long it took. Now and then ipykernel stalls here for seconds."""
    began = time.perf_counter()
    client.stop_channels()
    manager.shutdown_kernel()
    with contextlib.suppress(OSError), open(os.path.join(folder, "shutdown"), "w") as file:
        file.write(f"{time.perf_counter() - began:.4f}")


def main() -> None:
    folder = os.environ["INTERFERENCE_DOCTOR_OBSERVE"]
    settings = read_settings(folder)
    manager = _manager(folder)
    notebook = settings["notebook"]
    working_folder, real_folder = settings["folders"]
    path = notebook["path"]
    if path.startswith(real_folder):  # a trial may run in a copy of the working folder
        path = working_folder + path[len(real_folder) :]
    manager.start_kernel(cwd=os.path.dirname(path))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for number, source in notebook["cells"]:
            failure = _run_cell(manager, client, source)
            if failure and number not in notebook["may_raise"]:
                sys.exit(f"Cell {number} {failure}")
    finally:
        _shut_down(manager, client, folder)
