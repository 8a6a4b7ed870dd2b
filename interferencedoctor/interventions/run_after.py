"""Run some code right after one step."""

from collections.abc import Hashable

from ..model.base import Location
from .base import Anchor, BaseIntervention, Setup, Snippet, last_call


class RunAfter(BaseIntervention, frozen=True, kw_only=True, tag="run-after"):
    code: str
    first: str = ""  # code that prepares for it, at the top of the program
    step: str
    library: str | None = None  # whose step it is
    line: Location | None = None
    label: str = ""

    def apply(self, setup: Setup) -> None:
        anchor = Anchor(self.step, self.library, self.line)
        setup.snippets[self.key] = Snippet(anchor, [self.first], [self.code])

    def describe(self) -> str:
        return self.label or last_call(self.code)

    @property
    def key(self) -> Hashable:
        return "run-after", self.code, self.line or self.step
