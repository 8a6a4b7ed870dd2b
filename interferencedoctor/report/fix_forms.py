"""The forms that a set of fixes can be written in, and what each is able to carry."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..model.findings import Fix
from . import shells
from .identity import PLACEHOLDER

Variables = Mapping[str, str | None]
_READ_AT_START = re.compile(r"LD_.*|DYLD_.*|MALLOC_.*|GLIBC_TUNABLES|PYTHON.*")


@dataclass(frozen=True)
class Form:
    title: str
    file_names: str
    usage: str  # of the file {file}, which Python knows as {module}
    lines: Callable[[Variables], list[str]]
    can_unset: bool = False
    is_python: bool = False
    holds_pins: bool = False

    def usage_of(self, path: Path) -> str:
        """Say how to load a file of this form, from the folder that it lies in."""
        return self.usage.format(file=shlex.quote(f"./{path.name}"), module=path.stem)

    def obstacle(self, fix: Fix) -> str | None:
        """Say why this form cannot carry the fix, or return None if it can."""
        if self.holds_pins:
            is_safe = all(pin.isprintable() and not pin.startswith("-") for pin in fix.pins)
            if fix.pins and is_safe:
                return None
            return "it is no version of a package, and a requirements file holds only those"
        if fix.pins:
            return "it is a version of a package; give --fixes a .txt file to get it"
        if fix.command:
            return "it is a command to run once"
        if fix.then:
            return f"its code belongs after {fix.after_line or fix.after_step}"
        if fix.code and not self.is_python:
            return "it is Python code; give --fixes a .py file to get it"
        if PLACEHOLDER.search(" ".join(filter(None, [fix.code, *fix.env.values()]))):
            return "it holds a redacted path; pass --fixes to the scan itself"
        if fix.edits or (not fix.env and not fix.code):
            return "it is a change to make by hand"
        for name, value in fix.env.items():
            if obstacle := self._variable_obstacle(name, value):
                return obstacle
        return None

    def _variable_obstacle(self, name: str, value: str | None) -> str | None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or not (value or "").isprintable():
            return "a variable's name or value cannot be written safely"
        if value is None and not self.can_unset:
            return f"{self.title} cannot unset {name}; remove it where it is set"
        if self.is_python and _READ_AT_START.fullmatch(name):
            return f"{name} is read before Python starts"
        return None


def _shell(variables: Variables) -> list[str]:
    return [shells.posix(name, value) for name, value in variables.items()]


def _powershell(variables: Variables) -> list[str]:
    return [shells.powershell(name, value) for name, value in variables.items()]


def _dotenv(variables: Variables) -> list[str]:
    """Write NAME=value lines. Plain values stay bare: `docker run --env-file` would keep quotes."""
    return [f"{name}={shlex.quote(value) if value else ''}" for name, value in variables.items()]


def _dockerfile(variables: Variables) -> list[str]:
    def quoted(value: str) -> str:
        if shlex.quote(value) == value:
            return value
        escaped = re.sub(r'([\\"$])', r"\\\1", value)
        return f'"{escaped}"'

    return [f"ENV {name}={quoted(value or '')}" for name, value in variables.items()]


def _kubernetes(variables: Variables) -> list[str]:
    lines = ["env:" if variables else "env: []"]
    for name, value in variables.items():
        escaped = (value or "").replace("$", "$$")  # Kubernetes expands $(NAME)
        lines += [f"  - name: {name}", f"    value: {json.dumps(escaped, ensure_ascii=False)}"]
    return lines


def _python(variables: Variables) -> list[str]:
    lines = [
        f'os.environ.pop("{name}", None)' if value is None else f'os.environ["{name}"] = {value!r}'
        for name, value in variables.items()
    ]
    return ["import os", "", *lines] if lines else []


FORMS = {
    "python": Form(
        "a Python prelude",
        r".*\.py",
        "Put it beside your program, and make `import {module}` its first line.",
        _python,
        can_unset=True,
        is_python=True,
    ),
    "kubernetes": Form(
        "Kubernetes env:",
        r".*\.ya?ml",
        "Merge it into the container's spec, under spec.containers.",
        _kubernetes,
    ),
    "shell": Form(
        "a shell file",
        r".*\.(sh|bash|zsh|envrc)",
        "Load it with `. {file}` in the shell that then starts the program.",
        _shell,
        can_unset=True,
    ),
    "powershell": Form(
        "a PowerShell file",
        r".*\.ps1",
        "Load it with `. {file}` in the PowerShell that then starts the program.",
        _powershell,
        can_unset=True,
    ),
    "dockerfile": Form(
        "a Dockerfile",
        r".*(docker|container)file.*|.*\.docker",
        "Copy its ENV lines into the last stage of your own Dockerfile.",
        _dockerfile,
    ),
    "requirements": Form(
        "a requirements file",
        r".*\.(txt|in)",
        "Install it with `pip install -r {file}`.",
        lambda _: [],
        holds_pins=True,
    ),
    "dotenv": Form(
        "a .env file",
        r".*\.(dot)?env(\..*)?",
        "Load it with `set -a; . {file}; set +a`, or with `docker run --env-file {file}`.",
        _dotenv,
    ),
}


def form_for(path: Path, name: str | None, may_pin: bool) -> Form:
    if name:
        return FORMS[name]
    for form in FORMS.values():
        if re.fullmatch(form.file_names, path.name.lower()) and (may_pin or not form.holds_pins):
            return form
    names = "*.sh, *.ps1, *.env, Dockerfile*, *.yaml or *.py"
    if may_pin:
        names += ", or *.txt for pins"
    raise UsageError(f"cannot tell the form of {path}: name it {names}, or give --fixes-format")
