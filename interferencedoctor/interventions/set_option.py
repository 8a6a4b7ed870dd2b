"""Set an option of a library at the user's own line that makes the call."""

from collections.abc import Hashable

from ..model.base import Location
from .base import BaseIntervention, Edit, Setup
from .source import with_argument, with_call_before


class SetOption(BaseIntervention, frozen=True, kw_only=True, tag="set-option"):
    line: Location
    call: str
    code: str  # simple statements on one line, to go before it
    argument: str = ""  # to add to the call, if it has no options yet

    def apply(self, setup: Setup) -> None:
        setup.edits.append(Edit(self.line, self.describe(), self._rewritten))

    def describe(self) -> str:
        words = f"in {self.line.file}, before {self.line.within_file}, add `{self.code}`"
        return f"{words}, and pass `{self.argument}` to {self.call}" if self.argument else words

    @property
    def key(self) -> Hashable:
        return "set-option", self.line, self.code

    def _rewritten(self, source: str) -> str:
        if self.argument:
            source = with_argument(source, self.line.line, self.call, self.argument)
        return with_call_before(source, self.line.line, self.code)
