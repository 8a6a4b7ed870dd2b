"""What a script needs in order to load and use each library, and which packages to install for that."""

import importlib.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...model.probe import Probe
from ...model.setting import Environment, Library
from ...words import normalized

_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.+!-]+", re.ASCII)


def describe(library: Library, probe: Probe, only: str | None, folder: Path) -> dict[str, object]:
    """An entry of a script's LIBRARIES. `only` is the one workload that matters, for a victim."""
    entry: dict[str, object] = {"module": probe.module, "workloads": [only] if only else list(probe.workloads)}
    if library.probe and library.path in ("", library.probe) and probe.module == probe.name:
        del entry["module"]
    if probe.shared_objects:
        entry["object"] = os.path.basename(library.path)
    if probe.file:
        entry["source"] = source = importlib.util.decode_source(Path(probe.file).read_bytes())
        if library.probe and "__file__" in source:
            entry["file"] = os.path.relpath(probe.file, folder.resolve())
    return {key: value for key, value in entry.items() if value}


def requirements(environment: Environment, names: Sequence[str]) -> list[str]:
    """The libraries, the packages that bring their runtimes, and all native ones that are no other library's."""
    libraries = [environment.library(name) for name in names]
    paths = {path for library in libraries for path in library.runtimes}
    wanted = {each.package for each in libraries} | {
        each.package for each in environment.runtimes if each.path in paths
    }
    others = {each.package for each in environment.libraries if each.name not in ("numpy", "scipy")} - wanted
    versions = {name: version for name, version in environment.requirements.items() if name not in others}
    versions |= {each.package: each.version for each in libraries if each.package and each.version}
    return valid_pins([f"{normalized(name)}=={version}" for name, version in versions.items()])


def valid_pins(pins: Sequence[str]) -> list[str]:
    """A report's text must not become one of pip's options."""
    return sorted({pin for pin in pins if _PIN.fullmatch(pin)})
