"""Keeps the observer on PYTHONPATH under a wrapper that replaces that variable.

Nothing here is used unless the wrapper's text shows such an assignment, since `which python` can
tell.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from ...platforms.current import system
from ...platforms.os_errors import tolerated

_REPLACES = re.compile(r"\bPYTHONPATH *:?=(?!\S*\$[({]?PYTHONPATH)")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_START = 1 << 16  # bytes of a file


def _start_of(path: str) -> str:
    with tolerated("wrappers"):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(_START).decode(errors="replace")
    return ""


def text_of(command: list[str]) -> str:
    """Return the command's words, and the start of each file but Python's that it names."""
    files = list(command)
    if os.path.basename(command[0]).endswith("make"):
        files += _MAKEFILES
    starts = [_start_of(file) for file in files if not file.endswith(".py")]
    return "\n".join([*command, *starts])


def _is_python(name: str, path: str) -> bool:
    found = shutil.which(name, path=path)
    if not found:
        return False
    return name.startswith("python") or bool(re.match("#!.*python", _start_of(found)))


def keep_observer(
    command: list[str], boot: Path, folder: Path, variables: dict[str, str]
) -> dict[str, str]:
    """Return further variables, which put the observer back on PYTHONPATH.

    Bash does so before each command, and each Python program on PATH gets a stand-in that does.
    """
    text = text_of(command)
    if not system.has_posix_shell or not _REPLACES.search(text):
        return {}
    path = variables.get("PATH", os.defpath)
    ours = shlex.quote(str(boot))
    put_back = (
        f'case "${{PYTHONPATH-}}" in *{ours}*) ;; '
        f'*) export PYTHONPATH={ours}"${{PYTHONPATH:+:$PYTHONPATH}}";; esac'
    )

    stand_ins = folder / "bin"
    stand_ins.mkdir()
    entry = shlex.quote(f"{stand_ins}:")
    leave_path = f"PATH=${{PATH%%{entry}*}}${{PATH#*{entry}}}"
    for name in {"python", "python3", *re.findall(r"[A-Za-z][\w.-]{1,40}", text)}:
        if _is_python(name, path):
            lines = ["#!/bin/sh", put_back, leave_path, f'exec {name} "$@"']
            (stand_ins / name).write_text("\n".join(lines))
            (stand_ins / name).chmod(0o700)

    users_startup = ""
    if variables.get("BASH_ENV"):
        users_startup = f". {shlex.quote(variables['BASH_ENV'])}"
    (folder / "bash").write_text(f"{users_startup}\ntrap {shlex.quote(put_back)} DEBUG\n")
    return {"PATH": f"{stand_ins}:{path}", "BASH_ENV": str(folder / "bash")}
