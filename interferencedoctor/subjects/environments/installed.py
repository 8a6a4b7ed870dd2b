"""The distributions in an environment, each with the line that would install it again."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion

from ...words import normalized


@dataclass(frozen=True)
class Installed:
    version: str
    line: str  # of a requirements file
    requires: tuple[Requirement, ...] = ()
    built_here: Distribution | None = None  # itself, if it was built from a local folder


Contents = dict[str, Installed]


def _origin(distribution: Distribution) -> dict[str, Any]:
    """Return where it came from, unless that was an index. Conda's builds name a folder of another machine."""
    if "conda" in (distribution.read_text("INSTALLER") or ""):
        return {}
    return dict(json.loads(distribution.read_text("direct_url.json") or "{}"))


def _line(name: str, distribution: Distribution) -> str:
    origin = _origin(distribution)
    if "url" not in origin:
        return f"{name}=={distribution.version}"
    if origin.get("dir_info", {}).get("editable"):
        return f"-e {origin['url']}"
    source = origin.get("vcs_info")
    url = f"{source['vcs']}+{origin['url']}@{source['commit_id']}" if source else origin["url"]
    return f"{name} @ {url}" + (
        f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    )


def _requirements(distribution: Distribution, python: str) -> Iterator[Requirement]:
    markers = {
        "extra": "",
        "python_version": ".".join(python.split(".")[:2]),
        "python_full_version": python,
    }
    for text in distribution.requires or ():
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if not requirement.marker or requirement.marker.evaluate(markers):
            yield requirement


def contents(path: Iterable[str], python: str) -> Contents:
    """pip is left out: it differs between most environments, and a program does not run on it."""
    found: Contents = {}
    for distribution in distributions(path=list(path)):
        name = normalized(distribution.metadata.get_all("Name", ["pip"])[0])
        if name != "pip" and name not in found:
            requires = tuple(_requirements(distribution, python))
            built_here = distribution if "dir_info" in _origin(distribution) else None
            found[name] = Installed(
                distribution.version, _line(name, distribution), requires, built_here
            )
    return dict(sorted(found.items()))


def _is_met(requirement: Requirement, side: Contents) -> bool:
    installed = side.get(normalized(requirement.name))
    try:
        return bool(
            installed and requirement.specifier.contains(installed.version, prereleases=True)
        )
    except InvalidVersion:
        return True


def differing(good: Contents, bad: Contents) -> list[str]:
    lines = [{name: each.line for name, each in side.items()} for side in (good, bad)]
    return sorted(name for name in good | bad if lines[0].get(name) != lines[1].get(name))


def ties(good: Contents, bad: Contents) -> Mapping[str, set[str]]:
    """For each package that differs, all that must move to the bad side with it, itself included."""
    needs = {name: {name} for name in differing(good, bad)}
    for name in needs:
        for requirement in bad[name].requires if name in bad else ():
            if _is_met(requirement, bad) and not _is_met(requirement, good):
                needs[name].add(normalized(requirement.name))
        for requirement in good[name].requires if name in good else ():
            if _is_met(requirement, good) and not _is_met(requirement, bad):
                needs[normalized(requirement.name)].add(name)
    for through in needs:
        for needed in needs.values():
            if through in needed:
                needed |= needs[through]
    return needs
