"""Install another version of a package or another wheel for its module, or uninstall it."""

import shlex
from collections.abc import Hashable, Sequence
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


def pip_command(installed: Sequence[str], removed: Sequence[str]) -> str:
    """Removal comes first, since a package takes with it the files that it shares with another."""
    steps = []
    if removed:
        steps.append(f"pip uninstall -y {shlex.join(removed)}")
    if installed:
        steps.append(f"pip install {shlex.join(installed)}")
    return " && ".join(steps)


class ChangePackage(BaseIntervention, frozen=True, kw_only=True, tag="package"):
    """With `specifier` it is advice. It can be tried once an index has given it a version."""

    cause: ClassVar[Cause] = "package"

    package: str
    version: str | None  # null, with no specifier, uninstalls it
    specifier: str = ""
    replaces: list[str] = []  # the packages to remove first, perhaps with itself
    build: str = ""  # as a requirement, where the version does not name it

    def apply(self, setup: Setup) -> None:
        if self.specifier:
            setup.command = pip_command([self.package + self.specifier], self.replaces)
            return
        setup.packages[self.package] = self.version
        setup.replaced += self.replaces
        if self.build:
            setup.builds[self.package] = self.build

    def describe(self) -> str:
        if not self.version and not self.specifier:
            return f"uninstall {self.package}"
        requirement = self.build or self.package + (self.specifier or f"=={self.version}")
        others = [name for name in self.replaces if name != self.package]
        return f"{requirement} in place of {' and '.join(others)}" if others else requirement

    @property
    def key(self) -> Hashable:
        return "package", self.package, self.specifier or self.version, *self.replaces

    def conflicts_with(self, other: BaseIntervention) -> bool:
        is_same_package = isinstance(other, ChangePackage) and other.package == self.package
        return is_same_package and other.key != self.key
