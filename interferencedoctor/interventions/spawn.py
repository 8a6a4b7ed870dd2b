"""Start multiprocessing's children by spawning, and not by forking."""

from collections.abc import Hashable
from typing import ClassVar

from .base import BaseIntervention, Cause, Setup

# A program may set a start method itself, or ask for `fork` by name.
_SPAWN = """import multiprocessing
spawn = multiprocessing.get_context("spawn")
multiprocessing.set_start_method("spawn", force=True)
multiprocessing.get_context = lambda method=None: spawn
multiprocessing.set_start_method = lambda method, force=False: None"""


class SpawnChildren(BaseIntervention, frozen=True, kw_only=True, tag="spawn"):
    cause: ClassVar[Cause] = "start"

    def apply(self, setup: Setup) -> None:
        setup.run_first(_SPAWN)

    def describe(self) -> str:
        return "spawn every child"

    @property
    def key(self) -> Hashable:
        return "spawn"
