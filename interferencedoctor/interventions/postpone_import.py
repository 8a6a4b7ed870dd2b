"""Put a package's import off until the program first uses it."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


class PostponeImport(BaseIntervention, frozen=True, kw_only=True, tag="postpone-import"):
    cause: ClassVar[Cause] = "absence"

    package: str

    def apply(self, setup: Setup) -> None:
        setup.postponed.append(self.package)

    def describe(self) -> str:
        return f"without {self.package}, until first used"

    @property
    def key(self) -> Hashable:
        return "postpone-import", self.package

    @property
    def libraries(self) -> list[str]:
        return [self.package]
