"""Reads from glibc's log which object provided each symbol, and which ones were not found."""

import contextlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..model.loading import LoadError
from ..model.observations import Binding
from ..platforms import os_errors
from ..platforms.current import system
from ..words import stem
from . import binaries, owners
from .packages import Package, Packages

_BINDING = re.compile(rb"binding file (/.+?) \[\d+\] to (/.+?) \[\d+\]: normal symbol `([^']+)'")
_SHARED_BY_ALL = re.compile(r"python.*|ld-.*|lib(python.*|c|m|dl|rt|util|pthread|stdc\+\+|gcc_s)")
_MOST_LOOKED_UP, _MOST_KEPT = 2000, 12


def _bound_symbols(log: Path) -> dict[tuple[bytes, bytes], set[bytes]]:
    """Return the symbols in a log, by the object that asked and the other that provided them."""
    symbols = defaultdict(set)
    with os_errors.tolerated("bindings"), log.open("rb") as lines:
        for match in filter(None, map(_BINDING.search, lines)):
            asker, provider, symbol = match.groups()
            if asker != provider:
                symbols[asker, provider].add(symbol)
    return symbols


def _is_compilers_own(symbol: str) -> bool:
    """Tell a C++ compiler's tables, thunks and clones, which make poor examples."""
    return symbol.startswith(("_ZT", "_ZG"))


def _borrowed(
    package: Package, provider: str, symbols: set[str], packages: Packages
) -> Binding | None:
    """Return a binding if the package has its own copy of symbols that it took elsewhere.

    Without such a copy, to use another's object is a plain dependency.
    """
    asked = sorted(symbols)[:_MOST_LOOKED_UP]
    others = [path for path in package.native if os.path.realpath(path) != provider]
    copies = {path: binaries.defined(path, asked) for path in others}
    own = max(copies, key=lambda path: len(copies[path]), default=None)
    if not own or not copies[own]:
        return None
    lender = packages.owning(provider)
    return Binding(
        package=package.name,
        version=package.version,
        own_file=own,
        lender=lender.name if lender else None,
        lender_version=lender.version if lender else None,
        lender_file=provider,
        count=len(copies[own]),
        symbols=sorted(copies[own], key=_is_compilers_own)[:_MOST_KEPT],
    )


class Log:
    """A folder for the loader's logs. Each process that gets `variables` writes one there."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.variables = {
            "LD_DEBUG": "bindings,files,libs",
            "LD_DEBUG_OUTPUT": str(self._folder / "process"),
        }

    def unfound(self, packages: Packages) -> list[LoadError]:
        """Return the libraries that a file is linked to and that were not found.

        A program may go on without that file, such as a plug-in, and fail later for another reason.
        """
        errors = {}
        for log in self._folder.iterdir():
            with os_errors.tolerated("bindings"), log.open("rb") as lines:
                of_searches = (os.fsdecode(line) for line in lines if b"binding file" not in line)
                for lookup in system.read_loader_log(of_searches):
                    if lookup.is_linked and not lookup.path:
                        needer = owners.describe(lookup.needer, packages)
                        errors[lookup.name] = LoadError(
                            problem="missing", name=lookup.name, needer=needer
                        )
        return list(errors.values())

    def read(self, packages: Packages) -> list[Binding]:
        """Return the bindings that took a package past its own copy, the largest first."""
        taken: dict[tuple[Package, str], set[str]] = defaultdict(set)
        for log in self._folder.iterdir():
            for (asker, provided_by), symbols in _bound_symbols(log).items():
                provider = os.path.realpath(os.fsdecode(provided_by))
                package = packages.owning(os.fsdecode(asker))
                lender = packages.owning(provider)
                if not package or package == lender:
                    continue
                if lender or not _SHARED_BY_ALL.fullmatch(stem(provider)):
                    taken[package, provider].update(map(os.fsdecode, symbols))
        bindings = []
        for (package, provider), names in taken.items():
            binding = _borrowed(package, provider, names, packages)
            if binding:
                bindings.append(binding)
        return sorted(bindings, key=lambda binding: (-binding.count, binding.own_file))


@contextlib.contextmanager
def logged(scratch: str | None) -> Iterator[Log]:
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Log(folder)
