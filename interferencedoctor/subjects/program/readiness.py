"""Tells when a server is up. A master listens before its workers have loaded anything, so listening is not enough."""

import psutil

from ...platforms.os_errors import tolerated
from ...rules.thresholds import BUSY
from ...watch.watcher import Watcher

_IDLE = 0.3  # seconds
_STEADY = 3.0  # seconds without growing, for a server whose threads never rest
_WITHOUT_LISTENING = 15.0  # seconds idle, for one that takes its work from elsewhere
_GROWTH = 1.01


def _listens(process: psutil.Process) -> bool:
    """Over TCP, or on a socket with a path."""
    connections = process.net_connections("all")
    return any(
        each.status == psutil.CONN_LISTEN or (each.family.name == "AF_UNIX" and each.laddr)
        for each in connections
    )


class Readiness:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._idle_since = self._steady_since = self._looked = watcher.began
        self._cpu = self._memory = 0.0

    def is_up(self) -> bool:
        """To be asked after each of the watcher's looks."""
        now, threads = (
            self._watcher.looked,
            [each for own in self._watcher.now.values() for each in own.values()],
        )
        cpu, memory, listening = sum(each.cpu + each.wait for each in threads), 0, False
        for pid in self._watcher.now:
            with tolerated("processes"):
                memory += psutil.Process(pid).memory_info().rss
                listening = listening or _listens(psutil.Process(pid))
        if cpu - self._cpu > BUSY * (now - self._looked) or any(
            each.state == "D" for each in threads
        ):
            self._idle_since = now
        if memory > _GROWTH * self._memory:
            self._steady_since, self._memory = now, memory
        self._cpu, self._looked = cpu, now
        if listening:
            return now - self._idle_since >= _IDLE or now - self._steady_since >= _STEADY
        return now - self._idle_since >= _WITHOUT_LISTENING
