"""Tells when a server is up.

Listening is not enough, since a master listens before its workers have loaded anything.
"""

import psutil

from ...platforms.os_errors import tolerated
from ...rules.thresholds import BUSY
from ...watch.watcher import Watcher

_IDLE = 0.3  # seconds
_STEADY = 3.0  # seconds without growing, for a server whose threads never rest
_WITHOUT_LISTENING = 15.0  # seconds idle, for one that takes its work from elsewhere
_GROWTH = 1.01


def _listens(process: psutil.Process) -> bool:
    """Tell whether a process listens over TCP, or on a socket with a path."""
    for connection in process.net_connections("all"):
        has_path = connection.family.name == "AF_UNIX" and connection.laddr
        if connection.status == psutil.CONN_LISTEN or has_path:
            return True
    return False


class Readiness:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._idle_since = self._steady_since = self._looked = watcher.began
        self._cpu = self._memory = 0.0

    def is_up(self) -> bool:
        """Tell whether the server is up. To be asked after each of the watcher's looks."""
        now = self._watcher.looked
        threads = [thread for own in self._watcher.now.values() for thread in own.values()]
        cpu = sum(thread.cpu + thread.wait for thread in threads)
        memory, listening = 0, False
        for pid in self._watcher.now:
            with tolerated("processes"):
                memory += psutil.Process(pid).memory_info().rss
                listening = listening or _listens(psutil.Process(pid))
        waits_for_disk = any(thread.state == "D" for thread in threads)
        if cpu - self._cpu > BUSY * (now - self._looked) or waits_for_disk:
            self._idle_since = now
        if memory > _GROWTH * self._memory:
            self._steady_since, self._memory = now, memory
        self._cpu, self._looked = cpu, now
        if listening:
            return now - self._idle_since >= _IDLE or now - self._steady_since >= _STEADY
        return now - self._idle_since >= _WITHOUT_LISTENING
