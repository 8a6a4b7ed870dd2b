"""Have Windows take one copy of a DLL, before the program's imports bring another or find none."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup


class LoadDll(BaseIntervention, frozen=True, kw_only=True, tag="load-dll"):
    """The first DLL of a name answers for all who ask for that name."""

    cause: ClassVar[Cause] = "loading"

    path: str
    number: int = 0  # tells two paths apart that read the same once they are redacted

    def apply(self, setup: Setup) -> None:
        setup.run_first(f'import ctypes\nctypes.WinDLL(r"{self.path}")')  # no path holds a quote

    def describe(self) -> str:
        return f"load {self.path} first"

    @property
    def key(self) -> Hashable:
        return "load-dll", self.path, self.number
