"""Make a package unimportable, as if it were not installed."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


class BlockImport(BaseIntervention, frozen=True, kw_only=True, tag="block-import"):
    cause: ClassVar[Cause] = "absence"
    may_skip_work: ClassVar[bool] = True

    package: str

    def apply(self, setup: Setup) -> None:
        setup.run_first(f"import sys\nsys.modules[{self.package!r}] = None")

    def describe(self) -> str:
        return f"without {self.package}"

    @property
    def key(self) -> Hashable:
        return "block-import", self.package

    @property
    def libraries(self) -> list[str]:
        return [self.package]
