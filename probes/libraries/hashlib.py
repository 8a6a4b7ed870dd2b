"""A victim from the standard library, for an environment where no other library has a workload."""

from __future__ import annotations

from typing import Any, Callable

NAME = "hashlib"
TITLE = "hashlib"
STAND_IN = True


def work_hash(context: Any) -> Callable[[], Any]:
    """hashlib.sha512 in a thread pool"""
    import hashlib
    from concurrent.futures import ThreadPoolExecutor

    threads = min(context.cpus, 8)
    pool = ThreadPoolExecutor(threads)
    chunks = [bytes(1000000)] * threads
    return lambda: list(pool.map(hashlib.sha512, chunks))
