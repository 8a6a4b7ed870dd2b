"""Words a refusal of the loader, and tells whose doing it is."""

import re
from collections.abc import Iterator

from ..interventions.edit_list import LIBRARY_PATH, PRELOAD
from ..model.loading import LoadError
from ..words import file_name, listed, stem

_UNUSABLE = {
    "wrong ELF class": "is built for another word size",
    "wrong machine": "is built for another processor or word size",
    "cannot enable executable stack": "asks for an executable stack, which the system refuses",
}
_VERSION_TAG = re.compile(r"[A-Z][A-Za-z_]*_?\d[\d.]*")


def is_about_dll(error: LoadError) -> bool:
    return error.name.lower().endswith((".dll", ".pyd"))


def is_between_wheels(error: LoadError) -> bool:
    """Tell whether two packages each bring a copy, and only their order decides which is taken."""
    return bool(error.loaded_by and error.own and error.chosen and error.chosen.library)


def is_between_versions(error: LoadError) -> bool:
    """Tell whether a package gets its library from the right package, in the wrong version."""
    if error.problem not in ("symbol", "version") or error.others:
        return False
    if not error.needer or not error.chosen or error.route in ("variable", "preload"):
        return False
    needer, supplier = error.needer.release, error.chosen.release
    if not needer or not supplier or needer == supplier:
        return False
    return "system" not in (needer.installer, supplier.installer)


def culprit(error: LoadError) -> str | None:
    """Return who put the wrong copy in the way. If no copy would do, nobody did."""
    if not error.others or not error.chosen:
        return None
    if error.route in ("variable", "preload"):
        return stem(error.chosen.path)
    return error.loaded_by if error.own else None


def _lack(error: LoadError) -> str:
    if is_about_dll(error):
        return f"the entry point {error.wanted}"
    kind = "version" if _VERSION_TAG.fullmatch(error.wanted) else "symbol"
    return f"the {kind} {error.wanted}"


def _source(error: LoadError) -> str:
    if error.route == "variable":
        return f" from {LIBRARY_PATH}"
    if error.route == "preload":
        return f" from {PRELOAD}"
    return f" that {error.loaded_by} has loaded" if error.loaded_by else ""


def title(error: LoadError, victim: str) -> str:
    if error.problem == "missing":
        return f"{victim} needs {error.name}, which the loader cannot find"
    if error.problem == "tls":
        return f"{victim} loads {error.name} too late: no room is left for it in static TLS"
    if not error.chosen:
        what = _lack(error) if error.problem != "unusable" else f"a usable {error.name}"
        return f"{victim} needs {what}, and the loader finds none"
    copy = f"{victim} gets a {error.name}{_source(error)}"
    if error.problem == "older":
        return f"{copy}, which is older than the one that it gets by itself"
    if error.problem == "unusable":
        return f"{copy}, which {_UNUSABLE.get(error.wanted, 'is no whole shared object')}"
    return f"{copy}, which lacks {_lack(error)}"


def _need(error: LoadError) -> str:
    if error.problem not in ("symbol", "version"):
        return error.name
    return f"{_lack(error)} of {error.name}" if error.name else _lack(error)


def _reason(error: LoadError) -> str:
    reasons = {
        "variable": f"{LIBRARY_PATH} has its folder",
        "preload": f"{PRELOAD} names it",
        "rpath": f"the RPATH of {file_name(error.via)} leads there",
        "system": "it is the system's copy",
        "path": "it was asked for by its path",
        "beside": "it lies beside the file that was being loaded",
        "python": "it lies beside python.exe",
        "added": "its folder was added to the search, as by os.add_dll_directory",
    }
    found = [reasons[error.route]] if error.route else []
    if error.loaded_by and error.route != "preload":
        found.append(f"{error.loaded_by} had loaded it already, and a process keeps only one copy")
    return f", because {listed(found)}" if found else ""


def evidence(error: LoadError) -> Iterator[str]:
    if error.needer:
        yield f"{error.needer} needs {_need(error)}"
    if error.also_missing:
        yield f"Missing too: {listed(error.also_missing)}"
    if error.chosen:
        yield f"The loader took {error.chosen}{_reason(error)}"
    if error.problem == "tls":
        size = f"{error.tls_bytes:,} bytes" if error.tls_bytes else "a share"
        yield f"It needs {size} of a reserve that is fixed when the process starts"
        return
    for copy in error.others:
        whose = "By itself it would get" if copy == error.own else "This file would do:"
        yield f"{whose} {copy}"
    if not error.others:
        yield "No other copy that would do was found on this machine"
