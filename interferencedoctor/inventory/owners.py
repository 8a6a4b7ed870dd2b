"""Finds the package that a binary belongs to: a wheel, conda's, or the system's."""

import functools
import os
from importlib.metadata import Distribution

from ..model.loading import Binary, Installer, Release
from ..platforms.current import system
from ..platforms.paths import lineage
from . import linking, pe_files
from .packages import Package, Packages


def _installer(package: Package) -> Installer:
    if not package.info:
        return "conda"
    distribution = Distribution.at(package.info)
    installer = distribution.read_text("INSTALLER") or ""
    if "conda" in installer:
        return "conda"
    if installer.strip() not in ("pip", "uv", "pdm") and not installer.startswith("Poetry"):
        return "other"
    return "other" if distribution.read_text("direct_url.json") else "pip"


def release_of(package: Package) -> Release:
    return Release(package.name, package.version, _installer(package))


@functools.cache
def _conda_packages(prefix: str) -> Packages:
    return Packages([], prefix)


def _in_another_environment(path: str) -> Package | None:
    for folder in lineage(os.path.dirname(path)):
        if os.path.isdir(os.path.join(folder, "conda-meta")):
            return _conda_packages(folder).owning(path)
    return None


def module_of(package: Package, path: str) -> str | None:
    """Return the package's module that holds a file, or else its main one."""
    folder = os.path.relpath(path, package.home or path).partition(os.sep)[0].partition(".")[0]
    if folder in package.modules:
        return folder
    return min(package.modules, key=lambda name: (name.startswith("_"), name), default=None)


def describe(path: str, packages: Packages) -> Binary:
    """Return a binary with its owner. It keeps the name that the loader knows it by."""
    real = os.path.realpath(path)
    tidy = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    allocates = linking.defines(real, ["malloc"])
    version = ".".join(map(str, pe_files.version(real))) if pe_files.is_dll(real) else ""
    if package := packages.owning(real):
        return Binary(tidy, release_of(package), module_of(package, tidy), allocates, version)
    package = _in_another_environment(real)
    release = release_of(package) if package else system.package_of(real)
    return Binary(tidy, release, allocates=allocates, version=version)
