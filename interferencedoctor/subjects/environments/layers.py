"""Throwaway layers over the user's environment: some other wheels, and links to all the rest."""

import os
import tempfile
from pathlib import Path

from ...interventions import Setup
from ...inventory.packages import Package
from ...platforms.current import system
from ...platforms.paths import entries, lineage
from .downloads import Downloads, Examined
from .installed import contents, is_met
from .uv import Refused


def _prefix_of(site_packages: str) -> str:
    """Return the folder up to which a package may look for its files."""
    levels = 2 if os.path.basename(os.path.dirname(site_packages)).lower() == "lib" else 3
    return lineage(site_packages)[-levels - 1 :][0]


def _link_all_but(real: str, twin: str, left_out: set[str], entered: set[str]) -> None:
    """Give `twin` a link to each entry of `real` that it lacks, but for what is left out.

    `entered` are the folders that hold something which is left out.
    """
    for entry in entries(real):
        link = os.path.join(twin, entry.name)
        if entry.path in left_out or entry.name == "__pycache__":
            continue
        if entry.path in entered or (entry.is_dir() and os.path.isdir(link)):
            _link_all_but(entry.path, link, left_out, entered)
        elif not os.path.lexists(link):
            os.makedirs(twin, exist_ok=True)
            system.link(entry.path, link)


def _files_of(packages: list[Package]) -> set[str]:
    """Return what removing the packages would remove from their folder."""
    paths = {str(package.info) for package in packages}
    for package in packages:
        inside = [file for file in package.files() if not file.startswith("..")]
        paths.update(os.path.normpath(os.path.join(package.home, file)) for file in inside)
    return paths


class Layers:
    def __init__(self, examined: Examined, downloads: Downloads, scratch: str | None) -> None:
        self._examined, self._downloads, self._scratch = examined, downloads, scratch
        self._built: dict[object, dict[str, str]] = {}

    def _check_requirements(self, layer: Path) -> None:
        """Refuse a version that needs what the user lacks. Nothing more is ever installed."""
        new = contents([str(layer)], self._examined.python.version)
        for package in new.values():
            for requirement in package.requires:
                if not is_met(requirement, self._downloads.installed | new):
                    raise Refused(f"it needs {requirement.name}{requirement.specifier}")

    def _build(self, setup: Setup) -> dict[str, str]:
        named = map(self._examined.packages.named, [*setup.packages, *setup.replaced])
        old = [package for package in named if package]
        homes = {package.home for package in old}
        if len(homes) != 1:
            raise Refused("those packages are not installed in one folder")
        (home,) = homes
        prefix = _prefix_of(home)
        root = tempfile.mkdtemp(prefix="layer-", dir=self._scratch)
        layer = Path(root, os.path.relpath(home, prefix))
        pins = [f"{name}=={version}" for name, version in setup.packages.items() if version]
        self._downloads.install(pins, layer)
        self._check_requirements(layer)
        left_out = _files_of(old)
        entered = {folder for path in left_out for folder in lineage(os.path.dirname(path))}
        try:
            _link_all_but(prefix, root, left_out, entered)
        except OSError as error:  # as on Windows, when the temporary folder is on another drive
            raise Refused(f"your other packages cannot be linked: {str(error)[:200]}") from None
        return {home: str(layer)}

    def build(self, setup: Setup) -> dict[str, str]:
        """Return a layer with these packages, by the folder that it hides, or raise Refused."""
        key = *setup.packages.items(), *setup.replaced
        if key not in self._built:
            self._built[key] = self._build(setup)
        return self._built[key]
