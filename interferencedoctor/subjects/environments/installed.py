"""The distributions in an environment, each with the line that would install it again."""

import json
import re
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
    requires: tuple[Requirement, ...]
    distribution: Distribution  # it is read on demand, so its environment must still hold it

    @property
    def is_from_index(self) -> bool:
        return " " not in self.line  # any other is `name @ URL` or `-e URL`

    @property
    def is_built_here(self) -> bool:
        """Whether it was built from a local folder."""
        return "dir_info" in _origin(self.distribution)

    def files(self) -> set[str]:
        """Return its files with their hashes, but for what an installer writes in each place."""
        rows = (self.distribution.read_text("RECORD") or "").splitlines()
        return {row for row in rows if not re.search(r"^\.\.|\.dist-info/|\.pyc,", row)}

    def platform(self) -> str:
        """Return a platform that its wheel is tagged for."""
        tag = re.search(r"(?m)^Tag: .*-(\S+)", self.distribution.read_text("WHEEL") or "")
        return tag[1] if tag else ""


Contents = dict[str, Installed]


def _origin(distribution: Distribution) -> dict[str, Any]:
    """Return where a distribution came from, unless that was an index.

    Conda's builds name a folder of another machine, so they count as from an index.
    """
    if "conda" in (distribution.read_text("INSTALLER") or ""):
        return {}
    return dict(json.loads(distribution.read_text("direct_url.json") or "{}"))


def _line(name: str, distribution: Distribution) -> str:
    origin = _origin(distribution)
    if "url" not in origin:
        return f"{name}=={distribution.version}"
    if origin.get("dir_info", {}).get("editable"):
        return f"-e {origin['url']}"
    url = origin["url"]
    repository = origin.get("vcs_info")
    if repository:
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return f"{name} @ {url}"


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
    """Return the distributions on a search path, by name.

    pip is left out: it differs between most environments, and a program does not run on it.
    """
    found: Contents = {}
    for distribution in distributions(path=list(path)):
        name = normalized(distribution.metadata.get_all("Name", ["pip"])[0])
        if name != "pip" and name not in found:
            requires = tuple(_requirements(distribution, python))
            line = _line(name, distribution)
            found[name] = Installed(distribution.version, line, requires, distribution)
    return dict(sorted(found.items()))


def is_met(requirement: Requirement, side: Contents) -> bool:
    installed = side.get(normalized(requirement.name))
    if not installed:
        return False
    try:
        return requirement.specifier.contains(installed.version, prereleases=True)
    except InvalidVersion:
        return True


def differing(good: Contents, bad: Contents) -> list[str]:
    """Return the packages that only one side has, or that the sides have in different forms."""
    good_lines = {name: package.line for name, package in good.items()}
    bad_lines = {name: package.line for name, package in bad.items()}
    return sorted(name for name in good | bad if good_lines.get(name) != bad_lines.get(name))


def _needed_from(side: Contents, other: Contents, name: str) -> Iterator[str]:
    """Yield the packages that one of this side requires, in a form that only this side has."""
    if name not in side:
        return
    for requirement in side[name].requires:
        if is_met(requirement, side) and not is_met(requirement, other):
            yield normalized(requirement.name)


def ties(good: Contents, bad: Contents) -> Mapping[str, set[str]]:
    """Return for each package that differs all that must move to the bad side, itself included."""
    needs = {name: {name} for name in differing(good, bad)}
    for name in needs:
        needs[name].update(_needed_from(bad, good, name))
        for dependency in _needed_from(good, bad, name):
            needs[dependency].add(name)
    for through in needs:  # the transitive closure
        for needed in needs.values():
            if through in needed:
                needed |= needs[through]
    return needs
