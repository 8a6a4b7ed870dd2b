"""Chooses the interpreter to examine, and asks it what it can import."""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..bundled import MARK, START
from ..errors import UsageError
from ..inventory.catalog import built_in
from ..inventory.packages import Packages
from ..model.host import Environment, runtime_variables
from ..platforms.current import system

_TIMEOUT = 20  # seconds for an interpreter to answer
_IN_ENVIRONMENT = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_ADVICE = "give an environment's folder or an interpreter"


@dataclass
class Interpreter:
    executable: str
    chosen_because: str
    version: str
    prefix: str
    base_prefix: str
    path: list[str]
    modules: dict[str, str]  # of the names asked for, those that can be imported, with their files
    local_modules: dict[str, str]  # those found only in the working folder
    timeout: float = _TIMEOUT

    @functools.cached_property
    def packages(self) -> Packages:
        return Packages(self.path, self.prefix)

    def locate(self, names: Iterable[str]) -> None:
        """Find out which of these further modules can be imported."""
        found = inspect(self.executable, self.chosen_because, names, self.timeout)
        self.modules |= found.modules
        self.local_modules |= found.local_modules

    def describe(self) -> Environment:
        return Environment(
            python=self.executable,
            version=self.version,
            prefixes=list(dict.fromkeys([self.prefix, self.base_prefix])),
            chosen_because=self.chosen_because,
            variables=runtime_variables(user_variables()),
        )

    def __str__(self) -> str:
        return f"Python {self.version} at {self.executable} ({self.chosen_because})"


def user_variables(changes: Iterable[tuple[str, str | None]] = ()) -> dict[str, str]:
    """Return the user's environment with these changes, in which None removes a variable.

    What an import of threadpoolctl has added, in a program that calls our API, is left out.
    """
    variables: dict[str, str | None] = dict(os.environ)
    name = "KMP_DUPLICATE_LIB_OK"
    may_have_leaked = "threadpoolctl" in sys.modules and variables.get(name) == "True"
    if may_have_leaked and not system.started_with_variable(name):
        del variables[name]
    variables.update(changes)
    return {name: value for name, value in variables.items() if value is not None}


def threadpoolctl_file() -> str:
    """Return the file of our threadpoolctl, for an interpreter that has none.

    We never import it, since that sets KMP_DUPLICATE_LIB_OK.
    """
    spec = importlib.util.find_spec("threadpoolctl")
    return (spec.origin if spec else None) or ""


def _executable(given: str) -> str:
    """Return the absolute path of the interpreter that a folder, a file or a command names.

    Symbolic links stay, since a virtual environment's interpreter is one.
    """
    path = Path(given).expanduser()
    if path.is_dir():
        for name in _IN_ENVIRONMENT:
            if (path / name).is_file():
                return os.path.abspath(path / name)
        raise UsageError(f"{given} holds no Python interpreter; {_ADVICE}")
    found = str(path) if path.exists() else shutil.which(given)
    if not found:
        raise UsageError(f"there is no interpreter at {given}; {_ADVICE}")
    return os.path.abspath(found)


def inspect(
    executable: str, why: str, names: Iterable[str] = (), timeout: float = _TIMEOUT
) -> Interpreter:
    """Ask an interpreter what it is, and which known libraries and `names` it can import."""
    known = [probe.module for probe in built_in().values() if probe.module]
    modules = {*names, *known, "threadpoolctl"}
    try:
        command = [executable, str(START), "inventory", *sorted(modules)]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout
        )
    except OSError as error:
        raise UsageError(f"cannot run {executable}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise UsageError(
            f"{executable} did not answer in {timeout:g} s; is it a Python interpreter?"
        ) from None
    if MARK not in done.stdout:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        message = f"{executable} is not a working Python 3.7 or later"
        if said:
            message += f" ({said})"
        raise UsageError(message)
    answer = done.stdout.rpartition(MARK)[2].partition(b"\n")[0]
    return Interpreter(executable, why, timeout=timeout, **json.loads(answer))


def choose(given: str | None, names: Iterable[str] = (), timeout: float = _TIMEOUT) -> Interpreter:
    """Return the interpreter that is given, or else that of the active environment.

    With neither, return our own if it holds a known library, and else the one on PATH.
    """
    if given is not None:
        if not given:
            raise UsageError(f"--python is empty; {_ADVICE}")
        return inspect(_executable(given), "--python", names, timeout)
    for variable, kind in (("VIRTUAL_ENV", "virtual"), ("CONDA_PREFIX", "conda")):
        if os.environ.get(variable):
            try:
                executable = _executable(os.environ[variable])
                return inspect(executable, f"the active {kind} environment", names, timeout)
            except UsageError as error:
                raise UsageError(f"{variable} is set, but {error}") from None
    own = inspect(sys.executable, "the doctor's own", names, timeout)
    on_path = shutil.which("python3") or shutil.which("python")
    if not on_path or _holds_known_library(own):
        return own
    return inspect(on_path, "python3 on PATH", names, timeout)


def _holds_known_library(interpreter: Interpreter) -> bool:
    probes = [probe for probe in built_in().values() if not probe.stand_in]
    if any(probe.module in interpreter.modules for probe in probes):
        return True
    for package in interpreter.packages.all:
        for path in package.native:
            if any(probe.matches(path) for probe in probes):
                return True
    return False
