"""Run some code before the program's own."""

from collections.abc import Hashable

from .base import BaseIntervention, Setup, last_call


class RunFirst(BaseIntervention, frozen=True, kw_only=True, tag="run-first"):
    code: str
    label: str = ""  # the code in a few words, where its last line does not say

    def apply(self, setup: Setup) -> None:
        setup.run_first(self.code)

    def describe(self) -> str:
        return self.label or last_call(self.code)

    @property
    def key(self) -> Hashable:
        return "run-first", self.code
