"""Follows a bug report's steps as a maintainer would: in a new environment, from its pins."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path

from .rig import DOCTOR
from .stage import Stage

_HANG_SECONDS = 15
_SETUP = """pip() {{ {uv} pip "$@" --quiet || exit 99; }}
python() {{ timeout {seconds} "$VIRTUAL_ENV/bin/python" "$@"; }}
{uv} venv --quiet --python {python} "$VIRTUAL_ENV" || exit 99
"""


def fail_elsewhere(stage: Stage, issue: str) -> bool:
    """Tell whether the two blocks of an issue fail, and not for want of a package."""
    steps, commands = re.findall(r"(?s)```\w+\n(.*?)\n```", issue)[:2]
    python = os.path.realpath(stage.environment / "bin" / "python")
    setup = _SETUP.format(uv=Path(DOCTOR).with_name("uv"), python=python, seconds=_HANG_SECONDS)
    with tempfile.TemporaryDirectory(dir=stage.folder.parent) as folder:
        Path(folder, "steps.py").write_text(steps)
        variables = {name: stage.variables[name] for name in stage.variables.keys() & {"DISPLAY"}}
        variables = os.environ | variables | {"VIRTUAL_ENV": f"{folder}/environment"}
        with tempfile.TemporaryFile("w+") as output:
            command = ["bash", "-c", setup + commands]
            done = subprocess.run(command, cwd=folder, env=variables, stdout=output, stderr=output)
            output.seek(0)
            return done.returncode not in (0, 99) and "ModuleNotFoundError" not in output.read()
