"""Take an argument off the command."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


class DropArgument(BaseIntervention, frozen=True, kw_only=True, tag="drop-argument"):
    cause: ClassVar[Cause] = "start"

    argument: str

    def apply(self, setup: Setup) -> None:
        setup.dropped.append(self.argument)

    def describe(self) -> str:
        return f"without {self.argument}"

    @property
    def key(self) -> Hashable:
        return "drop-argument", self.argument
