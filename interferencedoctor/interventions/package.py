"""Install another version of a package, or uninstall it."""

from collections.abc import Hashable

from .base import BaseIntervention, Setup


class ChangePackage(BaseIntervention, frozen=True, kw_only=True, tag="package"):
    package: str
    version: str | None  # null uninstalls it

    def apply(self, setup: Setup) -> None:
        setup.packages[self.package] = self.version

    def describe(self) -> str:
        if self.version is None:
            return f"uninstall {self.package}"
        return f"{self.package}=={self.version}"

    @property
    def key(self) -> Hashable:
        return "package", self.package, self.version

    def conflicts_with(self, other: BaseIntervention) -> bool:
        is_same_package = isinstance(other, ChangePackage) and other.package == self.package
        return is_same_package and other.key != self.key
