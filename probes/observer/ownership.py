"""Which code is the user's, and which modules are libraries."""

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
    r"_?pytest|coverage|tox|nox|gunicorn|uvicorn|hypercorn|daphne|waitress|granian|flask|django|fastapi|streamlit"
    r"|celery|rq|ray|dask|distributed|joblib|loky|accelerate|deepspeed|ipykernel.*|IPython|jupyter.*|nbconvert"
    r"|nbclient|papermill|i?pdb|debugpy|pip|uv|poetry|pdm|hatch|pipenv|conda|multiprocessing"
)


class Text(NamedTuple):
    """Source of the user's. The path of a notebook's cell ends in `#` and its number."""

    path: str
    data: bytes
    on_disk: bool = True
    first_line: int = 1


def _launched() -> tuple[str, str, list[str]]:
    """How Python was started (`-c`, `-m`, or empty for a script), with what, and the arguments."""
    words = getattr(sys, "orig_argv", None) or os.fsdecode(read_file("/proc/self/cmdline")).split(
        "\0"
    )
    words = list(words[1:])
    while words and words[0].startswith("-"):
        option = re.fullmatch(r"(?s)-[a-zA-Z]*?([cmWX])(.*)", words.pop(0))
        value = option and (option[2] or (words.pop(0) if words else ""))
        if option and option[1] in "cm":
            return "-" + option[1], value or "", words
    return "", words[0] if words else "", words[1:]


def is_helper_process() -> bool:
    """Tell whether multiprocessing or joblib started this process for its own housekeeping."""
    how, target, _ = _launched()
    return how == "-c" and bool(_HELPER.search(target))


def _entry_point(script: str) -> str:
    """The package that a console script calls."""
    stub = (
        _CONSOLE_SCRIPT.search(read_file(script))
        if os.path.isfile(script) and not script.endswith(".py")
        else None
    )
    return stub[1].decode() if stub else ""


def _guessed(how: str, target: str, arguments: list[str], known: set[str]) -> set[str]:
    """The package that was started; or, where that only launches another, the one that its arguments name."""
    installed = INSTALLED.search(target)
    package = (
        target.partition(".")[0]
        if how == "-m"
        else installed[1]
        if installed
        else _entry_point(target)
    )
    if package not in known and not _LAUNCHERS.fullmatch(package):
        return {package}
    named = (
        word
        for flag, word in zip(["", *arguments], arguments)
        if flag in ("-m", "-A") or ":" in word
    )
    packages = {re.split(r"\W", word)[0] for word in named}
    return {each for each in packages - known if not _LAUNCHERS.fullmatch(each)}


def _has_shared_objects(path: str) -> bool:
    """Whether a module is a package with a shared object in its folder."""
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
        """The working folder, and that of the script."""
        folders = [os.getcwd()]
        if not self._how and self._target:
            folders.append(os.path.dirname(os.path.realpath(self._target)))
        return tuple(os.path.join(folder, "") for folder in folders)

    def _shared(self, folder: str, arguments: list[str]) -> set[str]:
        """A spawned worker's command line names no package, so each process leaves its guess for the others."""
        for package in filter(
            str.isidentifier, _guessed(self._how, self._target, arguments, self._known)
        ):
            with tolerating(OSError):
                os.mkdir(os.path.join(folder, package + ".own"))
        return {name[:-4] for name in os.listdir(folder) if name.endswith(".own")}

    def library(self, module: object) -> str | None:
        """The top-level name, if the module belongs to a library."""
        top = module.partition(".")[0] if isinstance(module, str) else ""
        if top not in self._libraries and top in sys.modules:
            self._libraries[top] = (
                top if top not in (*_MAIN, *self._own) and self._is_library(top) else None
            )
        return self._libraries.get(top)

    def _is_library(self, top: str) -> bool:
        """Installed, native, or a wrapper around native code that lies outside the user's own folders."""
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
        """The source of some code, if it is the user's. `names` are its globals."""
        path, module = code.co_filename, names.get("__name__")
        if path == "<string>":
            is_program = (
                self._how == "-c"
                and is_outermost
                and not self._target.startswith("from multiprocessing")
            )
            return (
                Text("<command>", os.fsencode(self._target), on_disk=False) if is_program else None
            )
        if module == "__main__" and "_ih" in names and not os.path.isfile(path):
            return self._cell(code, names["_ih"])
        if not os.path.isfile(path) or not self._is_users_file(path, module):
            return None
        return Text(self._real_path(os.path.abspath(path)), read_file(path))

    def _real_path(self, path: str) -> str:
        """A trial may run in a copy of the working folder."""
        if path.startswith(self._working_folder):
            return self._real_folder + path[len(self._working_folder) :]
        return path

    def _is_users_file(self, path: str, module: object) -> bool:
        installed = INSTALLED.search(path)
        if installed:
            return installed[1] in self._own and not path.startswith(_PROBES)
        return not (path.startswith(_NOT_THE_USERS) or _entry_point(path) or self.library(module))

    def _cell(self, code: CodeType, history: list[str]) -> Text | None:
        """IPython keeps the cells that it has run in `_ih`. The body of `%%time` is compiled apart."""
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
        return Text(
            f"{self._notebook['path']}#{number}", source.encode(errors="replace"), False, first_line
        )
