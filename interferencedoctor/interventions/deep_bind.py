"""Import a library so that its own symbols come before those that are loaded already."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup, Snippet

_BEFORE = """import os, sys
dlopen_flags = sys.getdlopenflags()
sys.setdlopenflags(dlopen_flags | os.RTLD_DEEPBIND)"""
_AFTER = "sys.setdlopenflags(dlopen_flags)"


class DeepBind(BaseIntervention, frozen=True, kw_only=True, tag="deep-bind"):
    cause: ClassVar[Cause] = "loading"

    library: str
    code: str  # the statements that import it

    def apply(self, setup: Setup) -> None:
        snippet = setup.snippets.setdefault("deep-bind", Snippet(before=[_BEFORE], after=[_AFTER]))
        snippet.step = f"{snippet.step}\n{self.code}".strip()

    def describe(self) -> str:
        return f"import {self.library} with RTLD_DEEPBIND"

    @property
    def key(self) -> Hashable:
        return "deep-bind", self.library

    @property
    def libraries(self) -> list[str]:
        return [self.library]
