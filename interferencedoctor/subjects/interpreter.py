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
    """Our copy, for an interpreter that has none. We never import it: that sets KMP_DUPLICATE_LIB_OK."""
    spec = importlib.util.find_spec("threadpoolctl")
    return (spec.origin if spec else None) or ""


def _executable(given: str) -> str:
    """Symbolic links stay: a virtual environment's interpreter is one."""
    path = Path(given).expanduser()
    if path.is_dir():
        inside = (
            path / name
            for name in ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
        )
        found = next((str(candidate) for candidate in inside if candidate.is_file()), None)
        if not found:
            raise UsageError(
                f"{given} holds no Python interpreter; give an environment's folder or an interpreter"
            )
        return os.path.abspath(found)
    found = str(path) if path.exists() else shutil.which(given)
    if not found:
        raise UsageError(
            f"there is no interpreter at {given}; give an environment's folder or an interpreter"
        )
    return os.path.abspath(found)


def inspect(
    executable: str, why: str, names: Iterable[str] = (), timeout: float = _TIMEOUT
) -> Interpreter:
    modules = {
        *names,
        *(probe.module for probe in built_in().values() if probe.module),
        "threadpoolctl",
    }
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
        raise UsageError(
            f"{executable} is not a working Python 3.7 or later" + (f" ({said})" if said else "")
        )
    return Interpreter(
        executable,
        why,
        timeout=timeout,
        **json.loads(done.stdout.rpartition(MARK)[2].partition(b"\n")[0]),
    )


def choose(given: str | None, names: Iterable[str] = (), timeout: float = _TIMEOUT) -> Interpreter:
    if given is not None:
        if not given:
            raise UsageError("--python is empty; give an environment's folder or an interpreter")
        return inspect(_executable(given), "--python", names, timeout)
    for variable, kind in (("VIRTUAL_ENV", "virtual"), ("CONDA_PREFIX", "conda")):
        if os.environ.get(variable):
            try:
                return inspect(
                    _executable(os.environ[variable]),
                    f"the active {kind} environment",
                    names,
                    timeout,
                )
            except UsageError as error:
                raise UsageError(f"{variable} is set, but {error}") from None
    own = inspect(sys.executable, "the doctor's own", names, timeout)
    on_path = shutil.which("python3") or shutil.which("python")
    if not on_path or _holds_known_library(own):
        return own
    return inspect(on_path, "python3 on PATH", names, timeout)


def _holds_known_library(interpreter: Interpreter) -> bool:
    probes = [probe for probe in built_in().values() if not probe.stand_in]
    return any(probe.module in interpreter.modules for probe in probes) or any(
        probe.matches(path)
        for package in interpreter.packages.all
        for path in package.native
        for probe in probes
    )
