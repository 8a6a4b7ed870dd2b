"""Unset a variable of the user's that the doctor knows nothing about."""

from typing import ClassVar

from .base import Cause
from .variable import SetVariable


class ClearVariable(SetVariable, frozen=True, kw_only=True, tag="clear-variable"):
    """Its name is the user's own business, so a report shows it only if it is part of a fix."""

    cause: ClassVar[Cause] = "variable"
    may_skip_work: ClassVar[bool] = True

    value: str | None = None
    guessed: bool = True
