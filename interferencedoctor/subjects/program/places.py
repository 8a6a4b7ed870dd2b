"""The places that a program is likely to write in, from its command and its variables."""

import os
import re
import tempfile
from collections.abc import Iterable

from .options import RunOptions


def _paths_in(words: Iterable[str]) -> list[str]:
    """Return each path that exists, or whose folder does."""
    paths = []
    for word in words:
        for piece in dict.fromkeys([word, *re.split(r"[\s=,;:'\"]+", word)]):
            if piece and (os.path.exists(piece) or os.path.isdir(os.path.dirname(piece))):
                paths.append(os.path.realpath(piece))
    return list(dict.fromkeys(paths))


def named_by_command(options: RunOptions) -> list[str]:
    return _paths_in([*options.command, options.load or "", options.check or ""])


def named_by_variables() -> list[str]:
    return _paths_in(value for value in os.environ.values() if os.sep in value)


def home() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def cache_folder() -> str:
    return os.path.realpath(os.environ.get("XDG_CACHE_HOME") or os.path.join(home(), ".cache"))


def temporary_folders() -> list[str]:
    folders = ["/tmp", "/var/tmp", "/dev/shm"]
    try:
        folders.insert(0, tempfile.gettempdir())
    except FileNotFoundError:  # none is writable
        return folders
    return list(dict.fromkeys(map(os.path.realpath, folders)))
