"""Load some libraries before anything else, in a given order."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


class ImportFirst(BaseIntervention, frozen=True, kw_only=True, tag="import-first"):
    cause: ClassVar[Cause] = "order"

    order: list[str]
    code: str  # the statements that load them

    def apply(self, setup: Setup) -> None:
        setup.run_first(self.code)

    def describe(self) -> str:
        if len(self.order) == 1:
            return f"load {self.order[0]} first"
        return f"load {', then '.join(self.order)}"

    @property
    def key(self) -> Hashable:
        return "import-first", self.code

    @property
    def libraries(self) -> list[str]:
        return self.order
