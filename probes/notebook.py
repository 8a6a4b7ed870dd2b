"""Runs a notebook's cells in a kernel of this interpreter, and prints what they print. The notebook is not written."""

from __future__ import annotations

import contextlib
import os
import queue
import sys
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
        print(
            content["text"],
            end="",
            file=sys.stderr if content["name"] == "stderr" else sys.stdout,
            flush=True,
        )
    elif kind in ("execute_result", "display_data"):
        print(content["data"].get("text/plain", ""), flush=True)
    elif kind == "error":
        print("\n".join(content["traceback"]), file=sys.stderr)


def _run_cell(manager: Any, client: Any, source: str) -> str:
    """What went wrong, if anything."""
    request, trouble = client.execute(source, allow_stdin=False, stop_on_error=False), ""
    while manager.is_alive():
        with contextlib.suppress(queue.Empty):
            message = client.get_iopub_msg(timeout=0.2)
            kind, content = message["msg_type"], message["content"]
            _show(kind, content)
            if message["parent_header"].get("msg_id") != request:
                continue
            if kind == "error":
                trouble = f"raised {content['ename']}"
            elif kind == "status" and content["execution_state"] == "idle":
                return trouble
    return "ended the kernel"


def main() -> None:
    folder = os.environ["INTERFERENCE_DOCTOR_OBSERVE"]
    settings, manager = read_settings(folder), _manager(folder)
    notebook, (working_folder, real_folder) = settings["notebook"], settings["folders"]
    path = notebook["path"]
    if path.startswith(real_folder):  # a trial may run in a copy of the working folder
        path = working_folder + path[len(real_folder) :]
    manager.start_kernel(cwd=os.path.dirname(path))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for number, source in notebook["cells"]:
            trouble = _run_cell(manager, client, source)
            if trouble and number not in notebook["may_raise"]:
                sys.exit(f"Cell {number} {trouble}")
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
