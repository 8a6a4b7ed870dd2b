"""Make the failing call once before some libraries are imported."""

from collections.abc import Hashable
from typing import ClassVar

from ..words import listed
from .base import BaseIntervention, Cause, Setup


class CallFirst(BaseIntervention, frozen=True, kw_only=True, tag="call-first"):
    cause: ClassVar[Cause] = "first-call"

    code: str
    before: list[str]

    def apply(self, setup: Setup) -> None:
        setup.run_first(self.code)

    def describe(self) -> str:
        return f"make that call before {listed(self.before)} is imported"

    @property
    def key(self) -> Hashable:
        return "call-first", self.code

    @property
    def libraries(self) -> list[str]:
        return self.before
