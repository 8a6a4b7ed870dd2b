"""Removes what tells whose machine a text came from: folders, the user's name and the host's."""

import contextlib
import functools
import getpass
import os
import re
import socket
import sys
from collections.abc import Iterable, Sequence

from ..bundled import MECHANISM_PAGES, PROBES

ENVIRONMENT = "<env>"
# What is left of a path after redaction. Such a path leads nowhere on any machine.
PLACEHOLDER = re.compile(
    r"<(env|python|doctor|secret|hidden|user|host)>|\.\.\.[/\\]|(?<![\w.])~[/\\]"
)
_PUBLIC = re.compile(
    r"/(usr|lib|lib64|bin|sbin|etc|proc|sys|dev|System/Library|opt/homebrew/(opt|lib|Cellar))/"
    r"|(?i:[a-z]:\\+windows\\+system32\\+$)"
)
_PART = r"""[^\s/\\:'"<>(),;|`]+"""
_HOMES = re.compile(rf"(?:(?<![\w.>~])/(?:home|Users)/|[A-Za-z]:\\+Users\\+){_PART}")
_FOLDERS = re.compile(
    rf"(?:(?<![\w./~>*)\]}}])|(?<=file://)|(?<=-[LI]))(?:/|[A-Za-z]:\\+)(?:{_PART}[/\\]+)+"
)
_GENERIC = (
    "root admin user app test dev ci build runner worker main master server node host localhost "
    "python ubuntu"
)


@functools.cache
def _vocabulary() -> frozenset[str]:
    """Return the words that the doctor itself uses.

    A host named `worker` must not turn its prose into nonsense.
    """
    pages = " ".join(page.read_text(encoding="utf-8") for page in MECHANISM_PAGES.glob("*.md"))
    return frozenset(re.findall(r"[a-z]+", f"{_GENERIC} {pages}".lower()))


def is_common(word: str) -> bool:
    return len(word) < 3 or (word.isdigit() and len(word) < 6) or word.lower() in _vocabulary()


def _users() -> set[str]:
    names = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(KeyError, OSError, ImportError):  # a container's uid may have no name
        names.add(getpass.getuser())
        import pwd

        names.add(pwd.getpwuid(os.getuid()).pw_name)
    return names


def _places(prefixes: Sequence[str]) -> dict[str, str]:
    """Return folders with what to call them. Of two names for one folder, the later wins."""
    places = [(os.path.expanduser("~"), "~")]
    with contextlib.suppress(OSError):
        places.insert(0, (os.getcwd(), "."))
    places += [(folder, "<doctor>") for folder in (sys.prefix, str(PROBES))]
    places += [(folder, "<python>") for folder in (sys.base_prefix, *prefixes[1:])]
    places += [(folder, ENVIRONMENT) for folder in prefixes[:1]]
    names = {}
    for folder, name in places:
        is_absolute = re.match(r"/|[A-Za-z]:\\", folder)
        if not is_absolute or "\0" in folder:
            continue
        for spelling in (folder, os.path.realpath(folder), repr(folder)[1:-1]):
            spelling = spelling.rstrip("/\\")
            if len(spelling) > 2 and spelling not in ("/usr", "/usr/local"):
                names[spelling] = name
    return names


def _shortened(match: re.Match[str]) -> str:
    if _PUBLIC.match(match[0]) and not match[0].startswith(("/usr/src/", "/dev/shm/")):
        return match[0]
    inside = re.search(r"(site|dist)-packages[/\\].*", match[0])
    return ".../" + (inside[0] if inside else "")


class Identity:
    def __init__(
        self, prefixes: Sequence[str] = (), host: str = "", keep: Iterable[str] = ()
    ) -> None:
        """Learn the names and folders of this machine, and of a report's.

        `prefixes` and `host` are a report's own, which may be another machine's. `keep` holds
        library names.
        """
        self._places = _places(prefixes)
        longest_first = sorted(self._places, key=len, reverse=True)
        any_place = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._place = re.compile(rf"(?:(?<![\w.])|(?<=-[LI]))({any_place})(?![\w-]|\.\w)([/\\]?)")
        users = _users()
        for prefix in prefixes:
            for home in _HOMES.findall(prefix):
                users.add(re.split(r"[/\\]", home)[-1])
        full = {host, socket.gethostname(), os.environ.get("HOSTNAME", "")}
        hosts = full | {name.partition(".")[0] for name in full}
        names = dict.fromkeys(users, "<user>") | dict.fromkeys(hosts, "<host>")
        kept = {name.lower() for name in keep}
        self._names = [
            (self._pattern(name, is_common(name) or name.lower() in kept), names[name])
            for name in sorted(filter(None, names), key=len, reverse=True)
        ]

    @staticmethod
    def _pattern(name: str, common: bool) -> re.Pattern[str]:
        """Return the pattern that finds a user's or a host's name.

        A common word counts only where it is used as a name: `me@box`, `user=me`, `host 'box'`.
        """
        word = re.escape(name)
        if common:
            label = r"""\b(?:user|username|login|host|hostname)(?:["']?[=:] ?["']?| ["'])|\w@|>@"""
            return re.compile(rf"({label}){word}(?![\w-])|\b{word}(?=@)", re.IGNORECASE)
        return re.compile(rf"()(?<![a-z0-9<]){word}(?![a-z0-9])", re.IGNORECASE)

    def without_folders(self, text: str) -> str:
        """Remove the folders from every path in the text.

        File names stay, and so does a path within an environment or the working folder.
        """
        text = self._place.sub(self._named_place, text)
        return _FOLDERS.sub(_shortened, _HOMES.sub("~", text))

    def _named_place(self, match: re.Match[str]) -> str:
        name = self._places[match[1]]
        return "" if name == "." and match[2] else name + match[2]

    def without_names(self, text: str) -> str:
        for pattern, replacement in self._names:
            text = pattern.sub(rf"\1{replacement}", text)
        return text
