"""Tells whether a worker's threads ever come to rest."""

from ...rules.thresholds import BURNING
from .worker import Worker

# On top of the usual wait. A spin that counts its rounds lasts far longer under a quota, or where
# system calls are slow.
_LAST_CHANCE_SECONDS = 3


def endless_burn(worker: Worker) -> dict[int, float]:
    """Return the share of a CPU that each thread wants, if they never come to rest."""
    worker.settle()
    worker.restless = worker.restless and worker.ask("settle", limit=_LAST_CHANCE_SECONDS) is None
    burning = worker.idle_burn(None) if worker.restless else {}
    return burning if sum(burning.values()) >= BURNING else {}
