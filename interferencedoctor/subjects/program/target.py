"""Turns the script, module, notebook or command that the user typed into a command to start."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ...bundled import START
from ...errors import UsageError
from ..interpreter import Interpreter, choose
from .notebook import Notebook, read_notebook

_PYTHON_FILES = (".py", ".pyw", ".pyc", ".pyz", ".zip")
_WINDOWS_PROGRAMS = (".bat", ".cmd")
_SHELL_FILES = (".sh", ".bash")


@dataclass(frozen=True)
class Target:
    command: list[str]
    interpreter: Interpreter | None = None  # null: the command chooses its own
    env: dict[str, str] = field(default_factory=dict)
    notebook: Notebook = field(default_factory=Notebook)
    layers: dict[str, str] = field(default_factory=dict)  # by the folder of packages that it hides

    def __str__(self) -> str:
        if self.interpreter:
            return str(self.interpreter)
        return f"every Python that {os.path.basename(self.command[0])} starts"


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
    notebook = read_notebook(Path(words[0]))
    interpreter = choose(python, ["ipykernel"])
    if "ipykernel" not in interpreter.modules:
        raise UsageError(
            f"{interpreter.executable} has no ipykernel; "
            "name the notebook's environment with --python"
        )
    return Target([interpreter.executable, str(START), "notebook"], interpreter, notebook=notebook)


def _activated(interpreter: Interpreter) -> dict[str, str]:
    """Return the variables that put an interpreter's programs first on PATH."""
    programs = os.path.dirname(interpreter.executable)
    return {"PATH": programs + os.pathsep + os.environ.get("PATH", os.defpath)}


def _command(words: list[str], python: str | None) -> Target:
    """Find a command on PATH.

    With --python, or where nothing else has the command, that environment's programs come first.
    """
    env = {}
    if python is not None or not shutil.which(words[0]):
        env = _activated(choose(python))
    found = shutil.which(words[0], path=env.get("PATH"))
    if found:
        return Target([found, *words[1:]], env=env)
    if os.path.isdir(words[0]):
        raise UsageError(f"{words[0]} is a folder with no __main__.py; name a script")
    raise UsageError(f"there is no script or command {words[0]}")


def _runner(path: Path, first_line: bytes) -> list[str]:
    """Return the command that a script names to run it, or that its suffix implies."""
    runner = []
    if first_line.startswith(b"#!"):
        runner = os.fsdecode(first_line[2:]).split()
    if not runner and path.suffix in _SHELL_FILES:
        return ["bash"]
    return runner


def _takes_chosen_python(runner: list[str], python: str | None) -> bool:
    """Tell whether a script is Python, and names no interpreter of its own that should run it."""
    if not runner:
        return True
    if "python" not in "".join(runner):
        return False
    names_its_own = "python" in runner[0] and os.path.exists(runner[0])
    return python is not None or not names_its_own


def _file(words: list[str], python: str | None) -> Target:
    """Find out what runs a file, from its suffix and its first line."""
    path = Path(words[0])
    if not os.access(path, os.R_OK):
        raise UsageError(f"cannot read {path}: Permission denied")
    if path.suffix.lower() in _WINDOWS_PROGRAMS:
        return _command([os.path.abspath(path), *words[1:]], python)
    if path.suffix in _PYTHON_FILES or not path.is_file():
        return _in_python(choose(python), words)
    with path.open("rb") as file:
        first_line = file.readline(256)
    runner = _runner(path, first_line)
    is_binary = b"\0" in first_line
    if not is_binary and _takes_chosen_python(runner, python):
        return _in_python(choose(python), words)

    is_executable = os.access(path, os.X_OK)
    if is_binary and not is_executable:
        raise UsageError(f"{path} is neither a script nor a program that can be run")
    has_windows_line_end = b"\r" in first_line[-2:]
    if is_executable and (is_binary or first_line.startswith(b"#!")) and not has_windows_line_end:
        program = os.path.join(".", path)  # an absolute path stays as it is
        return _command([program, *words[1:]], python)
    return _command([*runner, *words], python)


def find_target(words: list[str], python: str | None) -> Target:
    path = Path(words[0])
    if words[0] == "-m":
        return _module(words, python)
    if words[0] == "-c":
        return _in_python(choose(python), words)
    if path.suffix.lower() == ".ipynb":
        return _notebook(words, python)
    script = path / "__main__.py" if path.is_dir() else path
    if script.exists():
        return _file(words, python)
    return _command(words, python)
