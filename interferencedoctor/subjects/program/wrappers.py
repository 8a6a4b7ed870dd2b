"""Keeps the observer on PYTHONPATH under a wrapper that replaces that variable.

Nothing here is used unless the wrapper's text shows such an assignment, since `which python` can tell.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from ...platforms.os_errors import tolerated

_REPLACES = re.compile(r"\bPYTHONPATH *:?=(?!\S*\$[({]?PYTHONPATH)")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_START = 1 << 16  # bytes of a file


def _start_of(path: str) -> str:
    with tolerated("wrappers"):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(_START))
    return ""


def _text(command: list[str]) -> str:
    files = [*command, *(_MAKEFILES if os.path.basename(command[0]).endswith("make") else ())]
    return "\n".join([*command, *(_start_of(file) for file in files if not file.endswith(".py"))])


def _is_python(name: str, path: str) -> bool:
    found = shutil.which(name, path=path)
    return bool(found and (name.startswith("python") or re.match("#!.*python", _start_of(found))))


def keep_observer(
    command: list[str], boot: Path, folder: Path, variables: dict[str, str]
) -> dict[str, str]:
    """Further variables. Bash puts it back before each command, and each Python program on PATH gets a stand-in."""
    text, path = _text(command), variables.get("PATH", os.defpath)
    if os.name != "posix" or not _REPLACES.search(text):
        return {}
    ours, stand_ins = shlex.quote(str(boot)), folder / "bin"
    put_back = f'case "${{PYTHONPATH-}}" in *{ours}*) ;; *) export PYTHONPATH={ours}"${{PYTHONPATH:+:$PYTHONPATH}}";; esac'
    entry = shlex.quote(f"{stand_ins}:")
    stand_ins.mkdir()
    for name in {"python", "python3", *re.findall(r"[A-Za-z][\w.-]{1,40}", text)}:
        if _is_python(name, path):
            lines = [
                "#!/bin/sh",
                put_back,
                f"PATH=${{PATH%%{entry}*}}${{PATH#*{entry}}}",
                f'exec {name} "$@"',
            ]
            (stand_ins / name).write_text("\n".join(lines))
            (stand_ins / name).chmod(0o700)
    users = f". {shlex.quote(variables['BASH_ENV'])}" if variables.get("BASH_ENV") else ""
    (folder / "bash").write_text(f"{users}\ntrap {shlex.quote(put_back)} DEBUG\n")
    return {"PATH": f"{stand_ins}:{path}", "BASH_ENV": str(folder / "bash")}
