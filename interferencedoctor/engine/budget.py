"""The time that a command has left."""

import math
import time
from collections.abc import Callable


class Budget:
    """Counts from when it is made. Without `seconds` it never runs out."""

    def __init__(
        self, seconds: float | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.clock = clock
        self._deadline = math.inf if seconds is None else clock() + seconds
        self.search_runs = math.inf  # after so many, a search that has a lead goes on to confirm it

    @property
    def left(self) -> float:
        return self._deadline - self.clock()
