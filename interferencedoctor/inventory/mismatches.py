"""Finds the packages that were built against another version of one that is installed."""

import mmap
import os
import re
from collections.abc import Iterator, Sequence

from ..model.loading import Binary, Mismatch
from ..platforms import os_errors
from . import owners
from .packages import Package, Packages

_MOST_FILES = 8  # of a package, in the search for one that uses NumPy's C interface
_LARGEST_FILE = 200 << 20  # bytes


def _packages_in(places: Sequence[str], packages: Packages) -> Iterator[tuple[Package, Binary]]:
    """Yield the native package of each text that names one of its files."""
    native = [package for package in packages.all if package.native and package.home]
    for place in places:
        for package in native:
            inside = re.search(rf"{re.escape(package.home)}[/\\](\w+)", place)
            if inside and inside[1] in package.modules:
                yield package, Binary(inside[0], owners.release_of(package), inside[1])


def of_failure(
    places: Sequence[str], message: str, is_about_numpy: bool, packages: Packages
) -> Mismatch | None:
    """Name the packages behind such a message. `places` are its frames, innermost first."""
    found = [pair for pair in _packages_in(places, packages) if pair[0].name != "numpy"]
    if not found:
        return None
    package, built = found[0]
    if is_about_numpy:
        numpy = packages.named("numpy")
        if not numpy:
            return None
        is_old = bool(_module_for_numpy_1(package))
        return Mismatch(built=built, numpy=owners.release_of(numpy), is_for_numpy_1=is_old)
    words = set(re.findall(r"\w+", message.lower()))
    named = [other for other in packages.all if words & {other.name, *other.modules}]
    related = [*named, *(other for other, _ in found), *_required_by(package, packages)]
    others = [other for other in dict.fromkeys(related) if other.native and other != package]
    return Mismatch(built=built, others=list(map(owners.release_of, others))[:2])


def _required_by(package: Package, packages: Packages) -> list[Package]:
    names = package.requirements(with_extras=True)
    return [other for other in packages.all if other.name in names]


def _is_for_numpy_1(path: str) -> bool | None:
    """Tell from where a module fetches NumPy's table of functions. None: it does not use that.

    The headers of NumPy 2, and the pybind11 that knows it, look in `numpy._core`.
    """
    with (
        os_errors.tolerated("binaries"),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content.find(b"_ARRAY_API\0") >= 0:
            return content.find(b"numpy._core") < 0 <= content.find(b"numpy.core")
    return None


def _module_for_numpy_1(package: Package) -> str | None:
    modules = [path for path in package.native if not os.path.basename(path).startswith("lib")]
    sizes = {path: os.path.getsize(path) for path in modules if os.path.isfile(path)}
    readable = [path for path in sizes if 0 < sizes[path] < _LARGEST_FILE]
    for path in sorted(readable, key=sizes.__getitem__)[:_MOST_FILES]:
        if (is_old := _is_for_numpy_1(path)) is not None:
            return path if is_old else None
    return None


def with_numpy(packages: Packages) -> Iterator[Mismatch]:
    """Yield the installed packages that were built for NumPy 1, if a later one is installed."""
    numpy = packages.named("numpy")
    if not numpy or numpy.version.startswith("1."):
        return
    for package in packages.all:
        uses_numpy = package.native and package.modules and numpy in _required_by(package, packages)
        if uses_numpy and (path := _module_for_numpy_1(package)):
            built = owners.describe(path, packages)
            yield Mismatch(built=built, numpy=owners.release_of(numpy), is_for_numpy_1=True)
