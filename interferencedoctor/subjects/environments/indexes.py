"""Where packages come from. uv reads its own settings; pip's are passed on to it here."""

import configparser
import os
from pathlib import Path

from ...errors import UsageError

_UV_NAMES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def _files(prefix: str) -> list[Path]:
    """In pip's order: a later one overrides."""
    given = os.environ.get("PIP_CONFIG_FILE", "")
    if given == os.devnull:
        return []
    shared = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    folders = [
        *(Path(each, "pip") for each in shared),
        Path("/etc"),
        Path.home() / ".pip",
        Path(own, "pip"),
        Path(prefix),
    ]
    return [*(folder / "pip.conf" for folder in folders), *map(Path, filter(None, [given]))]


def _pips_settings(prefix: str) -> dict[str, str]:
    files = configparser.RawConfigParser()
    try:
        files.read(_files(prefix), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise UsageError(f"cannot read pip's settings: {str(error).splitlines()[0]}") from None
    items = [
        item
        for section in ("global", "install")
        if files.has_section(section)
        for item in files.items(section)
    ]
    items += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in items if value}


def for_uv(prefix: str) -> tuple[dict[str, str], list[str]]:
    """Variables, which keep a password off the command line, and options. Those that are set for uv stay."""
    settings = _pips_settings(prefix)
    variables = {
        _UV_NAMES[name]: " ".join(value.split())
        for name, value in settings.items()
        if name in _UV_NAMES
    }
    if "UV_FIND_LINKS" in variables:  # pip passes over a folder that is not there
        links = [
            each
            for each in variables.pop("UV_FIND_LINKS").split()
            if "://" in each or os.path.exists(each)
        ]
        variables |= {"UV_FIND_LINKS": ",".join(links)} if links else {}
    if "extra-index-url" in settings:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip chooses
    has_no_index = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return {name: value for name, value in variables.items() if name not in os.environ}, [
        "--no-index"
    ] * has_no_index
