"""Decides which code is the user's, and which modules are libraries."""

from __future__ import annotations

import os
import re
import sys
from types import CodeType
from typing import Any, Mapping, NamedTuple

from ..state import read_file
from ..tolerance import tolerating
from .objects import attributes

# The variables that may be read. In the user's own run, those are only the globals.
Names = Mapping[str, Any]

INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w*)")
_PROBES = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = (os.path.dirname(os.__file__) + os.sep, _PROBES)
_LOADS_NATIVE_CODE = re.compile(rb"\b(CDLL|PyDLL|LoadLibrary|load_library|dlopen)\(")
_CONSOLE_SCRIPT = re.compile(
    rb"(?ms)^from (\w+)[\w.]* import (\w+)\s+if __name__ == .*sys\.exit\(\2[\w.]*\(\)\)\s*\Z"
)
_HELPER = re.compile(r"from [\w.]+\.(resource_tracker|semaphore_tracker|forkserver) import main")
_MAIN = ("__main__", "__mp_main__")
# These start the user's code, and are not the application themselves.
_LAUNCHERS = re.compile(
    r"_?pytest|coverage|tox|nox|gunicorn|uvicorn|hypercorn|daphne|waitress|granian|flask|django"
    r"|fastapi|streamlit|celery|rq|ray|dask|distributed|joblib|loky|accelerate|deepspeed"
    r"|ipykernel.*|IPython|jupyter.*|nbconvert|nbclient|papermill|i?pdb|debugpy|pip|uv|poetry|pdm"
    r"|hatch|pipenv|conda|multiprocessing"
)


class Text(NamedTuple):
    """Source of the user's. The path of a notebook's cell ends in `#` and its number."""

    path: str
    data: bytes
    on_disk: bool = True
    first_line: int = 1


def _launched() -> tuple[str, str, list[str]]:
    """Return how Python was started (`-c`, `-m`, or empty), with what, and the arguments."""
    command = getattr(sys, "orig_argv", None)
    if not command:
        command = os.fsdecode(read_file("/proc/self/cmdline")).split("\0")
    words = list(command[1:])
    while words and words[0].startswith("-"):
        option = re.fullmatch(r"(?s)-[a-zA-Z]*?([cmWX])(.*)", words.pop(0))
        if not option:
            continue
        value = option[2]
        if not value and words:
            value = words.pop(0)
        if option[1] in "cm":
            return "-" + option[1], value, words
    script = words[0] if words else ""
    return "", script, words[1:]


def is_helper_process() -> bool:
    """Tell whether multiprocessing or joblib started this process for its own housekeeping."""
    how, target, _ = _launched()
    return how == "-c" and bool(_HELPER.search(target))


def _entry_point(script: str) -> str:
    """Return the package that a console script calls."""
    if not os.path.isfile(script) or script.endswith(".py"):
        return ""
    stub = _CONSOLE_SCRIPT.search(read_file(script))
    return stub[1].decode() if stub else ""


def _started_package(how: str, target: str) -> str:
    if how == "-m":
        return target.partition(".")[0]
    installed = INSTALLED.search(target)
    return installed[1] if installed else _entry_point(target)


def _guessed(how: str, target: str, arguments: list[str], known: set[str]) -> set[str]:
    """Return the package that was started or, for a launcher, those that its arguments name."""
    started = _started_package(how, target)
    if started not in known and not _LAUNCHERS.fullmatch(started):
        return {started}
    named = set()
    for flag, word in zip(["", *arguments], arguments):
        if flag in ("-m", "-A") or ":" in word:
            named.add(re.split(r"\W", word)[0])
    return {package for package in named - known if not _LAUNCHERS.fullmatch(package)}


def _has_shared_objects(path: str) -> bool:
    """Tell whether a module is a package with a shared object in its folder."""
    with tolerating(OSError):
        folder, name = os.path.split(path)
        return name == "__init__.py" and any(file.endswith(".so") for file in os.listdir(folder))
    return False


class Ownership:
    def __init__(self, folder: str, settings: dict[str, Any]) -> None:
        self._known = set(settings["known"])
        self._notebook = settings["notebook"]
        self._how, self._target, arguments = _launched()
        self._own = set(settings["own"]) or self._shared(folder, arguments)
        self._users_folders = self._folders()
        self._working_folder, self._real_folder = settings["folders"]
        self._libraries: dict[str, str | None] = {}

    def _folders(self) -> tuple[str, ...]:
        """Return the working folder, and that of the script."""
        folders = [os.getcwd()]
        if not self._how and self._target:
            folders.append(os.path.dirname(os.path.realpath(self._target)))
        return tuple(os.path.join(folder, "") for folder in folders)

    def _shared(self, folder: str, arguments: list[str]) -> set[str]:
        """Return the user's packages, as guessed by all the processes so far.

        A spawned worker's command line names none, so each process leaves its guess for the others.
        """
        for package in _guessed(self._how, self._target, arguments, self._known):
            if package.isidentifier():
                with tolerating(OSError):
                    os.mkdir(os.path.join(folder, package + ".own"))
        return {name[:-4] for name in os.listdir(folder) if name.endswith(".own")}

    def library(self, module: object) -> str | None:
        """Return the top-level name, if the module belongs to a library."""
        top = module.partition(".")[0] if isinstance(module, str) else ""
        if top not in self._libraries and top in sys.modules:
            is_library = top not in (*_MAIN, *self._own) and self._is_library(top)
            self._libraries[top] = top if is_library else None
        return self._libraries.get(top)

    def _is_library(self, top: str) -> bool:
        """Tell whether it is installed, native, or wraps native code outside the user's folders."""
        names = attributes(sys.modules[top])
        path = names.get("__file__") or next(iter(names.get("__path__") or ()), "")
        if not isinstance(path, str) or not path or INSTALLED.search(path):
            return bool(path)
        if path.startswith(_NOT_THE_USERS):
            return False
        if top in self._known or not path.endswith(".py") and os.path.isfile(path):
            return True
        if os.path.abspath(path).startswith(self._users_folders):
            return False
        return _has_shared_objects(path) or bool(_LOADS_NATIVE_CODE.search(read_file(path)))

    def text_of(self, code: CodeType, names: Names, is_outermost: bool) -> Text | None:
        """Return the source of some code, if it is the user's. `names` are its globals."""
        path, module = code.co_filename, names.get("__name__")
        if path == "<string>":
            is_worker = self._target.startswith("from multiprocessing")
            if self._how == "-c" and is_outermost and not is_worker:
                return Text("<command>", os.fsencode(self._target), on_disk=False)
            return None
        if module == "__main__" and "_ih" in names and not os.path.isfile(path):
            return self._cell(code, names["_ih"])
        if not os.path.isfile(path) or not self._is_users_file(path, module):
            return None
        return Text(self._real_path(os.path.abspath(path)), read_file(path))

    def _real_path(self, path: str) -> str:
        """Return the path of the real file. A trial may run in a copy of the working folder."""
        if path.startswith(self._working_folder):
            return self._real_folder + path[len(self._working_folder) :]
        return path

    def _is_users_file(self, path: str, module: object) -> bool:
        installed = INSTALLED.search(path)
        if installed:
            return installed[1] in self._own and not path.startswith(_PROBES)
        return not (path.startswith(_NOT_THE_USERS) or _entry_point(path) or self.library(module))

    def _cell(self, code: CodeType, history: list[str]) -> Text | None:
        """Return the source of a notebook's cell.

        IPython keeps the cells that it has run in `_ih`. The body of `%%time` is compiled apart.
        """
        name, count = code.co_filename, len(history) - 1
        listing = attributes(sys.modules.get("linecache")).get("cache", {}).get(name, ())
        source = "".join(listing[2]) if listing[2:] else None
        if source is not None:  # the code may be that of an earlier cell
            alike = [index for index, cell in enumerate(history) if cell.strip() == source.strip()]
            count = max(alike, default=count if code.co_name.startswith("<") else 0)
        number, written = count, source or ""
        if 0 < count <= len(self._notebook["cells"]):
            number, written = self._notebook["cells"][count - 1]
        first_line = 1 + written[: len(written) - len(written.lstrip())].count("\n")
        if written.lstrip().startswith("%%") and name.startswith("<timed "):
            source, first_line = written.lstrip().partition("\n")[2], first_line + 1
        if source is None or not count:
            return None
        path = f"{self._notebook['path']}#{number}"
        return Text(path, source.encode(errors="replace"), on_disk=False, first_line=first_line)
