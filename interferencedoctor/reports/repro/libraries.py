"""What a script needs in order to load and use each library, and which packages to install for that."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...discover.catalog import Probe, built_in, normalized, plain_module, read_user_probe
from ...model.scenario import Step
from ...model.setting import Environment, Library
from .excerpt import excerpt, read_source

_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.+!-]+", re.ASCII)


def _built_in_source(probe: Probe, steps: Sequence[Step], only: str | None) -> str:
    """Without annotations' imports and without the workloads that are not called."""
    kinds = {step.kind for step in steps if step.library == probe.name}
    workloads = [] if "use" not in kinds else [only] if only else list(probe.workloads)
    wanted = ["load", *(f"work_{name}" for name in workloads), *(["query"] if "query" in kinds else [])]
    cut = excerpt(Path(probe.file or ""), wanted, given=("Any", "Callable"))
    return "\n\n".join(filter(None, ["from __future__ import annotations", cut.imports, cut.body])) if cut.body else ""


def describe(library: Library, steps: Sequence[Step], only: str | None, folder: Path) -> dict[str, str]:
    """An entry of a script's LIBRARIES. `only` is the one workload that matters, for a victim.

    A user's probe goes in whole, because its top level may do anything.
    """
    entry: dict[str, str | None] = {}
    if library.probe:
        path = Path(os.path.expanduser(library.probe))
        probe, source = read_user_probe(path), read_source(path)
        standalone = library.path in ("", library.probe) and probe.module == probe.name
        entry = {"module": None if standalone else probe.module, "source": source}
        entry["file"] = os.path.relpath(path.resolve(), folder.resolve()) if "__file__" in source else None
    else:
        probe = built_in().get(library.name) or plain_module(library.name)
        entry = {"module": probe.module, "source": _built_in_source(probe, steps, only) if probe.file else None}
    if probe.shared_objects:
        entry["object"] = os.path.basename(library.path)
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
