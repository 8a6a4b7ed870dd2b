"""Which shared object answered each symbol, from what glibc's loader writes under LD_DEBUG=bindings."""

import contextlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..model.observations import Binding
from ..platforms import os_errors
from . import binaries
from .packages import Package, Packages

_BINDING = re.compile(rb"binding file (/.+?) \[\d+\] to (/.+?) \[\d+\]: normal symbol `([^']+)'")
_MOST_LOOKED_UP, _MOST_KEPT = 2000, 12


def _answers(log: Path) -> dict[tuple[bytes, bytes], set[bytes]]:
    """By the object that asked and the one that answered."""
    symbols = defaultdict(set)
    with os_errors.tolerated("bindings"), log.open("rb") as lines:
        for found in filter(None, map(_BINDING.search, lines)):
            if found[1] != found[2]:
                symbols[found[1], found[2]].add(found[3])
    return symbols


def _borrowed(
    package: Package, provider: str, symbols: set[str], packages: Packages
) -> Binding | None:
    """To use another's object is a plain dependency. It counts only where the package has a copy of its own."""
    asked = sorted(symbols)[:_MOST_LOOKED_UP]
    copies = {
        path: binaries.defined(path, asked)
        for path in package.native
        if os.path.realpath(path) != provider
    }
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
        symbols=copies[own][:_MOST_KEPT],
    )


class Log:
    """`variables` make every process that gets them write its bindings here."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.variables = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(self._folder / "process")}

    def read(self, packages: Packages) -> list[Binding]:
        taken: dict[tuple[Package, str], set[str]] = defaultdict(set)
        for log in self._folder.iterdir():
            for (asker, answerer), symbols in _answers(log).items():
                provider = os.path.realpath(os.fsdecode(answerer))
                package, lender = packages.owning(os.fsdecode(asker)), packages.owning(provider)
                if (
                    package
                    and package != lender
                    and (lender or not binaries.is_platform_code(provider))
                ):
                    taken[package, provider].update(map(os.fsdecode, symbols))
        found = (_borrowed(*key, symbols, packages) for key, symbols in taken.items())
        return sorted(filter(None, found), key=lambda binding: (-binding.count, binding.own_file))


@contextlib.contextmanager
def logged(scratch: str | None) -> Iterator[Log]:
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        yield Log(folder)
