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
    requires: tuple[Requirement, ...] = ()
    built_here: Distribution | None = None  # itself, if it was built from a local folder
    files: int = 0  # a hash of its files' names and contents
    platform: str = ""  # a tag of its wheel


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


def _hash_of_files(distribution: Distribution) -> int:
    """What an installer writes for each environment is left out: scripts, bytecode and notes."""
    rows = (distribution.read_text("RECORD") or "").splitlines()
    own = [row for row in rows if not re.search(r"^\.\.|\.dist-info/|\.pyc,", row)]
    return hash(frozenset(own))


def contents(path: Iterable[str], python: str) -> Contents:
    """Return the distributions on a search path, by name.

    pip is left out: it differs between most environments, and a program does not run on it.
    """
    found: Contents = {}
    for distribution in distributions(path=list(path)):
        name = normalized(distribution.metadata.get_all("Name", ["pip"])[0])
        if name != "pip" and name not in found:
            requires = tuple(_requirements(distribution, python))
            built_here = distribution if "dir_info" in _origin(distribution) else None
            tag = re.search(r"(?m)^Tag: .*-(\S+)", distribution.read_text("WHEEL") or "")
            found[name] = Installed(
                version=distribution.version,
                line=_line(name, distribution),
                requires=requires,
                built_here=built_here,
                files=_hash_of_files(distribution),
                platform=tag[1] if tag else "",
            )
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
