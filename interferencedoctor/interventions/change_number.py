"""Give an argument another value on one of the user's lines."""

import re
from collections.abc import Hashable

from ..model.base import Location
from .base import BaseIntervention, Edit, Setup

BEFORE_VALUE = r"""["'\]]*(?:: int)? ?[=:(,] ?["']?"""  # as in n=8, "n": 8, n(8) and "-n", "8"


class ChangeNumber(BaseIntervention, frozen=True, kw_only=True, tag="change-number"):
    line: Location
    argument: str
    old: int
    new: int

    def apply(self, setup: Setup) -> None:
        setup.edits.append(Edit(self.line, self.describe(), self._rewritten))

    def describe(self) -> str:
        return f"change {self.argument} from {self.old} to {self.new} at {self.line}"

    @property
    def key(self) -> Hashable:
        return "change-number", self.line, self.argument, self.new

    def _rewritten(self, source: str) -> str:
        lines = source.split("\n")
        pattern = rf"({re.escape(self.argument)}{BEFORE_VALUE}){self.old}\b"
        index = self.line.line - 1
        lines[index], changes = re.subn(pattern, rf"\g<1>{self.new}", lines[index])
        if not changes:
            raise ValueError(f"{self.line} no longer has that argument")
        return "\n".join(lines)
