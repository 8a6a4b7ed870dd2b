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
_NO_FAULT = (0, 99, 126, 127)  # they worked, or could not be set up or started
_SETUP = """{uv} venv --quiet --python {python} environment || exit 99
export PATH="$PWD/environment/bin:$PATH"
pip() {{ {pip} --python environment "$@" --quiet --no-compile || exit 99; }}
"""


def fail_elsewhere(stage: Stage, issue: str) -> bool:
    """Tell whether the two blocks of an issue fail, and not for want of a package."""
    steps, commands = re.findall(r"(?s)```\w+\n(.*?)\n```", issue)[:2]
    python = os.path.realpath(stage.environment / "bin" / "python")
    tools = Path(DOCTOR).parent
    setup = _SETUP.format(uv=tools / "uv", pip=tools / "pip", python=python)
    commands = commands.replace("python steps.py", f"timeout {_HANG_SECONDS} python steps.py")
    with tempfile.TemporaryDirectory(dir=stage.folder.parent) as folder:
        Path(folder, "steps.py").write_text(steps)
        variables = {name: stage.variables[name] for name in stage.variables.keys() & {"DISPLAY"}}
        variables = os.environ | variables
        with tempfile.TemporaryFile("w+") as output:
            command = ["bash", "-c", setup + commands]
            done = subprocess.run(command, cwd=folder, env=variables, stdout=output, stderr=output)
            output.seek(0)
            return done.returncode not in _NO_FAULT and "ModuleNotFoundError" not in output.read()
