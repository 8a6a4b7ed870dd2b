"""Turns what the user typed into a command to start: a script, a module, a notebook, or any other command."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ...bundled import START
from ...errors import UsageError
from ..interpreter import Interpreter, choose
from .notebook import Notebook, read_notebook

_PYTHON_FILES = (".py", ".pyw", ".pyc", ".pyz", ".zip")
_SHELL_FILES = (".sh", ".bash")


@dataclass(frozen=True)
class Target:
    command: list[str]
    interpreter: Interpreter | None = None  # null: the command chooses its own
    env: dict[str, str] = field(default_factory=dict)
    notebook: Notebook = field(default_factory=Notebook)

    def __str__(self) -> str:
        return str(
            self.interpreter or f"every Python that {os.path.basename(self.command[0])} starts"
        )


def _in_python(interpreter: Interpreter, words: list[str]) -> Target:
    return Target([interpreter.executable, *words], interpreter)


def _module(words: list[str], python: str | None) -> Target:
    module = words[1].partition(".")[0]
    interpreter = choose(python, [module])
    if module not in interpreter.modules | interpreter.local_modules:
        raise UsageError(
            f"{interpreter.executable} has no module {module}; choose another with --python"
        )
    return _in_python(interpreter, words)


def _notebook(words: list[str], python: str | None) -> Target:
    if words[1:]:
        raise UsageError(
            f"a notebook takes no arguments; put {words[1]!r} before it if it is an option of ours"
        )
    notebook, interpreter = read_notebook(Path(words[0])), choose(python, ["ipykernel"])
    if "ipykernel" not in interpreter.modules:
        raise UsageError(
            f"{interpreter.executable} has no ipykernel; name the notebook's environment with --python"
        )
    return Target([interpreter.executable, str(START), "notebook"], interpreter, notebook=notebook)


def _activated(interpreter: Interpreter) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join(
            [os.path.dirname(interpreter.executable), os.environ.get("PATH", os.defpath)]
        )
    }


def _command(words: list[str], python: str | None) -> Target:
    """With --python, or where nothing else has the command, that environment's programs come first on PATH."""
    env = _activated(choose(python)) if python is not None or not shutil.which(words[0]) else {}
    found = shutil.which(words[0], path=env.get("PATH"))
    if found:
        return Target([found, *words[1:]], env=env)
    if os.path.isdir(words[0]):
        raise UsageError(f"{words[0]} is a folder with no __main__.py; name a script")
    raise UsageError(f"there is no script or command {words[0]}")


def _file(words: list[str], python: str | None) -> Target:
    """Its first line says what runs it. A Python script gets the chosen interpreter, unless it names its own."""
    path = Path(words[0])
    if not os.access(path, os.R_OK):
        raise UsageError(f"cannot read {path}: Permission denied")
    if path.suffix in _PYTHON_FILES or not path.is_file():
        return _in_python(choose(python), words)
    with path.open("rb") as file:
        start = file.readline(256)
    runner = os.fsdecode(start[2:]).split() if start.startswith(b"#!") else []
    if not runner and path.suffix in _SHELL_FILES:
        runner = ["bash"]
    is_binary, is_python = b"\0" in start, not runner or "python" in "".join(runner)
    has_own_python = (
        bool(runner) and "python" in runner[0] and os.path.exists(runner[0]) and python is None
    )
    if is_python and not (is_binary or has_own_python):
        return _in_python(choose(python), words)
    if is_binary and not os.access(path, os.X_OK):
        raise UsageError(f"{path} is neither a script nor a program that can be run")
    if (
        os.access(path, os.X_OK)
        and (is_binary or start.startswith(b"#!"))
        and b"\r" not in start[-2:]
    ):
        return _command(
            [str(path) if path.is_absolute() else os.path.join(".", path), *words[1:]], python
        )
    return _command([*runner, *words], python)


def find_target(words: list[str], python: str | None) -> Target:
    path = Path(words[0])
    if words[0] == "-m":
        return _module(words, python)
    if words[0] == "-c":
        return _in_python(choose(python), words)
    if path.suffix.lower() == ".ipynb":
        return _notebook(words, python)
    if (path / "__main__.py").exists() if path.is_dir() else path.exists():
        return _file(words, python)
    return _command(words, python)
