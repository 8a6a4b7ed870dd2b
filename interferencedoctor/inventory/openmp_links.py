"""Finds which copy of OpenMP each package is linked to on macOS, where wheels bring their own."""

import os
import re
from collections.abc import Iterable, Iterator

from ..model.loading import OpenMPLink
from . import macho_files, owners
from .packages import Package, Packages

_OPENMP = re.compile(r"lib(i?omp5?|gomp)[\w.-]*\.dylib")


def _link_of(package: Package, packages: Packages, prefix: str) -> OpenMPLink | None:
    files = list(filter(os.path.isfile, package.native))
    if not files or not macho_files.is_macho(files[0]):
        return None
    for path in sorted(files, key=os.path.getsize):
        for library in macho_files.linked(path, prefix):
            if _OPENMP.fullmatch(os.path.basename(library)):
                user, runtime = owners.describe(path, packages), owners.describe(library, packages)
                return OpenMPLink(user, runtime, is_there=os.path.isfile(library))
    return None


def links(examined: Iterable[Package], packages: Packages, prefix: str) -> Iterator[OpenMPLink]:
    for package in examined:
        if package.modules and (link := _link_of(package, packages, prefix)):
            yield link
