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
        self._began = clock()
        self._deadline = math.inf if seconds is None else self._began + seconds

    def shorten_to(self, seconds: float) -> None:
        self._deadline = min(self._deadline, self._began + seconds)

    @property
    def left(self) -> float:
        return self._deadline - self.clock()
