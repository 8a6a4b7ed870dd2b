"""A thread that hands its exception to its owner.

Otherwise a lost pipe would look like a hang or a crash of the examined process.
"""

import contextlib
import mmap
import threading
from collections.abc import Callable, Iterator

_ROOM = 16 << 20  # bytes of address space: twice the usual stack
_starting = threading.Lock()


@contextlib.contextmanager
def room_for_a_thread() -> Iterator[None]:
    """Raise OSError unless there is address space to start a thread in the block.

    When a thread's stack leaves no room for its first frame, `start` waits for ever.
    """
    with _starting:
        mmap.mmap(-1, _ROOM).close()
        yield


class Background:
    def __init__(self, action: Callable[[], None]) -> None:
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(action,), daemon=True)
        with room_for_a_thread():
            self._thread.start()

    def _run(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self._error = error

    def check(self, wait: float = 0) -> None:
        """Raise what the action raised, after waiting up to `wait` seconds for it to end."""
        self._thread.join(wait)
        if self._error:
            raise self._error
