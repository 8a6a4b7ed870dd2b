"""Where packages come from.

uv reads its own settings. Those of pip, and the options in a side's file, are passed on to it here.
"""

import configparser
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...errors import UsageError
from ...platforms.current import system

_UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
_AS_PIP_CHOOSES = "unsafe-best-match"  # the best version of all indexes, not of the first with any


@dataclass(frozen=True)
class Indexes:
    """The options of a side's file, as pip takes them."""

    main: str = ""  # it takes the place of all the indexes in the user's settings
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()
    no_index: bool = False
    prereleases: bool = False

    def __or__(self, other: "Indexes") -> "Indexes":
        """Return the options under which the packages of both sides can be found."""
        searched = [side for side in (self, other) if not side.no_index]
        main = searched[0].main if searched and all(side.main for side in searched) else ""
        urls = [url for side in searched for url in (side.main, *side.extra)]
        return Indexes(
            main=main,
            extra=tuple(url for url in dict.fromkeys(urls) if url not in ("", main)),
            links=tuple(dict.fromkeys(self.links + other.links)),
            trusted=self.trusted + other.trusted,
            no_index=not searched,
            prereleases=self.prereleases or other.prereleases,
        )

    @property
    def options(self) -> list[str]:
        return ["--no-index"] if self.no_index else []

    def over(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Return uv's variables with these options on top of them."""
        variables = dict(settings)
        if self.main:
            for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"):
                variables.pop(name, None)
            variables["UV_DEFAULT_INDEX"] = self.main
        for name, values, separator in [
            ("UV_EXTRA_INDEX_URL", self.extra, " "),
            ("UV_FIND_LINKS", self.links, ","),
            ("UV_INSECURE_HOST", self.trusted, " "),
        ]:
            if values:
                variables[name] = separator.join(filter(None, [variables.get(name), *values]))
        if self.extra or self.links:
            variables["UV_INDEX_STRATEGY"] = _AS_PIP_CHOOSES
        if self.prereleases:
            variables["UV_PRERELEASE"] = "allow"
        return variables


def _files(prefix: str) -> list[Path]:
    """Return pip's configuration files in its own order, in which a later one overrides."""
    given = os.environ.get("PIP_CONFIG_FILE", "")
    if given == os.devnull:
        return []
    files = system.pip_files(prefix)
    if given:
        files.append(Path(given))
    return files


def _pips_settings(prefix: str) -> dict[str, str]:
    files = configparser.RawConfigParser()
    try:
        files.read(_files(prefix), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise UsageError(f"cannot read pip's settings: {str(error).splitlines()[0]}") from None
    items = []
    for section in ("global", "install"):
        if files.has_section(section):
            items += files.items(section)
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            items.append((name.removeprefix("PIP_"), value))
    return {name.lower().replace("_", "-"): value for name, value in items if value}


def for_uv(prefix: str) -> tuple[dict[str, str], list[str]]:
    """Return the variables and the options that give uv pip's settings.

    Variables keep a password off the command line. Those that the user has set for uv stay.
    """
    settings = _pips_settings(prefix)
    variables = {}
    for name, value in settings.items():
        if name in _UV_NAMES:
            variables[_UV_NAMES[name]] = " ".join(value.split())
    # pip passes over a folder that is not there.
    links = variables.pop("UV_FIND_LINKS", "").split()
    links = [link for link in links if "://" in link or os.path.exists(link)]
    if links:
        variables["UV_FIND_LINKS"] = ",".join(links)
    if "extra-index-url" in settings:
        variables["UV_INDEX_STRATEGY"] = _AS_PIP_CHOOSES
    options = []
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    unset = {name: value for name, value in variables.items() if name not in os.environ}
    return unset, options
