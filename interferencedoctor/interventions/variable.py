"""Set or unset an environment variable."""

from collections.abc import Hashable

from .base import BaseIntervention, Setup


class SetVariable(BaseIntervention, frozen=True, kw_only=True, tag="variable"):
    variable: str
    value: str | None  # null unsets it

    def apply(self, setup: Setup) -> None:
        setup.env[self.variable] = self.value

    def describe(self) -> str:
        if self.value is None:
            return f"unset {self.variable}"
        return f"{self.variable}={self.value}"

    @property
    def key(self) -> Hashable:
        return "variable", self.variable, self.value

    def conflicts_with(self, other: BaseIntervention) -> bool:
        if isinstance(other, SetVariable) and other.variable == self.variable:
            return other.value != self.value
        return super().conflicts_with(other)
